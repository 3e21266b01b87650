"""Runs or a sweep, as a table and as a figure."""

import os
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from agents.experiments.comparison import (
    CHANGED,
    Group,
    group_by_settings,
    hide_incomparable_errors,
    matches_overrides,
    summarise_run,
)
from agents.experiments.grid import SWEEP_FILE, Grid
from agents.experiments.run import Run
from agents.utils.errors import UsageError, create_unknown_name_error
from agents.utils.run_files import METRICS

if TYPE_CHECKING:
    from agents.utils.figures import Figure

AXES = ("games", "minutes")


def summary(*folders: str | os.PathLike[str], nodes: int | None = None) -> list[dict[str, Any]]:
    """One row for each group of seeds. `nodes` also measures the final networks with search."""
    return [group.create_summary_row() for group in load_groups(folders, nodes)]


def curves(*folders: str | os.PathLike[str], x: str = "games", nodes: int | None = None) -> Figure:
    """The learning curves, as a Matplotlib figure."""
    return draw_figure(load_groups(folders, nodes), x)


def draw_figure(groups: Sequence[Group], x: str) -> Figure:
    from agents.experiments.figures import draw_curves  # Matplotlib is slow to import.

    if x not in AXES:
        raise create_unknown_name_error("axis", x, AXES)
    return draw_curves(groups, x)


def load_groups(directories: Sequence[str | os.PathLike[str]], nodes: int | None) -> list[Group]:
    paths = list(dict.fromkeys(map(Path, directories)))
    if not paths:
        raise UsageError("name at least one run or sweep")
    sweep_paths = [path for path in paths if (path / SWEEP_FILE).exists()]
    run_paths = [path for path in paths if path not in sweep_paths]
    if len(sweep_paths) == 1 and not run_paths:
        return load_sweep_groups(sweep_paths[0], nodes)
    groups = group_by_settings(run_paths, nodes)
    for path in sweep_paths:
        for group in load_sweep_groups(path, nodes):
            groups.append(replace(group, keys={"run": f"{path} ({group.description})"}))
    return hide_incomparable_errors(groups)


def load_sweep_groups(
    directory: Path, nodes: int | None, allowed_code: Collection[str] = ()
) -> list[Group]:
    """Group the runs that have metrics. `allowed_code` names the user's files that may be run."""
    grid = Grid.read(directory)
    groups: list[Group] = []
    for combination, labels in grid.iterate_combinations():
        groups_by_key: dict[str, Group] = {}
        for name, overrides in grid.list_runs(combination).items():
            run = Run(directory / name)
            if not ((run.folder / METRICS).exists() and run.metrics):
                continue
            run_summary = summarise_run(run)
            keys = labels
            status = run_summary.status
            provenance = run_summary.provenance
            if provenance.stages and not matches_overrides(provenance, overrides):
                keys = combination.create_labels(run_summary.settings)
                status = CHANGED
            encoding = overrides.get("encoding")
            if encoding not in allowed_code:
                encoding = None
            group = Group(keys or {"run": str(directory)}, [], nodes, encoding, status)
            groups_by_key.setdefault(run_summary.key, group).runs.append(run)
        groups += groups_by_key.values()
    if not groups:
        raise ValueError(f"no run of {directory} has started")
    return hide_incomparable_errors(groups)
