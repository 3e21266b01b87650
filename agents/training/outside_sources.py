"""A run's teacher or data: loading them, identifying them, and turning them into samples."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any, NamedTuple

from agents.algorithm.replay import Samples
from agents.algorithm.sources import LabelledPositions, SampleSource, SelfPlay, Teacher
from agents.algorithm.targets import TargetRule
from agents.training.data_files import DataFiles
from agents.training.provenance import Digests, read_provenance
from agents.training.settings import Settings
from agents.training.teacher import LoadedTeacher, load_teacher, prepare_value_spec
from agents.utils.errors import UsageError
from agents.utils.text import escape_control_characters
from envs import Game


class SampleSupply(NamedTuple):
    source: SampleSource
    held_out_samples: Samples | None = None


@dataclass(frozen=True)
class OutsideSources:
    """At most one is set. With neither, the network learns from its own games."""

    teacher: LoadedTeacher | None = None
    data: DataFiles | None = None

    @classmethod
    def from_overrides(cls, overrides: Mapping[str, Any]) -> OutsideSources:
        """Those that `overrides` has as objects, and not as names."""
        teacher = overrides.get("teacher")
        data = overrides.get("data")
        return cls(
            None if isinstance(teacher, str | None) else load_teacher(teacher),
            data if isinstance(data, DataFiles) else None,
        )

    def load_missing(self, settings: Settings, game: Game) -> OutsideSources:
        teacher, data = self.teacher, self.data
        if settings.teacher and not teacher:
            teacher = load_teacher(settings.teacher)
        if settings.data and not data:
            data = DataFiles.read(settings.data, game)
        return OutsideSources(teacher, data)

    def to_overrides(self) -> dict[str, Any]:
        """The objects, with which a machine that lacks the user's files can train the run."""
        return {key: value for key, value in vars(self).items() if value}

    def to_settings(self) -> dict[str, Any]:
        if self.teacher:
            return {"teacher": self.teacher.name}
        return {"data": self.data.paths} if self.data else {}

    def compute_digests(self) -> Digests:
        if self.teacher:
            return {"teacher": self.teacher.spec.fingerprint}
        return {"data": self.data.digest} if self.data else {}

    def list_labels(self) -> list[str]:
        """One line each, for a network's file. They disclose no directory."""
        labels = [f"teacher {self.teacher.label}"] if self.teacher else []
        if self.data:
            labels += [f"data {PurePath(path).name}" for path in self.data.paths]
        return [" ".join(escape_control_characters(label).split()) for label in labels]

    def create_supply(
        self, settings: Settings, game: Game, rule: TargetRule | None
    ) -> SampleSupply:
        if self.data:
            samples, held_out_samples = self.data.split(settings.held_out, settings.tactics)
            return SampleSupply(LabelledPositions(samples, settings.seed or 0), held_out_samples)
        games = SelfPlay(settings.search_nodes, rule)
        if self.teacher:
            spec = prepare_value_spec(self.teacher.spec, game)
            return SampleSupply(Teacher(games, spec, settings.teacher_weight))
        return SampleSupply(games)

    def require_unchanged(
        self, run_directory: Path, settings: Settings, overrides: Mapping[str, Any]
    ) -> None:
        """A stored path may lead to another file by now, or from another working directory."""
        for key, digest in self.compute_digests().items():
            stages = read_provenance(run_directory).stages
            if key in overrides or not stages:
                continue
            is_same_path = getattr(stages[-1].settings, key) == getattr(settings, key)
            if is_same_path and stages[-1].digests.get(key) not in (None, digest):
                raise UsageError(
                    f"the {key} of {run_directory} has changed: to use it, name it with --{key}"
                )
