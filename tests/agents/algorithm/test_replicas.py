"""Replicas: the average against a naive twin, and the same bytes wherever they run."""

import numpy as np
import pytest
from distributed import LocalCluster

import agents
from agents.training import defaults, remote_replicas
from agents.training.learners import create_learner, list_replica_specs
from agents.training.plan import create_plan

SETTINGS = {
    "games": 1200,
    "seed": 1,
    "hidden": [8],
    "replicas": 3,
    "round_games": 50,
    "averaging_rounds": 2,
    "batch_size": 64,
}


@pytest.fixture
def expected_bytes(tmp_path):
    return (
        agents.Run(tmp_path / "whole").train(workers=1, **SETTINGS).folder / "latest.net"
    ).read_bytes()


def test_average_is_a_nesterov_step(tmp_path):
    """The twin is SGD with Nesterov momentum at rate 1, on the gradient `weights - mean`."""
    plan = create_plan(tmp_path, SETTINGS | {"outer_momentum": 0.6}, 1)
    twins = [spec.create_learner() for spec in list_replica_specs(plan)]
    weights = plan.checkpoint.network.model.weights.astype(float)
    velocity = 0
    learner = create_learner(plan, threads=2)
    for first_game in 0, 300, 600:
        start_weights = plan.checkpoint.network.model.weights.copy()
        learner.run_period(300, 0.01)
        for index, twin in enumerate(twins):
            twin.network.model.weights[:] = start_weights
            for start in first_game + 100 * index, first_game + 100 * index + 50:
                twin.run_round(range(start, start + 50), 0.01)
        gradient = weights - np.mean([twin.network.model.weights for twin in twins], axis=0)
        velocity = 0.6 * velocity + gradient
        weights -= gradient + 0.6 * velocity
        assert np.abs(gradient).max() > 0.01
        np.testing.assert_allclose(plan.checkpoint.network.model.weights, weights, atol=1e-5)
    assert learner.counters.games == 900
    assert learner.counters.positions == sum(twin.counters.positions for twin in twins)


def test_replicas_draw_different_batches(tmp_path):
    specs = list_replica_specs(create_plan(tmp_path, SETTINGS, 1))
    first, second = (spec.create_learner() for spec in specs[:2])
    for learner in first, second:
        learner.run_round(range(50), 0.01)
        learner.flush_pending_samples(0.01)
    assert first.replay.copy_samples().tobytes() == second.replay.copy_samples().tobytes()
    assert first.network.model.weights.tobytes() != second.network.model.weights.tobytes()


def test_resumed_run_gives_the_same_bytes_on_any_workers(tmp_path, expected_bytes):
    for report in agents.train_rounds(tmp_path / "parts", SETTINGS, workers=2):
        if report.totals.games:
            break
    assert report.totals.games == 300
    agents.train(tmp_path / "parts", workers=1)
    assert (tmp_path / "parts/latest.net").read_bytes() == expected_bytes


def test_cluster_rebuilds_lost_replicas(tmp_path, expected_bytes, monkeypatch):
    """The workers are threads of this process, so that the test can drop what they keep."""

    def rebuild_and_record(recovery):
        replayed_counts.append(len(recovery.periods))
        return rebuild_learners(recovery)

    def drop_replicas(report):
        if report.totals.games == 900 and len(replayed_counts) == 2:  # The last save was at 600.
            remote_replicas._groups.clear()

    replayed_counts = []
    rebuild_learners = remote_replicas._rebuild_learners
    monkeypatch.setattr(remote_replicas, "_rebuild_learners", rebuild_and_record)
    monkeypatch.setattr("agents.training.loop.SAVE_INTERVAL_SECONDS", 1e6)
    options = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, processes=False, **options) as cluster:
        address = cluster.scheduler_address
        agents.train(tmp_path / "remote", SETTINGS, scheduler=address, on_report=drop_replicas)
    assert (tmp_path / "remote/latest.net").read_bytes() == expected_bytes
    assert replayed_counts == [0, 0, 1, 1]
    assert not remote_replicas._groups


@pytest.mark.parametrize(
    ("overrides", "cores", "remote_cores", "expected"),
    [
        ({"minutes": 1}, 2, 0, 1),
        ({"minutes": 1}, 8, 0, 4),
        ({"minutes": 1}, 2, 6, 6),
        ({"minutes": 1, "replicas": 3}, 8, 0, 3),
        ({"games": 10**7}, 1, 0, 8),  # The machine's 16 cores, however many are in use.
        ({"games": 10**7}, 16, 0, 8),
        ({"games": 500_000}, 16, 0, 2),
        ({"games": 1000}, 16, 6, 1),
    ],
)
def test_default_replicas(tmp_path, monkeypatch, overrides, cores, remote_cores, expected):
    monkeypatch.setattr(defaults, "count_cpus", lambda: 16)
    assert create_plan(tmp_path, overrides, cores, remote_cores).settings.replicas == expected
