import shutil
import threading
import time
from types import SimpleNamespace

import pytest

from agents import load_agent, train, train_rounds
from agents.evaluation.measurement import measure_mistakes
from agents.evaluation.suites import load_suite
from agents.players.specs import read_specs
from agents.training.defaults import create_run_settings
from agents.training.plan import create_plan
from agents.training.settings import Settings, read_settings_file
from agents.training.validation import ValidationSet
from agents.utils.errors import UsageError
from agents.utils.run_files import list_numbered_checkpoints, read_metrics
from agents.value.checkpoint import Checkpoint
from envs import rules
from envs.game import STANDARD, Game
from tests.conftest import STORED

SMALL_RUN = {"games": 3000, "seed": 1, "hidden": [16], "round_games": 256, "replay": 5000}


def train_to_completion(directory, overrides=SMALL_RUN, **options):
    *_, last = train(directory, overrides, **options)
    return last


def read_directory_contents(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


@pytest.mark.all_validation_points
def test_result_is_independent_of_workers_and_interruptions(tmp_path):
    train_to_completion(tmp_path / "a", workers=1)
    stop = threading.Event()
    for report in train_rounds(tmp_path / "b", SMALL_RUN, workers=3, stop=stop):
        if report.totals.games > 1000:
            stop.set()
    assert report.totals.games < 3000
    train_to_completion(tmp_path / "b", {}, workers=2)
    assert (tmp_path / "a/latest.net").read_bytes() == (tmp_path / "b/latest.net").read_bytes()

    def read_curve(run):
        return [(row["games"], row["value_error"]) for row in read_metrics(run)]

    def read_checkpoints(run):
        return {path.name: path.read_bytes() for path in list_numbered_checkpoints(run)}

    assert read_curve(tmp_path / "a") == read_curve(tmp_path / "b")
    assert read_checkpoints(tmp_path / "a") == read_checkpoints(tmp_path / "b")


@pytest.mark.parametrize("budget", [{"games": 30}, {"games": 1001}, {"minutes": 0.02}])
@pytest.mark.all_validation_points
def test_short_run_has_over_twenty_validations(tmp_path, monkeypatch, budget):
    # On a busy machine, a round could be descheduled across several points of wall time.
    cpu_clock = SimpleNamespace(perf_counter=time.process_time, process_time=time.process_time)
    monkeypatch.setattr("agents.utils.stopwatch.time", cpu_clock)
    train_to_completion(tmp_path, budget | {"hidden": [8]}, workers=1)
    games = [row["games"] for row in read_metrics(tmp_path)]
    assert games[0] == 0
    assert len(set(games)) == len(games) > 20


@pytest.mark.all_validation_points
def test_learning_rate_decays_linearly(tmp_path):
    """Each validation follows a single round, whose rate is computed at the round's start."""
    train_to_completion(tmp_path, {"games": 100, "hidden": [4], "learning_rate": 0.01})
    rates = [row["learning_rate"] for row in read_metrics(tmp_path)[1:]]
    assert rates == pytest.approx([0.01 * (1 - games / 100) for games in range(0, 100, 4)])


@pytest.mark.parametrize("game", [STANDARD, Game(5, 4)])
def test_validation_and_evaluation_suites_are_disjoint(game):
    def collect_keys(for_validation):
        groups = load_suite(game, for_validation).values()
        boards = (position.board for group in groups for position in group)
        return {rules.position_key(game, board.own, board.occupied) for board in boards}

    validation_keys = collect_keys(for_validation=True)
    evaluation_keys = collect_keys(for_validation=False)
    assert min(len(validation_keys), len(evaluation_keys)) > 500
    assert not validation_keys & evaluation_keys


def test_validation_matches_agent_measurement(tmp_path):
    metrics = train_to_completion(tmp_path).metrics
    agent = load_agent(f"{tmp_path},nodes=1")
    groups = load_suite(STANDARD, for_validation=True).values()
    positions = [position for group in groups for position in group]
    assert metrics["mistakes"] == pytest.approx(
        measure_mistakes(agent, positions).mistake_rate, abs=1e-5
    )
    assert metrics["value_error"] < read_metrics(tmp_path)[0]["value_error"]


@pytest.mark.all_validation_points
def test_checkpoint_pruning_and_ladder(tmp_path):
    train_to_completion(tmp_path, SMALL_RUN | {"checkpoints": 4})
    rows = read_metrics(tmp_path)
    assert [row["games"] for row in rows] == [*range(0, 3001, 120)]
    names = [entry.name for entry in read_specs([f"{tmp_path},ladder=true,name=r"])]
    assert (len(names), names[0], names[-1]) == (4, "r@0", "r@3000")
    best_mistake_rate = ValidationSet(STANDARD).compute_mistake_rate(
        Checkpoint.load(tmp_path / "best.net")
    )
    assert best_mistake_rate == pytest.approx(min(row["mistakes"] for row in rows), abs=1e-5)


def test_resume_with_changed_settings(tmp_path):
    train_to_completion(tmp_path)
    before = read_directory_contents(tmp_path)
    with pytest.raises(UsageError, match=r"hidden = \[16\] is fixed"):
        train_to_completion(tmp_path, {"games": 4000, "hidden": [8]})
    with pytest.raises(UsageError, match="increase --minutes or --games to change lambda"):
        train_to_completion(tmp_path, {"lambda": 0.1})
    assert train_to_completion(tmp_path, {"games": 10}).totals.games == 3000
    assert read_directory_contents(tmp_path) == before
    last = train_to_completion(tmp_path, {"games": 4000, "lambda": 0.1, "replay": 100})
    assert (last.totals.games, last.settings.lambda_) == (4000, 0.1)
    assert read_settings_file(tmp_path / "config.toml")["lambda"] == 0.1


def test_non_run_directory_is_rejected(tmp_path):
    (tmp_path / "config.toml").write_text("mine = true")
    with pytest.raises(ValueError, match="not a dropfour run"):
        train_to_completion(tmp_path)
    assert list(read_directory_contents(tmp_path).values()) == [b"mine = true"]


@pytest.mark.parametrize("source", ["a/latest.net", "a"])
def test_init_copies_layers_and_weights(tmp_path, source):
    train_to_completion(tmp_path / "a")
    overrides = {"games": 10, "init": tmp_path / source}
    reports = train_rounds(tmp_path / "b", overrides)
    assert next(reports).settings.hidden == (16,)
    assert (tmp_path / "b/latest.net").read_bytes() == (tmp_path / "a/latest.net").read_bytes()
    reports.close()
    with pytest.raises(UsageError, match="comes from"):
        train_to_completion(tmp_path / "c", overrides | {"hidden": [8]})
    assert not (tmp_path / "c").exists()


@pytest.mark.all_validation_points
def test_divergence_keeps_last_checkpoint(tmp_path):
    train_to_completion(tmp_path)
    expected = (tmp_path / "latest.net").read_bytes()
    with pytest.raises(FloatingPointError, match=r"diverged.*last good checkpoint"):
        train_to_completion(tmp_path, {"games": 9000, "learning_rate": 1e9})
    assert (tmp_path / "latest.net").read_bytes() == expected
    assert train_to_completion(tmp_path, {"learning_rate": 0.001}).totals.games == 9000


def test_resume_run_format_1(tmp_path):
    shutil.copytree(STORED / "run_format_1", tmp_path / "old")
    first, *_, last = train(tmp_path / "old", {"games": 40})
    assert (first.totals.games, last.totals.games, last.settings.hidden) == (20, 40, (2,))
    assert (last.set_aside, last.settings.takebacks) == ((), 0)


def test_parse_settings_file(tmp_path):
    path = tmp_path / "s.toml"
    path.write_bytes(b'\xef\xbb\xbfLearning-Rate = 1e-3\r\n\r\ngames = 1e6\r\nhidden = "64, 8"')
    assert read_settings_file(path) == {
        "learning_rate": 0.001,
        "games": 1_000_000,
        "hidden": (64, 8),
    }
    for text, message in [
        ("lamda = 1", "did you mean 'lambda'"),
        ("lambda = nan", "lambda must be a number from 0 to 1"),
        ("games = true", "whole number"),
        ("games = = 1", "not valid TOML"),
        ("run_format = 4", "newer dropfour"),
    ]:
        path.write_text(text)
        with pytest.raises(ValueError, match=message):
            read_settings_file(path)


def test_longer_budget_widens_network():
    short_width, long_width = (
        create_run_settings({"minutes": minutes}).hidden[0] for minutes in (1, 10)
    )
    assert short_width < long_width
    assert create_run_settings({"minutes": 10, "hidden": [9]}).hidden == (9,)


def test_init_from_champion(tmp_path):
    assert (
        train_to_completion(tmp_path, {"games": 2, "init": "champion"}).metrics["mistakes"] < 0.03
    )


@pytest.mark.parametrize("games", [5, 1000, 1500])
def test_all_pending_samples_are_learned(tmp_path, games):
    reports = train_rounds(tmp_path, {"games": games, "seed": 1, "reuse": 2})
    next(reports)
    untrained = (tmp_path / "latest.net").read_bytes()
    *_, last = reports
    assert last.totals.learned == 2 * last.totals.positions > 0
    assert (tmp_path / "latest.net").read_bytes() != untrained


@pytest.mark.parametrize("text", ["1,024", "1 024", "2,500", "256,1,024", "64,016", "1.000"])
def test_thousands_separator_in_list_is_rejected(text):
    with pytest.raises(UsageError, match="ambiguous"):
        Settings(hidden=text)


def test_thousands_separator_in_integer_is_rejected():
    with pytest.raises(UsageError, match="write 500000"):
        Settings(games="500.000")
    assert Settings(hidden="128,128", games="1.500e3").to_dict().items() >= {
        ("hidden", (128, 128)),
        ("games", 1500),
    }


def test_core_count_affects_only_time_budgets(tmp_path):
    def plan_settings(cores, **budget):
        return create_plan(tmp_path, budget | {"seed": 1}, cores).settings

    assert plan_settings(2, minutes=1).hidden < plan_settings(16, minutes=1).hidden
    assert "cores = 16" in plan_settings(16, minutes=1).to_toml()
    assert plan_settings(2, games=10**6) == plan_settings(16, games=10**6)
