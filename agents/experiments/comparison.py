"""Comparing runs. Those that differ only by seed form a group, with a mean and an interval."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import ArrayLike

from agents.experiments.arms import ARM_KEY
from agents.experiments.run import Run
from agents.search.network_agent import NetworkAgent
from agents.training.provenance import Provenance, read_provenance
from agents.training.schedule import compute_progress
from agents.training.setting_fields import format_setting
from agents.training.settings import SETTING_FIELDS
from agents.training.validation import ValidationSet
from agents.utils.run_files import METRICS
from agents.utils.statistics import compute_t_quantile
from agents.utils.user_code import require_named_code
from agents.value.encodings import BUILT_IN_ENCODINGS
from envs.game import STANDARD, Game

VALUE_POSITIONS = "value_positions"
METRIC_NAMES = ("mistakes", "value_error")
WITH_SEARCH = "mistakes_with_search"
IRRELEVANT_LABEL = "n/a"

FINISHED = "finished"
UNFINISHED = "unfinished"
DIVERGED = "diverged"
CHANGED = "changed by train"


class Interval(NamedTuple):
    """A mean and its 95% confidence interval. For one sample, `low` and `high` are NaN."""

    mean: Any
    low: Any
    high: Any

    @classmethod
    def from_samples(cls, samples: ArrayLike) -> Interval:
        """Student's t interval over the first axis, clipped at 0 as no metric is negative."""
        values = np.asarray(samples, float)
        mean = values.mean(axis=0)
        count = len(values)
        margin = np.nan
        if count > 1:
            margin = compute_t_quantile(count - 1) * values.std(axis=0, ddof=1) / np.sqrt(count)
        return cls(mean, np.maximum(mean - margin, 0), mean + margin)


@dataclass(frozen=True)
class Group:
    """Runs that differ only by seed."""

    keys: Mapping[str, Any]  # What distinguishes this group. None marks an irrelevant setting.
    runs: list[Run]
    nodes: int | None = None  # If set, the final networks are also measured with search.
    encoding: str | None = None  # A user's encoding file, if they named it.
    status: str = FINISHED
    hides_old_value_error: bool = False

    @property
    def description(self) -> str:
        parts = []
        for key, value in self.keys.items():
            text = IRRELEVANT_LABEL if value is None else format_setting(value)
            parts.append(text if key in ("run", ARM_KEY) else f"{key}={text}")
        return ", ".join(parts)

    @property
    def label(self) -> str:
        return self.description + ("" if self.status == FINISHED else f" ({self.status})")

    @cached_property
    def metrics(self) -> list[list[dict[str, Any]]]:
        """Each run's validation rows."""
        rows_by_run = [[row for row in run.metrics if "mistakes" in row] for run in self.runs]
        for run, rows in zip(self.runs, rows_by_run, strict=True):
            if not rows:
                raise ValueError(f"{run.folder / METRICS} holds no training metrics")
        if self.hides_old_value_error:
            for row in itertools.chain.from_iterable(rows_by_run):
                if VALUE_POSITIONS not in row:
                    row.pop("value_error", None)
        return rows_by_run

    def compute_curve(self, x_key: str, y_key: str) -> tuple[Any, Interval] | None:
        """Interpolated at the x values of the shortest run. None if a run lacks `y_key`."""
        curves = [
            np.array([(row[x_key], row[y_key]) for row in rows if row.get(y_key) is not None]).T
            for rows in self.metrics
        ]
        if not all(curve.size for curve in curves):
            return None
        x_values = min((curve[0] for curve in curves), key=max)
        return x_values, Interval.from_samples([np.interp(x_values, *curve) for curve in curves])

    @cached_property
    def final_metrics(self) -> dict[str, Interval]:
        """Each metric at the runs' last validations."""
        last_rows = [rows[-1] for rows in self.metrics]
        samples = {name: [row.get(name, np.nan) for row in last_rows] for name in METRIC_NAMES}
        if self.nodes:
            samples[WITH_SEARCH] = [self._measure_with_search(run) for run in self.runs]
        if self.status == DIVERGED:  # The last validation preceded the divergence.
            samples = {name: [np.nan] for name in samples}
        return {name: Interval.from_samples(values) for name, values in samples.items()}

    def create_summary_row(self) -> dict[str, Any]:
        """The group's row of the summary table."""
        row = {
            key: value if value is None or type(value) in (int, float) else format_setting(value)
            for key, value in self.keys.items()
        }
        totals = [(rows[-1]["games"], rows[-1]["seconds"]) for rows in self.metrics]
        games, seconds = np.mean(totals, axis=0)
        row |= {"seeds": len(self.runs), "games": round(games), "seconds": round(float(seconds), 1)}
        for name, interval in self.final_metrics.items():
            for suffix, value in zip(("", "_low", "_high"), interval, strict=True):
                row[name + suffix] = None if np.isnan(value) else round(float(value), 5)
        return row | {"status": self.status}

    def _measure_with_search(self, run: Run) -> float:
        encoding = run.settings.encoding
        if encoding not in BUILT_IN_ENCODINGS:
            spec = f"{run.folder},encoding={encoding},nodes={self.nodes}"
            advice = f"with evaluate {spec}, as a report never runs it"
            require_named_code(str(run.folder), encoding, bool(self.encoding), advice)
        options = {"encoding": self.encoding} if self.encoding else {}
        agent = cast(NetworkAgent, run.agent(**options))
        return ValidationSet(agent.game).compute_metrics(agent.checkpoint, self.nodes or 1)[
            "mistakes"
        ]


class RunSummary(NamedTuple):
    run: Run
    provenance: Provenance
    status: str
    key: str  # Equal for runs that were trained identically, apart from their seeds.

    @property
    def settings(self) -> dict[str, Any]:
        """Those of the last stage. Empty if the directory has only a metrics file."""
        return self.provenance.stages[-1].settings.to_dict() if self.provenance.stages else {}


def summarise_run(run: Run) -> RunSummary:
    provenance = read_provenance(run.folder)
    last_row = [{"games": 0, "seconds": 0}, *run.metrics][-1]
    games = last_row["games"]
    seconds = last_row["seconds"] + 0.001  # The stored value may be rounded down.
    status = FINISHED
    if provenance.has_diverged:
        status = DIVERGED
    elif provenance.stages and compute_progress(provenance.stages[-1].settings, games, seconds) < 1:
        status = UNFINISHED
    stages = [stage.get_comparison_key() for stage in provenance.stages]
    key = repr((stages, status, games if status == UNFINISHED else None))
    return RunSummary(run, provenance, status, key)


def matches_overrides(provenance: Provenance, overrides: Mapping[str, Any]) -> bool:
    """Whether a sweep's run has been trained with exactly the sweep's settings."""
    first_stage = provenance.stages[0]
    stored_overrides = {key: getattr(value, "name", value) for key, value in overrides.items()}
    expected = first_stage.settings.apply_overrides(stored_overrides)
    # A run stores the board in its canonical form.
    expected = expected.apply_overrides({"board": Game.parse(expected.board).size})
    return len(provenance.stages) == 1 and expected == first_stage.settings


def group_by_settings(run_directories: Sequence[Path], nodes: int | None = None) -> list[Group]:
    """Label each group with its first path, and for several seeds with the differing settings."""
    summaries_by_key: dict[str, list[RunSummary]] = {}
    for directory in run_directories:
        summary = summarise_run(Run(directory))
        seeds = [other.settings.get("seed") for other in summaries_by_key.get(summary.key, [])]
        is_new_sample = summary.settings.get("seed") not in seeds and summary.provenance.is_known
        key = summary.key if is_new_sample else repr(summary.run)
        summaries_by_key.setdefault(key, []).append(summary)
    all_settings = [summaries[0].settings for summaries in summaries_by_key.values()]
    differing_keys = [
        key
        for key in SETTING_FIELDS
        if key != "seed" and len({repr(settings.get(key)) for settings in all_settings}) > 1
    ]
    groups = []
    for summaries in summaries_by_key.values():
        keys = {"run": _format_group_name(summaries, differing_keys)}
        runs = [summary.run for summary in summaries]
        groups.append(Group(keys, runs, nodes, status=summaries[0].status))
    return groups


def _format_group_name(summaries: Sequence[RunSummary], setting_keys: Sequence[str]) -> str:
    first = summaries[0]
    if len(summaries) == 1:
        return str(first.run.folder)
    name = f"{first.run.folder} and {len(summaries) - 1} more"
    settings = first.settings
    assignments = [
        f"{key}={format_setting(settings[key])}" for key in setting_keys if key in settings
    ]
    return f"{name} ({', '.join(assignments)})" if assignments else name


def hide_incomparable_errors(groups: Sequence[Group]) -> list[Group]:
    """On non-standard boards, rows without `value_positions` measured `value_error` differently."""
    if not any(VALUE_POSITIONS in rows[-1] for group in groups for rows in group.metrics):
        return list(groups)
    return [
        replace(group, hides_old_value_error=not _is_standard_game(group.runs[0]))
        for group in groups
    ]


def _is_standard_game(run: Run) -> bool:
    stages = read_provenance(run.folder).stages
    if not stages:
        return True
    settings = stages[0].settings
    return Game.parse(settings.board, settings.connect) is STANDARD
