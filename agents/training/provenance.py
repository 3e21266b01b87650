"""`provenance.json`: the history of a run's settings, with digests of its input files.

`config.toml` has only the latest settings, and refers to files only by name.
"""

import contextlib
import dataclasses
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from agents.training.migration.files import reconstruct_digests
from agents.training.schedule import compute_progress
from agents.training.settings import Settings, read_settings_file
from agents.utils.run_files import CONFIG, PROVENANCE
from agents.utils.textfiles import read_json

# Has a key for each of `init`, `encoding`, `targets`, `teacher` and `data` that a user supplies.
# A value of None means that the digest is unknown.
type Digests = dict[str, str | None]


class Stage(NamedTuple):
    """An interval of a run with constant settings and digests."""

    games: int  # The run's game count at the start of the stage.
    previous_progress: float  # The fraction of its budget that the previous stage had used.
    settings: Settings
    digests: Digests

    def get_comparison_key(self) -> dict[str, Any]:
        """Equal for stages that differ only in their seed."""
        key = self.settings.to_dict() | self.digests
        return key | {"seed": None, "after": self.previous_progress}


@dataclass(frozen=True)
class Provenance:
    stages: tuple[Stage, ...] = ()
    has_diverged: bool = False

    @property
    def is_known(self) -> bool:
        return all(None not in stage.digests.values() for stage in self.stages)

    def resume(
        self, games: int, seconds: float, settings: Settings, digests: Digests
    ) -> Provenance:
        """The provenance after resuming at `games` and `seconds`, with a new stage if needed."""
        stages = [stage for stage in self.stages if stage.games < games]
        if self.stages and "init" in self.stages[0].digests:  # `init` is read only at the start.
            digests = {"init": self.stages[0].digests["init"]} | digests
        if not stages:
            return Provenance((Stage(0, 0, settings, digests),))
        last_stage = stages[-1]
        has_changed = last_stage.settings != settings or last_stage.digests != digests
        has_unknown_targets = "targets" in digests and digests["targets"] is None
        if has_changed or has_unknown_targets:
            progress = min(compute_progress(last_stage.settings, games, seconds), 1)
            stages.append(Stage(games, progress, settings, digests))
        return Provenance(tuple(stages))

    def mark_diverged(self) -> Provenance:
        return dataclasses.replace(self, has_diverged=True)

    def serialise(self) -> bytes:
        stages = [stage._asdict() | {"settings": stage.settings.to_dict()} for stage in self.stages]
        text = json.dumps({"stages": stages, "diverged": self.has_diverged}, indent=1)
        return f"{text}\n".encode()


def read_provenance(run_directory: Path, current_digests: Digests | None = None) -> Provenance:
    """The result has no stages if the run has not started.

    If the file is missing or invalid, one stage is reconstructed with the help of
    `current_digests`, the digests of the user's files as they are now.
    """
    with contextlib.suppress(FileNotFoundError, KeyError, TypeError, ValueError):
        stored = read_json(run_directory / PROVENANCE)
        return Provenance(tuple(map(_parse_stage, stored["stages"])), stored["diverged"])
    if not (run_directory / CONFIG).exists():
        return Provenance()
    settings = Settings().apply_overrides(read_settings_file(run_directory / CONFIG))
    digests = reconstruct_digests(run_directory, settings, current_digests or {})
    return Provenance((Stage(0, 0, settings, digests),))


def _parse_stage(fields: dict[str, Any]) -> Stage:
    return Stage(**fields)._replace(settings=Settings().apply_overrides(fields["settings"]))
