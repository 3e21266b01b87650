"""The training loop. It yields reports, and leaves printing to its caller."""

import contextlib
import dataclasses
import math
import threading
from collections.abc import Generator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from agents.algorithm.counters import TrainingCounters
from agents.algorithm.replicas import ReplicatedLearner
from agents.training.learners import create_learner
from agents.training.run_directory import RunDirectory, open_run_directory
from agents.training.schedule import (
    compute_exploration,
    compute_learning_rate,
    compute_period_size,
    compute_progress,
    count_validation_points,
)
from agents.training.settings import MAX_ROUND_GAMES, Settings
from agents.training.state import capture_state
from agents.training.validation import ValidationSet
from agents.utils.cluster import connect_cluster
from agents.utils.run_files import LATEST
from agents.utils.stopwatch import Stopwatch
from agents.utils.workers import get_worker_count

SAVE_INTERVAL_SECONDS = 7.5
REPLICAS_PER_SAVE_INTERVAL = 4  # The state grows with the replicas, so it is saved less often.


@dataclass(frozen=True)
class Report:
    """A run's status. `metrics` is the row just appended to metrics.jsonl, if there is one."""

    settings: Settings
    totals: TrainingCounters
    progress: float
    metrics: dict[str, Any] | None = None
    set_aside: tuple[Path, ...] = ()  # New paths of files renamed to avoid overwriting them.


def run_training(
    run_directory: str | Path,
    overrides: Mapping[str, Any] | None = None,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    stop: threading.Event | None = None,
) -> Generator[Report]:
    """Train one period per report consumed, until the budget is used or `stop` is set.

    The first report precedes the first round. Closing the generator saves the run.

    `overrides` are settings by their TOML keys. Other settings keep the run's stored values, or
    take their defaults. `targets` may also be a function of an episode's steps.
    """
    threads = get_worker_count(workers, MAX_ROUND_GAMES)
    stop = stop or threading.Event()
    with contextlib.ExitStack() as stack:
        cluster = stack.enter_context(connect_cluster(scheduler)) if scheduler else None
        remote_cores = cluster.thread_count if cluster else 0
        run = stack.enter_context(
            open_run_directory(Path(run_directory), overrides or {}, threads, remote_cores)
        )
        settings = run.plan.settings
        learner = create_learner(run.plan, threads, cluster)
        counters = learner.counters
        stopwatch = stack.enter_context(Stopwatch().poll_in_background())

        # Initialise the files, and validate the starting network. A finished run is not modified.
        progress = compute_progress(settings, counters.games, counters.seconds)
        metrics = None
        if progress < 1:
            learner.replicas.warm_up()
            held_out_samples = run.plan.sample_supply.held_out_samples
            validation_set = ValidationSet(learner.checkpoint.game, held_out_samples)
            run.prepare_files(capture_state(learner, settings), validation_set.compute_mistake_rate)
            if counters.games == 0 and not run.has_metrics():
                metrics = _validate_and_save(
                    learner, settings.learning_rate, validation_set, run, stopwatch
                )
        yield _create_report(run, counters, progress, metrics)

        start_time = stopwatch.read() - counters.seconds - counters.checking_seconds
        last_save_seconds = counters.seconds
        save_interval = SAVE_INTERVAL_SECONDS * math.ceil(
            settings.replicas / REPLICAS_PER_SAVE_INTERVAL
        )
        while progress < 1 and not stop.is_set():
            # Schedule the period, which is one round if there is one replica.
            game_count = compute_period_size(settings, counters.games, counters.seconds)
            learning_rate = compute_learning_rate(settings, counters.games, counters.seconds)
            exploration = compute_exploration(settings, counters.games, counters.seconds)
            previous_point = count_validation_points(settings, counters.games, counters.seconds)

            # Play and learn.
            with _record_divergence(run):
                learner.run_period(game_count, learning_rate, exploration)
                counters.seconds = stopwatch.read() - start_time - counters.checking_seconds
                progress = compute_progress(settings, counters.games, counters.seconds)
                if progress >= 1:
                    learner.flush_pending_samples(learning_rate)

            # Validate and save, when due.
            metrics = None
            if count_validation_points(settings, counters.games, counters.seconds) > previous_point:
                metrics = _validate_and_save(learner, learning_rate, validation_set, run, stopwatch)
                last_save_seconds = counters.seconds
            elif counters.seconds >= last_save_seconds + save_interval:
                run.save_progress(capture_state(learner, settings))
                last_save_seconds = counters.seconds

            try:
                yield _create_report(run, counters, progress, metrics)
            except GeneratorExit:
                break

        if counters.seconds > last_save_seconds:
            run.save_progress(capture_state(learner, settings))


def _validate_and_save(
    learner: ReplicatedLearner,
    learning_rate: float,
    validation_set: ValidationSet,
    run: RunDirectory,
    stopwatch: Stopwatch,
) -> dict[str, Any]:
    """Returns the new row of metrics.jsonl. The time taken does not count towards the budget."""
    start_time = stopwatch.read()
    counters = learner.counters
    metrics = {
        "games": counters.games,
        "seconds": round(counters.seconds, 3),
        "positions": counters.positions,
        "learned": counters.learned,
        "error": round(counters.error, 5) if counters.learned else None,
        "learning_rate": float(f"{learning_rate:.4g}"),
        "checking_seconds": round(counters.checking_seconds, 3),
    }
    metrics |= validation_set.compute_metrics(learner.checkpoint)
    run.save_progress(capture_state(learner, run.plan.settings), metrics)
    counters.checking_seconds += stopwatch.read() - start_time
    return metrics


@contextlib.contextmanager
def _record_divergence(run: RunDirectory) -> Generator[None]:
    try:
        yield
    except FloatingPointError as error:
        run.mark_diverged()
        advice = f"{run.path / LATEST} is the last good checkpoint; lower learning_rate"
        raise FloatingPointError(f"{error}: {advice}") from None


def _create_report(
    run: RunDirectory, counters: TrainingCounters, progress: float, metrics: dict[str, Any] | None
) -> Report:
    return Report(
        settings=run.plan.settings,
        totals=dataclasses.replace(counters),
        progress=min(progress, 1),
        metrics=metrics,
        set_aside=tuple(run.manifest.backup_paths),
    )
