"""The runs of a sweep: planning them, checking their inputs, and training them on workers."""

import contextlib
from collections.abc import Callable, Generator, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from agents.experiments import remote_runs
from agents.experiments.arms import name_arm_in_errors
from agents.experiments.comparison import matches_overrides
from agents.experiments.grid import MAX_RUNS, Grid
from agents.experiments.remote_runs import Files
from agents.experiments.run import train_rounds
from agents.training.learners import list_replica_specs
from agents.training.plan import Plan, create_plan
from agents.training.provenance import Digests, read_provenance
from agents.training.run_directory import ATOMIC_FILES
from agents.training.setting_fields import format_setting
from agents.training.state import is_finished
from agents.training.target_function import TargetFunction
from agents.utils.cluster import connect_cluster
from agents.utils.filesystem import LockedDirectory, lock_directory
from agents.utils.run_files import STATE
from agents.utils.user_code import UserFunction
from agents.utils.workers import (
    create_serial_workers,
    get_worker_count,
    map_tasks_unordered,
    open_process_workers,
)


class Job(NamedTuple):
    """One run of a sweep. All seeds of a combination share the digests of its files."""

    path: Path
    overrides: dict[str, Any]
    digests: Digests
    functions: list[UserFunction]


def plan_jobs(
    sweep_directory: Path, grid: Grid, target_functions: Mapping[str, TargetFunction]
) -> tuple[list[Job], list[Plan]]:
    """Every run, and one plan for each game with new runs. Planning validates each combination."""
    jobs = []
    plans_by_game = {}
    grid.require_distinct_arms()
    for combination, _ in grid.iterate_combinations():
        runs = grid.list_runs(combination)
        for overrides in runs.values():
            overrides.setdefault("replicas", 1)  # A sweep's runs share the cores.
            if overrides.get("targets") in target_functions:
                overrides["targets"] = target_functions[overrides["targets"]]
        with name_arm_in_errors(combination.arm):
            plan = create_plan(sweep_directory / "new", next(iter(runs.values())), cores=1)
        if any(not (sweep_directory / name / STATE).exists() for name in runs):
            plans_by_game[plan.checkpoint.game] = plan
        components = plan.checkpoint.encoding.definition, plan.target_rule
        functions = [component for component in components if isinstance(component, UserFunction)]
        digests = plan.compute_digests()
        for name, overrides in runs.items():
            jobs.append(Job(sweep_directory / name, overrides, digests, functions))
    return jobs, list(plans_by_game.values())


def needs_training(job: Job) -> bool:
    """Raises ValueError if the job's input files have changed since its run was trained."""
    provenance = read_provenance(job.path, job.digests)
    if not provenance.stages:
        return True
    if not matches_overrides(provenance, job.overrides):  # The user changed it with `train`.
        return False
    _require_same_digests(job, provenance.stages[0].digests, f"{job.path} was trained")
    return not (provenance.has_diverged or is_finished(job.path / STATE))


def train_locally(
    directory: LockedDirectory, jobs: list[Job], plans: list[Plan], workers: int | None
) -> Generator[Job]:
    """Yield each job when it finishes."""
    process_count = get_worker_count(workers, len(jobs))
    if process_count > 1:
        for plan in plans:
            # Compile once here, instead of in each worker.
            list_replica_specs(plan)[0].create_learner().warm_up()

    def create_task(job: Job) -> Callable[[], None]:
        thread_count = 1  # A time budget must mean the same amount of work for every run.
        if "games" in job.overrides:
            thread_count = get_worker_count(workers, MAX_RUNS) // process_count
        return partial(_train_job, directory, job, thread_count)

    tasks = ((job, create_task(job)) for job in jobs)
    context = (
        open_process_workers(process_count)
        if process_count > 1
        else contextlib.nullcontext(create_serial_workers())
    )
    with context as pool:
        for job, _ in map_tasks_unordered(pool, tasks):
            yield job


def train_on_cluster(directory: LockedDirectory, jobs: list[Job], scheduler: str) -> Generator[Job]:
    """Yield each job when its files have been copied back."""

    def create_tasks() -> Iterator[tuple[tuple[Job, Files], Callable[[], Files]]]:
        for job in jobs:
            _verify_job(directory, job)
            with contextlib.closing(train_rounds(job.path, job.overrides, workers=1)) as reports:
                next(reports)  # Initialise the run locally, as workers lack the `init` file.
            sent_files = remote_runs.read_run_files(job.path)
            # Workers lack the files of a teacher and of data too.
            plan = create_plan(job.path, job.overrides, cores=1)
            overrides = job.overrides | plan.outside_sources.to_overrides()
            task = partial(remote_runs.train_copy, sent_files, overrides, job.functions)
            yield (job, sent_files), task

    with connect_cluster(scheduler) as pool:
        for (job, sent_files), received_files in map_tasks_unordered(pool, create_tasks()):
            directory.verify()
            with lock_directory(job.path, ATOMIC_FILES) as run_directory:
                remote_runs.write_run_files(received_files, run_directory, sent_files)
            yield job


def _train_job(directory: LockedDirectory, job: Job, thread_count: int) -> None:
    """Runs on a worker."""
    _verify_job(directory, job)
    remote_runs.train_to_completion(job.path, job.overrides, thread_count)


def _verify_job(directory: LockedDirectory, job: Job) -> None:
    """A sweep takes hours, in which its files can be edited and its directory renamed."""
    directory.verify()
    if job.digests:
        plan = create_plan(directory.path / "new", job.overrides, cores=1)
        _require_same_digests(job, plan.compute_digests(), "the sweep began", allow_unknown=True)


def _require_same_digests(
    job: Job, digests: Digests, since: str, allow_unknown: bool = False
) -> None:
    for key, digest in job.digests.items():
        is_unknown = digest is None or digests.get(key) is None
        if (is_unknown and not allow_unknown) or digest != digests.get(key):
            name = format_setting(getattr(job.overrides[key], "name", job.overrides[key]))
            verb = "may have changed" if is_unknown else "has changed"
            advice = "restore it, or sweep in another directory"
            raise ValueError(f"{key} = {name} {verb} since {since}: {advice}")
