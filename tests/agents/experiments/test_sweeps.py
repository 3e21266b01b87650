import csv
import shutil

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import agents
from agents.experiments import remote_runs
from agents.experiments.comparison import Interval
from agents.experiments.report import load_groups
from agents.utils.filesystem import lock_directory
from agents.utils.statistics import compute_t_quantile
from agents.utils.user_code import UserFunction
from tests.agents.training.test_runs import read_directory_contents

TINY_SETTINGS = {"games": 200, "hidden": [4], "workers": 1}


def read_networks(directory):
    return {path.parent.name: path.read_bytes() for path in directory.glob("*/latest.net")}


@pytest.fixture(scope="module")
def sweep_template(tmp_path_factory):
    directory = tmp_path_factory.mktemp("template") / "sweep"
    agents.sweep(directory, {"lambda": [0, 1]}, seeds=2, nodes=5, **TINY_SETTINGS)
    return directory


@pytest.fixture
def sweep_directory(sweep_template, tmp_path):
    return shutil.copytree(sweep_template, tmp_path / "sweep")


@pytest.mark.parametrize(
    ("degrees_of_freedom", "expected"), [(1, 12.706), (2, 4.303), (9, 2.262), (120, 1.98)]
)
def test_t_quantile(degrees_of_freedom, expected):
    assert compute_t_quantile(degrees_of_freedom) == pytest.approx(expected, abs=1e-3)


def test_interval_coverage_is_95_percent():
    _, low, high = Interval.from_samples(np.random.default_rng(0).normal(10, 1, (3, 20_000)))
    assert np.mean((low < 10) & (high > 10)) == pytest.approx(0.95, abs=0.006)


@pytest.mark.all_validation_points
def test_summary_matches_individual_runs(sweep_directory, tmp_path):
    runs = [
        agents.Run(tmp_path / f"r{seed}").train(lambda_=1, seed=seed, **TINY_SETTINGS)
        for seed in (1, 2)
    ]
    a, b = (run.metrics[-1]["mistakes"] for run in runs)
    _, row = csv.DictReader((sweep_directory / "summary.csv").read_text().splitlines())
    assert (float(row["lambda"]), row["seeds"], row["games"]) == (1, "2", "200")
    assert float(row["mistakes"]) == pytest.approx((a + b) / 2, abs=1e-5)
    assert float(row["mistakes_high"]) == pytest.approx((a + b + 12.706 * abs(a - b)) / 2, abs=1e-4)
    assert float(row["mistakes_with_search"]) < float(row["mistakes"])
    assert agents.summary(*runs)[0]["mistakes"] == float(row["mistakes"])


def test_extend_sweep_trains_only_missing_runs(sweep_directory, tmp_path):
    before = read_directory_contents(sweep_directory / "lambda-0_seed-1")
    progress = []
    (sweep_directory / "summary.csv").write_text("my notes")
    rows = agents.sweep(
        sweep_directory,
        {"Lambda": "0.5, 1.0"},
        workers=1,
        on_progress=lambda *counts: progress.append(counts),
    )
    assert [(row["lambda"], row["seeds"]) for row in rows] == [(0, 2), (1, 2), (0.5, 2)]
    assert progress == [(4, 6), (5, 6), (6, 6)]
    assert read_directory_contents(sweep_directory / "lambda-0_seed-1") == before
    assert (sweep_directory / "summary.kept-1.csv").read_text() == "my notes"


@pytest.mark.parametrize(
    ("vary", "fixed", "message"),
    [
        ({}, {"games": 300}, "differs in its games"),
        ({"temperature": [1]}, {}, "differs in its temperature"),
        ({}, {"lambda_": 0}, "differs in its lambda"),
        ({"games": [200]}, {}, "differs in its games"),
    ],
)
def test_conflicting_sweep_is_not_modified(sweep_directory, vary, fixed, message):
    before = read_directory_contents(sweep_directory)
    with pytest.raises(ValueError, match=message):
        agents.sweep(sweep_directory, vary, **fixed)
    assert read_directory_contents(sweep_directory) == before


@pytest.mark.parametrize(
    ("vary", "message"),
    [
        ({}, "needs --vary"),
        ({"lamda": [0]}, "did you mean 'lambda'"),
        ({"lambda": "0,2"}, "from 0 to 1"),
        ({"lambda": ""}, "needs at least one value"),
        ({"seed": "1,2"}, "--seeds"),
        ({"hidden": "4"}, "both varied and fixed"),
        ({"replay": "1,024"}, "ambiguous"),
        ({"encoding": "stones,stnes"}, "did you mean 'stones'"),
        ({"batch_size": range(1, 200), "replay": range(1, 200)}, "at most 10,000"),
    ],
)
def test_invalid_sweep_creates_no_directory(tmp_path, vary, message):
    with pytest.raises(ValueError, match=message):
        agents.sweep(tmp_path / "s", vary, **TINY_SETTINGS)
    assert not (tmp_path / "s").exists()


def test_stored_user_code_must_be_named(tmp_path):
    (rule := tmp_path / "rule.py").write_text("def targets(steps): return steps.best")
    agents.sweep(tmp_path / "s", {"targets": [rule]}, **TINY_SETTINGS)
    with pytest.raises(ValueError, match="name it again"):
        agents.sweep(tmp_path / "s", seeds=2)


def test_worker_trains_without_shared_files(tmp_path):
    (rule := tmp_path / "rule.py").write_text("from helper import targets")
    (helper := tmp_path / "helper.py").write_text("def targets(steps): return steps.best")
    overrides = {"games": 200, "hidden": [4], "seed": 1, "targets": str(rule)}
    agents.Run(tmp_path / "local").train(**overrides)
    remote_path = tmp_path / "remote"
    next(agents.train_rounds(remote_path, overrides))
    function = UserFunction.read(str(rule), "targets")
    rule.unlink()
    helper.unlink()
    sent_files = remote_runs.read_run_files(remote_path)
    files = remote_runs.train_copy(sent_files, overrides, [function])
    with lock_directory(remote_path, ()) as directory:
        with pytest.raises(ValueError, match="outside"):
            remote_runs.write_run_files(files | {"../x": b""}, directory, sent_files)
        remote_runs.write_run_files(files, directory, sent_files)
        assert remote_runs.read_run_files(remote_path) == files
        assert read_networks(tmp_path)["remote"] == read_networks(tmp_path)["local"]
        with pytest.raises(ValueError, match="changed while"):
            remote_runs.write_run_files(files, directory, sent_files)


@pytest.mark.all_validation_points
def test_report_groups_seeds_and_draws_mean(sweep_directory):
    runs = sorted(sweep_directory.glob("lambda*"))
    groups = load_groups(runs, None)
    assert [(len(group.runs), group.label[-10:]) for group in groups] == [
        (2, "(lambda=0)"),
        (2, "(lambda=1)"),
    ]
    games, mistakes = agents.curves(*runs).axes[0].lines[1].get_data()
    mistakes_by_run = [[row["mistakes"] for row in agents.Run(run).metrics] for run in runs[2:]]
    assert games.tolist() == list(range(0, 201, 8))
    assert mistakes == pytest.approx(np.mean(mistakes_by_run, axis=0))
    assert agents.curves(sweep_directory, x="minutes")._repr_png_().startswith(b"\x89PNG")


@pytest.mark.all_validation_points
def test_tensorboard_has_no_duplicates_after_resume(tmp_path):
    run = agents.Run(tmp_path).train(tensorboard=True, **TINY_SETTINGS)
    (first,) = (tmp_path / "tensorboard").iterdir()
    first.rename(first.with_name("events.out.tfevents.0"))  # Names have 1 s resolution.
    run.train(games=400, tensorboard=True)
    events = EventAccumulator(str(tmp_path / "tensorboard")).Reload().Scalars("mistakes")
    assert [event.step for event in events] == [row["games"] for row in run.metrics]
    assert [event.value for event in events] == pytest.approx(
        [row["mistakes"] for row in run.metrics]
    )
