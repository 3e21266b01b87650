"""Replicas: their speed on threads, and the share of time that they lose on a Dask cluster."""

import tempfile
import time

import agents
from agents.algorithm import replicas
from agents.training import remote_replicas
from benchmarks.tools import import_peer, row

SETTINGS = {"games": 600_000, "seed": 1}


def measure_games_per_second(**options):
    with tempfile.TemporaryDirectory() as directory:
        last_row = agents.Run(directory).train(**SETTINGS, **options).metrics[-1]
    return last_row["games"] / last_row["seconds"]


def start_timing():
    """Runs on each worker."""

    def train_and_time(learner, period):
        start_time = time.perf_counter()
        result = replicas.train_period(learner, period)
        remote_replicas.training_seconds += time.perf_counter() - start_time
        return result

    remote_replicas.training_seconds = 0.0
    remote_replicas.train_period = train_and_time


def run():
    one_learner = measure_games_per_second(replicas=1, workers=2)
    speed = measure_games_per_second(replicas=2, workers=2)
    row("2 replicas on 2 threads", speed, "games/s", one_learner, "1 learner")
    if not (distributed := import_peer("distributed")):
        return
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.Client(n_workers=2, threads_per_worker=1, **options) as client:
        client.run(start_timing)
        speed = measure_games_per_second(replicas=2, scheduler=client.scheduler.address)
        busy_seconds = client.run(lambda: remote_replicas.training_seconds).values()
    row("2 replicas on 2 Dask workers", speed, "games/s", one_learner, "1 learner")
    busy_share = sum(busy_seconds) / 2 / (SETTINGS["games"] / speed)
    row("their time in averaging, waiting and saving", 100 * (1 - busy_share), "%")
