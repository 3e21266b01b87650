"""Training every combination of some settings, over several seeds, as ordinary runs."""

import contextlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from agents.experiments.arms import Arms, format_arm_slug, validate_arms
from agents.experiments.grid import SWEEP_FILE, Grid
from agents.experiments.jobs import needs_training, plan_jobs, train_locally, train_on_cluster
from agents.experiments.report import draw_figure, load_sweep_groups
from agents.experiments.tensorboard import import_writer_class, open_event_writer
from agents.search.search_agent import MAX_NODES
from agents.training.setting_fields import normalise_keys
from agents.training.target_function import CALLABLE_TARGETS_NAME, TargetFunction
from agents.utils import outputs
from agents.utils.errors import UsageError
from agents.utils.filesystem import LockedDirectory, is_unused, lock_directory
from agents.utils.manifest import MANIFEST_FILE, Manifest
from agents.utils.tables import format_csv
from dropfour_jit.guards import validate_integer

SUMMARY_FILE = "summary.csv"
CURVES_FILE = "curves.png"


def sweep(
    folder: str | Path,
    vary: Mapping[str, Any] | None = None,
    seeds: int = 1,
    *,
    arms: Mapping[str, Mapping[str, Any]] | None = None,
    nodes: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    tensorboard: bool = False,
    on_progress: Callable[[int, int], object] = lambda finished_count, run_count: None,
    **settings: Any,
) -> list[dict[str, Any]]:
    """Train the missing runs, write the summary and the figure, and return the summary's rows.

    `vary` has the values for each key, and `arms` the settings for each named configuration. Other
    keywords are settings for all the runs, which an arm may override.
    """
    path = Path(folder)
    settings = normalise_keys(settings)
    vary = normalise_keys(vary or {})
    arm_overrides = validate_arms(arms or {})
    functions = _extract_functions(settings, vary, arm_overrides)
    requested = Grid.create(settings, vary, seeds, arm_overrides)
    if nodes is not None:
        validate_integer("nodes", nodes, 1, MAX_NODES)
    if tensorboard:
        import_writer_class()
    if is_unused(path):  # Validate everything before the directory is created.
        if not (requested.vary or requested.arms) and seeds == 1:
            raise UsageError("a sweep needs --vary KEY=A,B, --arm NAME:KEY=VALUE or --seeds N")
        plan_jobs(path, requested, functions)
    elif not (path / SWEEP_FILE).exists():
        raise ValueError(f"{path} is not a sweep, and not empty: choose another directory")

    with lock_directory(path, (CURVES_FILE, MANIFEST_FILE, SUMMARY_FILE, SWEEP_FILE)) as directory:
        grid = requested
        if (path / SWEEP_FILE).exists():
            grid = Grid.read(path).extend(requested, path)
        jobs, plans = plan_jobs(path, grid, functions)
        pending_jobs = [job for job in jobs if needs_training(job)]
        directory.write(SWEEP_FILE, grid.serialise().encode())
        grid.warn_about_duplicates()
        finished_count = len(jobs) - len(pending_jobs)
        on_progress(finished_count, len(jobs))
        if scheduler:
            finished_jobs = train_on_cluster(directory, pending_jobs, scheduler)
        else:
            finished_jobs = train_locally(directory, pending_jobs, plans, workers)
        with contextlib.closing(finished_jobs):
            for _ in finished_jobs:
                finished_count += 1
                on_progress(finished_count, len(jobs))
        directory.verify()
        if tensorboard:
            for job in jobs:
                with open_event_writer(job.path):  # Opening it writes the stored metrics.
                    pass
        return _write_summary(directory, nodes, grid.list_user_code())


def _extract_functions(
    fixed: dict[str, Any], vary: dict[str, Any], arms: Arms
) -> dict[str, TargetFunction]:
    """Replace each callable for `targets` with a name, and return them by those names."""
    functions: dict[str, TargetFunction] = {}

    def register_function(function: Any, name: str) -> str:
        if name in functions:
            raise UsageError(f"targets needs functions of different names; got {name} twice")
        functions[name] = TargetFunction.create(function, name)
        return name

    if callable(fixed.get("targets")):
        fixed["targets"] = register_function(fixed["targets"], CALLABLE_TARGETS_NAME)
    if not isinstance(vary.get("targets", ""), str):
        values = []
        for value in vary["targets"]:
            if callable(value):
                suffix = getattr(value, "__name__", type(value).__name__).strip("<>").lower()
                value = register_function(value, f"{CALLABLE_TARGETS_NAME}-{suffix}")
            values.append(value)
        vary["targets"] = values
    for arm_name, overrides in arms.items():
        if callable(function := overrides.get("targets")):
            # A function keeps one name, so that arms that are the same configuration compare equal.
            names = [name for name, known in functions.items() if known.function is function]
            new_name = f"{CALLABLE_TARGETS_NAME}-{format_arm_slug(arm_name)}"
            overrides["targets"] = names[0] if names else register_function(function, new_name)
    return functions


def _write_summary(
    directory: LockedDirectory, nodes: int | None, allowed_code: set[str]
) -> list[dict[str, Any]]:
    from agents.utils.figures import OUTPUT_TYPE, render_figure  # Matplotlib is slow to import.

    groups = load_sweep_groups(directory.path, nodes, allowed_code)
    manifest = Manifest(directory)
    rows = [group.create_summary_row() for group in groups]
    manifest.write(SUMMARY_FILE, format_csv(rows).encode())
    figure_path = directory.path / CURVES_FILE
    if figure_path.exists() and outputs.is_replaceable(figure_path, OUTPUT_TYPE):  # From `report`.
        manifest.register_file(CURVES_FILE, figure_path.read_bytes())
    manifest.write(CURVES_FILE, render_figure(draw_figure(groups, "games"), "png"))
    return rows
