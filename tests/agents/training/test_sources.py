"""The sources of samples, the textbook rules and the schedules."""

import contextlib
import json
import math
import random

import numpy as np
import pytest

import agents
import nnet
from agents.algorithm import selfplay
from agents.evaluation.solved import SUITE_DIRECTORY
from agents.experiments import remote_runs
from agents.training.data_files import DataFiles
from agents.training.relevance import resolve_relevant_settings
from agents.utils.workers import create_serial_workers
from agents.value.checkpoint import list_outside_sources
from envs import Board
from envs.game import STANDARD
from envs.observations import observe_positions
from tests.agents.search.test_model_agent import evaluate_linear, network  # noqa: F401
from tests.conftest import STORED

SMALL_RUN = {"seed": 1, "hidden": [8], "round_games": 100, "batch_size": 64}
SOLVED_FILE = str(SUITE_DIRECTORY / "end-easy.txt")


def record_episodes(agent, games=30, **settings):
    """Whole games, with the values that the built-in rules see."""

    def record_steps(steps):
        episodes.append(steps.copy())
        return steps.best

    episodes = []
    agents.generate_samples(agent, games, targets=record_steps, decided_value=1, **settings)
    return episodes


def create_board(observation):
    marks = (2, 1) if observation.sum() % 2 else (1, 2)
    return Board.from_grid(observation.astype(int) @ marks)


@pytest.mark.parametrize("settings", [{}, {"views": 2, "discount": 0.9}, {"targets": "td"}])
def test_a_model_gives_the_samples_of_the_same_network(network, settings):  # noqa: F811
    expected = agents.generate_samples(agents.NetworkAgent(network, 1), 60, 5, **settings)
    samples = agents.generate_samples(agents.ModelAgent(evaluate_linear, 1), 60, 5, **settings)
    assert samples.observations.shape == (len(samples.targets), 6, 7, 2)
    assert samples.observations.tobytes() == expected.observations.tobytes()
    assert samples.targets.tolist() == expected.targets.tolist()


def test_samples_are_those_that_train_stores(tmp_path):
    run = agents.Run(tmp_path).train(games=1, init="champion", seed=4)
    with np.load(run.folder / "state.npz") as state:
        expected = state["replay"]["target"].tolist()
    assert agents.generate_samples("champion", 1, seed=4).targets.tolist() == expected


def test_perfect_values_give_true_outcomes_for_the_side_to_move():
    samples = agents.generate_samples("perfect", 6, opening_moves=30, lambda_=0)
    solver = agents.Solver()
    outcomes = [solver.outcome(create_board(each)) for each in samples.observations]
    assert samples.targets.tolist() == outcomes
    assert len(set(outcomes)) > 1


def test_search_gives_the_values_of_its_analysis():
    agent = agents.load_agent("champion,nodes=20")
    samples = agents.generate_samples(agent, 5, lambda_=0, takebacks=0)
    for observation, target in zip(*samples, strict=True):
        verdicts = agent.analyse(create_board(observation)).columns.values()
        assert target == pytest.approx(max(verdict.value for verdict in verdicts), abs=1e-6)


@pytest.mark.parametrize("discount", [1, 0.9])
@pytest.mark.parametrize("lambda_", [0, 0.7, 1])
def test_td_is_the_weighted_sum_of_n_step_returns(lambda_, discount):
    """Sutton and Barto's equation 12.3. `played` is the one-step return."""
    expected = []
    for steps in record_episodes("champion", discount=discount):
        for start in range(len(steps)):
            factors = np.cumulative_prod(discount * steps.side[start:-1], include_initial=True)
            returns = factors * steps.played[start:]
            weights = (1 - lambda_) * lambda_ ** np.arange(len(returns), dtype=float)
            weights[-1] = lambda_ ** (len(returns) - 1)
            expected.append(weights @ returns)
    settings = {"targets": "td", "lambda_": lambda_, "discount": discount, "takebacks": 2}
    targets = agents.generate_samples("champion", 30, **settings).targets
    np.testing.assert_allclose(targets, expected, atol=1e-5)


def test_monte_carlo_gives_the_discounted_result():
    settings = {"tactics": False, "discount": 0.5, "temperature": 1}
    samples = agents.generate_samples("champion", 1, 2, targets="monte-carlo", **settings)
    last_board = create_board(samples.observations[-1])
    assert any(last_board.play(column).winner is not None for column in last_board.legal_moves)
    assert samples.targets[::-1].tolist() == [(-0.5) ** k for k in range(len(samples.targets))]


def test_discount_scales_estimates_but_not_results():
    plain, discounted = (
        record_episodes("champion", 1, temperature=0, discount=discount)[0] for discount in (1, 0.5)
    )
    assert discounted.best[0] == 0.5 * plain.best[0] != 0
    assert discounted.played[-1] in (-1, 0, 1)


@pytest.mark.all_validation_points
@pytest.mark.parametrize(
    ("schedule", "decay"),
    [
        ("constant", lambda x: 1),
        ("linear", lambda x: 1 - x),
        ("cosine", lambda x: math.cos(math.pi * x / 2) ** 2),
    ],
)
def test_schedules(tmp_path, monkeypatch, schedule, decay):
    def play_and_record(actor, settings, game_indices, rule):
        used_settings[game_indices.start] = settings
        return selfplay.play_games(actor, settings, game_indices, rule)

    used_settings = {}
    monkeypatch.setattr("agents.algorithm.sources.play_games", play_and_record)
    monkeypatch.setattr("agents.training.schedule.POINTS", 4)
    schedules = {"learning_rate_schedule": schedule, "exploration_schedule": schedule}
    run = agents.Run(tmp_path).train(games=40, workers=1, **SMALL_RUN, **schedules)
    for games, row in zip((0, 10, 20, 30), run.metrics[1:], strict=True):
        factor = decay(games / 40)
        assert row["learning_rate"] == pytest.approx(0.005 * factor, rel=1e-3)
        assert used_settings[games].temperature == pytest.approx(0.15 * factor)
        assert used_settings[games].random_moves == pytest.approx(0.03 * factor)


@pytest.mark.parametrize(
    ("settings", "labels"),
    [
        ({"search_nodes": 4}, []),
        ({"teacher": "champion"}, ["teacher champion"]),
        ({"teacher": agents.ModelAgent(evaluate_linear, 2)}, ["teacher object"]),
        ({"data": [SOLVED_FILE]}, ["data end-easy.txt"]),
    ],
)
def test_each_source_resumes_exactly_and_is_recorded(tmp_path, settings, labels):
    settings = SMALL_RUN | {"games": 300} | settings
    agents.train(tmp_path / "whole", settings, workers=1)
    for report in agents.train_rounds(tmp_path / "parts", settings, workers=2):
        if report.totals.games:
            break
    agents.train(tmp_path / "parts", settings, workers=2)
    whole, parts = (tmp_path / name / "latest.net" for name in ("whole", "parts"))
    assert whole.read_bytes() == parts.read_bytes()
    assert list_outside_sources(nnet.load(whole)) == labels


@pytest.mark.parametrize("teacher", ["champion", "champion,nodes=5", "alphabeta,depth=2"])
def test_teacher_moves_the_targets_towards_its_values(tmp_path, teacher):
    def train_and_read_samples(name, **settings):
        run = agents.Run(tmp_path / name).train(games=1, **SMALL_RUN, **settings)
        with np.load(run.folder / "state.npz") as state:
            return state["replay"]

    alone = train_and_read_samples("alone")
    taught = train_and_read_samples("taught", teacher=teacher, teacher_weight=0.6)
    boards = list(map(create_board, observe_positions(STANDARD, alone["own"], alone["occupied"])))
    agent = agents.load_agent(teacher)
    if teacher == "champion":
        signs = [1 - 2 * board.player for board in boards]
        values = signs * agent.network.predict(agents.encode(boards))[:, 0]
    elif "nodes" in teacher:
        values = agent.choose_all(alone["own"], alone["occupied"])["value"]
    else:
        values = np.array([agent.analyse(board).verdict.value for board in boards])
    assert len(boards) > 3
    np.testing.assert_allclose(taught["target"], 0.6 * values + 0.4 * alone["target"], atol=1e-5)


def test_a_run_from_a_taught_network_says_so(cli):
    cli("train", "taught", "--teacher", "champion,nodes=2", "--games", 10, "--hidden", 8)
    cli("train", "taught", "--teacher", "none", "--games", 20)
    assert agents.Run(cli.directory / "taught").settings.teacher is None
    cli("train", "next", "--init", "taught", "--games", 10)
    assert "It learned from teacher champion,nodes=2." in cli("inspect", "next")
    assert json.loads(cli("inspect", "champion", "--json"))["learned_from"] == []


def test_data_labels_are_true_outcomes_and_the_split_is_disjoint(tmp_path):
    """Perfect play keeps the outcome, so its games' results are true outcomes too."""
    solver = agents.Solver()
    lines = (SUITE_DIRECTORY / "end-easy.txt").read_text().splitlines()
    boards = [Board(line.split()[0]) for line in lines if line[0].isdigit()][:60]
    records = [agents.play_game(solver, solver, board, random.Random(0)) for board in boards]
    games = [
        {"moves": each.moves, "result": each.result, "opening": each.opening} for each in records
    ]
    forfeit = {"moves": "4455", "result": "0-1", "reason": "forfeit: time"}
    (tmp_path / "games.jsonl").write_text("".join(f"{json.dumps(g)}\n" for g in [*games, forfeit]))
    (tmp_path / "plain.txt").write_text("\n".join(board.moves for board in boards))
    for path in tmp_path / "games.jsonl", tmp_path / "plain.txt", SOLVED_FILE:
        data = DataFiles.read([str(path)], STANDARD)
        for tactics in False, True:
            parts = data.split(0.3, tactics)
            planes = [observe_positions(STANDARD, p["own"], p["occupied"]) for p in parts]
            for observations, samples in zip(planes, parts, strict=True):
                outcomes = [solver.outcome(create_board(each)) for each in observations[:40]]
                assert samples["target"][:40].tolist() == outcomes != []
            training = {view.tobytes() for each in planes[0] for view in (each, each[:, ::-1])}
            assert training.isdisjoint(each.tobytes() for each in planes[1])


@pytest.mark.parametrize("encoding", ["features", "stones"])
def test_data_is_learned_with_either_output_convention(tmp_path, encoding):
    """With nothing but the training samples changed, a wrong sign would give an error above 1."""
    settings = SMALL_RUN | {"games": 3000, "hidden": [32], "encoding": encoding}
    agents.train(tmp_path, settings | {"data": SOLVED_FILE})
    first, *_, last = agents.Run(tmp_path).metrics
    assert last["held_out_positions"] > 50
    assert last["held_out_error"] < 0.9 * first["held_out_error"]


def test_changed_data_must_be_named_again(cli):
    path = cli.directory / "Solved, a-b.txt"
    lines = (SUITE_DIRECTORY / "end-easy.txt").read_text().splitlines(keepends=True)
    path.write_text("".join(lines[:100]))
    assert "held out" in cli("train", "run", "--data", path.name, "--games", 10, "--hidden", 8)
    cli("train", "run", "--games", 20)
    path.write_text("".join(lines[:200]))
    _, errors = cli.run("train", "run", "--games", 30, status=2)
    assert "the data of run has changed: to use it, name it with --data" in errors[-1]
    cli("train", "run", "--games", 30, "--data", path.name)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--teacher", "random"], "random only chooses moves: it has no values to learn from"),
        (["--teacher", "champion,ms=5"], "is not repeatable"),
        (["--teacher", "champion", "--board", "5x4"], "champion plays only 7x6"),
        (["--teacher", "champion", "--data", "a.txt"], "it cannot go with teacher"),
        (["--targets", "montecarlo"], "did you mean 'monte-carlo'?"),
        (["--exploration-schedule", "step"], "unknown schedule 'step'"),
        (["--discount", 2], "discount must be"),
    ],
)
def test_invalid_settings_create_nothing(cli, options, message):
    _, errors = cli.run("train", "run", "--games", 10, *options, status=2)
    assert message in errors[-1]
    assert not (cli.directory / "run").exists()


def test_mistakes_file_holds_exactly_the_mistakes(cli):
    evaluate = "evaluate", "champion,nodes=1", "--json"
    result = json.loads(cli(*evaluate, "--mistakes-out", "mistakes.txt"))
    again = json.loads(cli(*evaluate, "mistakes.txt"))
    assert again["positions"] == again["mistakes"] == result["mistakes"] > 0
    assert cli("analyze", "random", "mistakes.txt", "--json").count("\n") == result["mistakes"]
    (cli.directory / "mistakes.txt").write_text("my notes")
    _, errors = cli.run(*evaluate, "--mistakes-out", "mistakes.txt", status=1)
    assert "--force" in errors[0]
    assert (cli.directory / "mistakes.txt").read_text() == "my notes"


def test_sweep_sends_teacher_and_data_to_workers(cli, monkeypatch):
    """The worker is a thread, whose working directory has neither file."""

    def train_elsewhere(*arguments):
        with contextlib.chdir(cli.directory / "elsewhere"):
            return train_copy(*arguments)

    (cli.directory / "elsewhere").mkdir()
    (cli.directory / "teacher.net").write_bytes((STORED / "run_format_1/latest.net").read_bytes())
    lines = (SUITE_DIRECTORY / "end-easy.txt").read_text().splitlines(keepends=True)
    (cli.directory / "my-data.txt").write_text("".join(lines[:100]))
    train_copy = remote_runs.train_copy
    monkeypatch.setattr(remote_runs, "train_copy", train_elsewhere)
    serial_cluster = contextlib.nullcontext(create_serial_workers())
    monkeypatch.setattr("agents.experiments.jobs.connect_cluster", lambda _: serial_cluster)
    arms = ["--arm", "taught:teacher=teacher.net,nodes=2", "--arm", "fitted:data=my-data.txt"]
    options = [*arms, "--games", 20, "--hidden", 8]
    cli("sweep", "local", *options)
    cli("sweep", "remote", *options, "--scheduler", "mock")
    local, remote = (
        [path.read_bytes() for path in sorted(cli.directory.glob(f"{name}/*/latest.net"))]
        for name in ("local", "remote")
    )
    assert local == remote
    assert len(set(local)) == 2
    (cli.directory / "my-data.txt").write_text("".join(lines[:200]))
    _, errors = cli.run("sweep", "local", *options, "--seeds", 2, status=1)
    assert "data = my-data.txt has changed" in errors[-1]


@pytest.mark.parametrize(
    ("base", "change"),
    [
        ({"targets": "td"}, {"takebacks": 2, "decided_value": 0.1, "trace_tolerance": 0}),
        ({"targets": "monte-carlo"}, {"lambda": 0}),
        ({"search_nodes": 2}, {"views": 2}),
        ({"data": [SOLVED_FILE]}, {"temperature": 1, "targets": "td", "discount": 0.5}),
    ],
)
def test_settings_without_effect_have_none(tmp_path, base, change):
    base = SMALL_RUN | {"games": 20} | base
    assert resolve_relevant_settings(base) == resolve_relevant_settings(base | change)
    agents.train(tmp_path / "a", base)
    agents.train(tmp_path / "b", base | change)
    assert (tmp_path / "a/latest.net").read_bytes() == (tmp_path / "b/latest.net").read_bytes()


@pytest.mark.usefixtures("skip_figure_rendering")
def test_sweep_labels_a_run_without_a_teacher(tmp_path):
    rows = agents.sweep(tmp_path, {"teacher": "none,champion"}, games=2, hidden=[4], workers=1)
    assert [row["teacher"] for row in rows] == ["none", "champion"]
