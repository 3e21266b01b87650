"""Single-core self-play and learning time per position, thread scaling, and Ctrl-C latency."""

import signal
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np

from agents.algorithm import replay, selfplay
from agents.training.learners import list_replica_specs
from agents.training.plan import create_plan
from benchmarks.tools import COMMAND, command, once, row, seconds
from nnet import batches
from nnet.threads import ThreadPool

REPETITIONS = 15
BURST_SECONDS = 0.5
WARM_UP_ROUNDS = 8
LEARNING_RATE = 0.002


def create_default_plan(minutes):
    with tempfile.TemporaryDirectory() as directory:
        return create_plan(Path(directory), {"minutes": minutes, "seed": 1, "replicas": 1}, 2)


def run_next_round(learner):
    first_game = learner.counters.games
    learner.run_round(range(first_game, first_game + learner.settings.round_games), LEARNING_RATE)


def create_warm_learner(minutes, threads):
    plan = create_default_plan(minutes)
    learner = list_replica_specs(plan)[0].create_learner(threads)
    for _ in range(WARM_UP_ROUNDS):
        run_next_round(learner)
    return learner


def measure_seconds_per_sample(learner, sample_count):
    learner.counters.pending_sample_count = sample_count
    return once(lambda: learner.flush_pending_samples(LEARNING_RATE))[0] / sample_count


def benchmark_round(minutes):
    """The serial time is that of a round with its three main kernels mocked out."""
    settings = create_default_plan(minutes).settings
    learner = create_warm_learner(minutes, threads=1)
    second_learner = create_warm_learner(minutes, threads=1)
    parallel_learner = create_warm_learner(minutes, threads=2)
    samples_per_round = learner.counters.pending_sample_count

    play_round = partial(
        selfplay.play_games,
        learner.checkpoint,
        learner.settings.self_play,
        range(settings.round_games),
    )
    samples = play_round()
    play_seconds = seconds(play_round, 0.5)

    # Interleaved, as a virtual core's speed varies. Two independent learners bound the speedup.
    burst_size = int(BURST_SECONDS / measure_seconds_per_sample(learner, samples_per_round))
    measure_burst = partial(measure_seconds_per_sample, sample_count=burst_size)
    measurements = []
    for _ in range(REPETITIONS):
        single_time = measure_burst(learner)
        parallel_time = measure_burst(parallel_learner)
        independent_times = ThreadPool(2).map(measure_burst, [learner, second_learner])
        max_speedup = sum(single_time / independent for independent in independent_times)
        measurements.append(
            (single_time * samples_per_round, single_time / parallel_time, max_speedup)
        )
    learn_seconds, speedup, max_speedup = np.median(measurements, axis=0)

    def run_mocked_round():
        learner.counters.pending_sample_count = samples_per_round
        run_next_round(learner)
        learner.replay.add_samples(samples)

    with (
        mock.patch.object(batches, "train_batches"),
        mock.patch.object(replay, "_sample_rows", lambda *arguments: arguments[-1].fill(0)),
        mock.patch.object(selfplay, "_play_game_range"),
    ):
        serial_seconds = seconds(run_mocked_round)
    serial_fraction = serial_seconds / (play_seconds + learn_seconds)

    label = "hidden " + "-".join(map(str, settings.hidden))
    row(f"{label}: playing a position", play_seconds / len(samples) * 1e6, "µs")
    row(f"{label}: learning {settings.reuse:g} times", learn_seconds / len(samples) * 1e6, "µs")
    row(f"{label}: the learner's gain on 2 threads", speedup, "x")
    row(f"{label}: the gain of 2 separate learners", max_speedup, "x")
    row(f"{label}: serial, of a round on one core", 100 * serial_fraction, "%")


def benchmark_interrupt(minutes):
    with tempfile.TemporaryDirectory() as directory:
        arguments = [*COMMAND, "train", directory, "--minutes", str(minutes)]
        with subprocess.Popen(arguments, stdout=subprocess.PIPE) as process:
            process.stdout.readline()
            time.sleep(3)
            process.send_signal(signal.SIGINT)
            row(f"Ctrl-C to exit, {minutes} min defaults", once(process.wait)[0], "s")


def benchmark_sweep():
    options = "--vary", "lambda=0,0.5,0.9,1", "--seeds", 3, "--games", 60_000
    with tempfile.TemporaryDirectory() as directory:
        serial = command("sweep", Path(directory, "1"), *options, "--workers", "1")
        parallel = command("sweep", Path(directory, "2"), *options, "--workers", "2")
    row("a sweep of 12 short runs, 2 workers", parallel.seconds, "s", serial.seconds, "1 worker")


def run():
    for minutes in 1, 60:
        benchmark_round(minutes)
        benchmark_interrupt(minutes)
    benchmark_sweep()
