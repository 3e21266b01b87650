"""Sweeps and reports combine only runs that were trained identically."""

import os
import threading

import numpy as np
import pytest

import agents
import nnet
from tests.agents.training.test_runs import read_directory_contents

TINY_SETTINGS = {"games": 20, "hidden": [2]}
ENCODING_SOURCE = "def encode(game, own, occupied): return own, {}"


@pytest.fixture(autouse=True)
def use_one_worker(monkeypatch, tmp_path):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    monkeypatch.chdir(tmp_path)


def write_inputs(directory, version):
    (directory / "rule.py").write_text(f"def targets(steps): return steps.best / {version}")
    (directory / "importer.py").write_text("from rule import targets")
    (directory / "code.py").write_text(ENCODING_SOURCE.format(version))
    nnet.save(
        nnet.Network(42, [nnet.Layer(2), nnet.Layer(1, "tanh")], seed=version),
        directory / "start.net",
    )


def list_rows(rows, *keys):
    return [tuple(row[key] for key in keys) for row in rows]


@pytest.mark.parametrize("is_from_format_1", [False, True])
@pytest.mark.parametrize(
    ("key", "name"),
    [
        ("targets", "rule.py"),
        ("targets", "importer.py"),
        ("encoding", "code.py"),
        ("init", "start.net"),
    ],
)
@pytest.mark.usefixtures("skip_figure_rendering")
def test_extend_sweep_requires_unchanged_files(tmp_path, key, name, is_from_format_1):
    write_inputs(tmp_path, 1)
    agents.sweep("s", {"temperature": [0]}, **TINY_SETTINGS, **{key: name})
    if is_from_format_1:
        (tmp_path / "s/temperature-0_seed-1/provenance.json").unlink()
    assert len(agents.sweep("s", {"temperature": [0.5]}, **{key: name})) == 2
    write_inputs(tmp_path, 2)
    before = read_directory_contents(tmp_path)
    with pytest.raises(
        ValueError, match=f"{key} = {name} (has|may have) changed since s/temperature-0_"
    ):
        agents.sweep("s", {"temperature": [1]}, **{key: name})
    assert read_directory_contents(tmp_path) == before


@pytest.mark.usefixtures("skip_figure_rendering")
def test_sweep_ignores_modification_times(tmp_path):
    write_inputs(tmp_path, 1)
    agents.sweep("s", {"temperature": [0]}, targets="rule.py", **TINY_SETTINGS)
    os.utime("rule.py")
    assert len(agents.sweep("s", {"temperature": [1]}, targets="rule.py")) == 2


def test_file_change_stops_running_sweep(tmp_path):
    write_inputs(tmp_path, 1)
    with pytest.raises(ValueError, match="has changed since the sweep began"):
        agents.sweep(
            "s",
            seeds=2,
            init="start.net",
            games=20,
            on_progress=lambda finished_count, _: write_inputs(tmp_path, 1 + finished_count),
        )
    assert not (tmp_path / "s/seed-2").exists()


def test_run_changed_by_train_has_own_row(tmp_path):
    agents.sweep("s", {"lambda": [0]}, seeds=2, **TINY_SETTINGS)
    agents.train("s/lambda-0_seed-2", {"games": 40, "lambda": 0.7})
    before = read_directory_contents(tmp_path / "s/lambda-0_seed-2")
    expected = [(0, 1, 20, "finished"), (0.7, 1, 40, "changed by train")]
    for rows in agents.summary("s"), agents.sweep("s"):
        assert list_rows(rows, "lambda", "seeds", "games", "status") == expected
    assert read_directory_contents(tmp_path / "s/lambda-0_seed-2") == before


def test_report_groups_only_identically_trained_runs():
    def halve_targets(steps):
        return steps.best / 2

    for seed, rule in enumerate([halve_targets, halve_targets, lambda steps: steps.best]):
        agents.train(f"rule{seed}", TINY_SETTINGS | {"seed": seed, "targets": rule})
    rows = agents.summary("rule0", "rule1", "rule2")
    assert list_rows(rows, "run", "seeds") == [("rule0 and 1 more", 2), ("rule2", 1)]

    stop = threading.Event()
    agents.train("complete", TINY_SETTINGS | {"seed": 1})
    agents.train(
        "stopped",
        TINY_SETTINGS | {"seed": 2},
        stop=stop,
        on_report=lambda report: report.totals.games and stop.set(),
    )
    agents.train("extended", TINY_SETTINGS | {"seed": 3, "games": 10})
    agents.train("extended", TINY_SETTINGS)
    rows = agents.summary("complete", "stopped", "extended")
    assert list_rows(rows, "games", "status") == [
        (20, "finished"),
        (10, "unfinished"),
        (20, "finished"),
    ]


def test_diverged_run_is_marked_and_sweep_continues(cli):
    for _ in range(2):
        output = cli(
            "sweep",
            "s",
            "--vary",
            "learning_rate=1e9,0.01",
            "--games",
            200,
            "--hidden",
            2,
            "--nodes",
            2,
        )
        assert "diverged" in output
    diverged, finished = agents.summary("s")
    assert (diverged["status"], diverged["mistakes"]) == ("diverged", None)
    assert (finished["status"], finished["games"]) == ("finished", 200)


@pytest.mark.usefixtures("skip_figure_rendering")
def test_sweep_accepts_target_functions(tmp_path):
    scale = np.ones(1)

    def scaled(steps):
        return steps.best * scale

    rows = agents.sweep(
        "s", {"targets": ["lambda", scaled]}, takebacks=0, lambda_=0, workers=2, **TINY_SETTINGS
    )
    assert [row["targets"] for row in rows] == ["lambda", "function-scaled"]
    first, second = (path.read_bytes() for path in tmp_path.glob("s/*/latest.net"))
    assert first == second

    for seed_count in 2, 3:
        assert (
            agents.sweep("t", seeds=seed_count, targets=scaled, **TINY_SETTINGS)[0]["seeds"]
            == seed_count
        )
    with pytest.raises(ValueError, match="name it again"):
        agents.sweep("t", seeds=4)
    scale[0] = 0.5
    with pytest.raises(ValueError, match="targets = function has changed"):
        agents.sweep("t", seeds=4, targets=scaled)


def test_train_runs_eagerly(tmp_path):
    live_reports = []
    reports = agents.train("a", TINY_SETTINGS, on_report=live_reports.append)
    assert agents.Run("a").metrics[-1]["games"] == 20
    assert list(reports) == live_reports
    assert [report.totals.games for report in live_reports] == [0, 10, 20]
