"""A sweep's fixed settings, arms, varied values and seed count, as `sweep.json` stores them."""

import itertools
import json
import logging
import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePath
from typing import Any, NamedTuple
from urllib.parse import quote

from agents.experiments.arms import (
    ARM_KEY,
    Arms,
    format_arm_slug,
    name_arm_in_errors,
    parse_arm_settings,
    validate_arms,
)
from agents.training.relevance import resolve_relevant_settings
from agents.training.setting_fields import LEADING_ZERO, format_setting, normalise_keys
from agents.training.settings import merge_overrides, parse_setting
from agents.training.target_function import CALLABLE_TARGETS_NAME
from agents.utils.errors import UsageError
from agents.utils.textfiles import read_json
from agents.utils.user_code import require_named_code
from dropfour_jit.guards import validate_integer

SWEEP_FILE = "sweep.json"
FORMAT_KEY = "sweep_format"
FORMAT = 2  # Format 1 has no arms, and trains identical combinations separately.
MAX_RUNS = 10_000
USER_CODE_KEYS = ("encoding", "targets", "teacher")

logger = logging.getLogger("dropfour")


class Combination(NamedTuple):
    """One arm, if the sweep has any, with one value for each varied setting."""

    arm: str | None
    values: dict[str, Any]

    def create_labels(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        """The arm's name, and each varied key's value in `settings`, or None if it has none."""
        labels = {key: settings.get(key) for key in self.values}
        return labels if self.arm is None else {ARM_KEY: self.arm} | labels


@dataclass(frozen=True)
class Grid:
    fixed: dict[str, Any]
    vary: dict[str, list[Any]]
    seeds: int
    arms: Arms
    format_version: int

    def __post_init__(self) -> None:
        if "seed" in self.vary:
            raise UsageError("seeds are varied with --seeds N")
        if shared_keys := self.fixed.keys() & self.vary.keys():
            raise UsageError(f"{min(shared_keys)} is both varied and fixed")
        for name, overrides in self.arms.items():
            if shared_keys := overrides.keys() & self.vary.keys():
                raise UsageError(f"{min(shared_keys)} is both varied and set by arm {name!r}")
        run_count = self.seeds * max(len(self.arms), 1) * math.prod(map(len, self.vary.values()))
        if run_count > MAX_RUNS:
            raise UsageError(f"a sweep has at most {MAX_RUNS:,} runs, not {run_count:,}")
        for key, values in self.vary.items():
            if not values:
                raise UsageError(f"{key} needs at least one value")
            if len({_format_path_component(value) for value in values}) < len(values):
                raise UsageError(f"{key} needs files of different names")
        parse_setting("seed", self.fixed.get("seed", 1) + self.seeds - 1)

    @classmethod
    def create(
        cls,
        fixed: Mapping[str, Any],
        vary: Mapping[str, Any],
        seeds: int,
        arms: Mapping[str, Mapping[str, Any]],
        format_version: int = FORMAT,
    ) -> Grid:
        """Validate values that are command-line strings, Python objects or parsed JSON."""
        varied = {key: _parse_values(key, values) for key, values in normalise_keys(vary).items()}
        fixed = {key: parse_setting(key, value) for key, value in normalise_keys(fixed).items()}
        parsed_arms = {
            name: parse_arm_settings(name, overrides)
            for name, overrides in validate_arms(arms).items()
        }
        return cls(fixed, varied, validate_integer("seeds", seeds, 1), parsed_arms, format_version)

    @classmethod
    def read(cls, directory: Path) -> Grid:
        try:
            stored = read_json(directory / SWEEP_FILE)
            if stored[FORMAT_KEY] <= FORMAT:
                fields = stored["fixed"], stored["vary"], stored["seeds"], stored.get("arms", {})
                return cls.create(*fields, stored[FORMAT_KEY])
        except AttributeError, KeyError, TypeError, ValueError:
            raise ValueError(f"{directory / SWEEP_FILE} is damaged") from None
        raise ValueError(f"{directory}: sweep format {stored[FORMAT_KEY]} needs a newer dropfour")

    def serialise(self) -> str:
        fields = {"fixed": self.fixed, "vary": self.vary, "seeds": self.seeds}
        if self.arms:
            fields["arms"] = self.arms
        return json.dumps({FORMAT_KEY: self.format_version} | fields, indent=2) + "\n"

    def extend(self, requested: Grid, directory: Path) -> Grid:
        """A copy with the arms, values and seeds of `requested` added. The rest must match."""
        for key in *requested.fixed, *requested.vary:
            if requested.fixed.get(key) != self.fixed.get(key) or key not in self.fixed | self.vary:
                raise UsageError(f"{directory} holds another sweep, which differs in its {key}")
        if requested.arms and not self.arms:
            raise UsageError(f"{directory} holds another sweep, which has no arms")
        for name, overrides in requested.arms.items():
            if self.arms.get(name, overrides) != overrides:
                difference = f"arm {name!r}"
                raise UsageError(f"{directory} holds another sweep, which differs in {difference}")
        named_code = requested.list_user_code()
        for name in sorted(self.list_user_code()):
            require_named_code(str(directory), name, name in named_code)
        vary = {key: [*values, *requested.vary.get(key, ())] for key, values in self.vary.items()}
        seeds = max(self.seeds, requested.seeds)
        return Grid.create(self.fixed, vary, seeds, self.arms | requested.arms, self.format_version)

    def list_user_code(self) -> set[str]:
        """The names of the user's files and functions."""
        names = []
        for key in USER_CODE_KEYS:
            names += self.vary.get(key, [self.fixed.get(key, "")])
            names += [overrides.get(key, "") for overrides in self.arms.values()]
        return {
            name
            for name in filter(None, names)
            if ".py" in name.lower() or name.startswith(CALLABLE_TARGETS_NAME)
        }

    def iterate_combinations(self) -> Iterator[tuple[Combination, dict[str, Any]]]:
        """Yield the first combination of each distinct configuration, and its labels."""
        seen_configurations = set()
        for combination, settings in self._resolved_combinations:
            if self.format_version == 1:
                yield combination, combination.create_labels(combination.values)
            elif repr(settings) not in seen_configurations:
                seen_configurations.add(repr(settings))
                yield combination, combination.create_labels(settings)

    def require_distinct_arms(self) -> None:
        configurations_by_arm: dict[str | None, list[str]] = {}
        for combination, settings in self._resolved_combinations:
            configurations_by_arm.setdefault(combination.arm, []).append(repr(settings))
        first_arms: dict[tuple[str, ...], str | None] = {}
        for name, configurations in configurations_by_arm.items():
            first_name = first_arms.setdefault(tuple(configurations), name)
            if first_name != name:
                raise UsageError(
                    f"arms {first_name!r} and {name!r} are the same configuration: "
                    "they differ only in defaults, or in settings that have no effect"
                )

    def warn_about_duplicates(self) -> None:
        total_count = len(self._resolved_combinations)
        duplicate_count = total_count - len(list(self.iterate_combinations()))
        if duplicate_count:
            logger.warning(
                "Skipping %d of %d combinations, which differ from an earlier one only in "
                "settings that have no effect",
                duplicate_count,
                total_count,
            )

    def list_runs(self, combination: Combination) -> dict[str, dict[str, Any]]:
        """Each seed's setting overrides, by the name of its run directory."""
        parts = [
            f"{key}-{_format_path_component(value)}" for key, value in combination.values.items()
        ]
        if combination.arm is not None:
            parts.insert(0, f"{ARM_KEY}-{format_arm_slug(combination.arm)}")
        overrides = self._merge_overrides(combination)
        first_seed = self.fixed.get("seed", 1)
        return {
            "_".join([*parts, f"seed-{seed}"]): overrides | {"seed": seed}
            for seed in range(first_seed, first_seed + self.seeds)
        }

    def _merge_overrides(self, combination: Combination) -> dict[str, Any]:
        arm_overrides = {} if combination.arm is None else self.arms[combination.arm]
        return merge_overrides(self.fixed, arm_overrides) | combination.values

    @cached_property
    def _resolved_combinations(self) -> list[tuple[Combination, dict[str, Any]]]:
        """Every combination, with the settings that its training depends on."""
        resolved = []
        arm_names: list[str | None] = [*self.arms] or [None]
        for name, *values in itertools.product(arm_names, *self.vary.values()):
            combination = Combination(name, dict(zip(self.vary, values, strict=True)))
            with name_arm_in_errors(name):
                settings = resolve_relevant_settings(self._merge_overrides(combination))
            resolved.append((combination, settings))
        return resolved


def _parse_values(key: str, values: str | Iterable[Any]) -> list[Any]:
    if isinstance(values, str):
        values = [value.strip() for value in values.split(",") if value.strip()]
        if digit_group := next(filter(LEADING_ZERO.fullmatch, values[1:]), None):
            raise UsageError(f"{key}: {digit_group} is ambiguous: write numbers with no separator")
    return list(dict.fromkeys(parse_setting(key, value) for value in values))


def _format_path_component(value: Any) -> str:
    return quote("-".join(PurePath(format_setting(value)).parts[-2:]).lower(), safe="")
