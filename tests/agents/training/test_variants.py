"""Training with non-default boards, encodings and target rules."""

import random
import shutil
from pathlib import Path

import numpy as np
import pytest

import agents
import nnet
from agents import NetworkAgent, load_agent
from agents.algorithm.selfplay import play_games
from agents.evaluation.suites import load_suite
from agents.training.learners import create_self_play_settings
from agents.training.settings import Settings
from agents.utils.errors import UsageError
from agents.value.checkpoint import Checkpoint
from envs import Board, Game
from tests import naive
from tests.agents.training.test_runs import SMALL_RUN, train_to_completion

EXAMPLES = Path(__file__).parents[3] / "docs/examples"
SIX_BY_FIVE = Game(6, 5)


def read_weights(run):
    return (run / "latest.net").read_text().splitlines()[0]


def test_checkpoint_stores_game(tmp_path):
    last = train_to_completion(tmp_path / "a", {"games": 20_000, "seed": 0, "board": "6X5"})
    untrained = train_to_completion(tmp_path / "b", {"games": 1, "seed": 0, "board": "6x5"})
    assert last.metrics["mistakes"] < untrained.metrics["mistakes"] / 3
    network_file = Path(shutil.copy(tmp_path / "a/latest.net", tmp_path))
    assert (
        network_file.read_text().splitlines()[1]
        == "# dropfour board=6x5 connect=4 encoding=features"
    )
    for agent in (
        load_agent(network_file),
        NetworkAgent(nnet.load(network_file)),
        load_agent(f"{network_file},level=8"),
    ):
        assert agent(Board("3344", SIX_BY_FIVE), random.Random(0)) in (1, 4)
        with pytest.raises(ValueError, match="plays 6x5 connect 4, not 7x6"):
            agent(Board(), random.Random(0))
    assert (
        train_to_completion(tmp_path / "c", {"games": 1, "init": network_file}).settings.board
        == "6x5"
    )
    with pytest.raises(UsageError, match=r"board = .6x5. is fixed"):
        train_to_completion(tmp_path / "a", {"games": 30_000, "board": "7x6"})


def test_generated_suite_matches_reference():
    (suite,) = load_suite(SIX_BY_FIVE).values()
    assert len(suite) == 1000
    for position in sorted(suite, key=lambda position: -len(position.board.moves))[:15]:
        moves = position.board.moves
        legal = naive.list_legal_moves(moves, SIX_BY_FIVE)
        outcomes = {
            int(move) - 1: -np.sign(naive.compute_score(moves + move, SIX_BY_FIVE))
            for move in legal
        }
        best_outcome = max(outcomes.values())
        assert position.optimal_columns == {
            column for column in outcomes if outcomes[column] == best_outcome
        }


def test_training_without_tactics(tmp_path):
    overrides = {"games": 1, "encoding": "stones", "hidden": "none", "tactics": False}
    train_to_completion(tmp_path, overrides | {"learning_rate": 1e-9, "seed": 0})
    agent = load_agent(f"{tmp_path},nodes=1")
    assert (agent.network.inputs, len(agent.network.layers)) == (42, 1)
    assert {verdict.score for verdict in agent.analyse(Board("12121")).columns.values()} == {None}
    assert agent(Board("121212")) == 0
    assert load_agent(f"{tmp_path},nodes=200")(Board("12121")) == 0

    episodes = []

    def record_steps(steps):
        episodes.append(steps)
        return steps.best

    settings = create_self_play_settings(Settings(seed=0))
    checkpoint = Checkpoint.load(tmp_path / "latest.net")
    play_games(checkpoint, settings, range(50), record_steps)
    for steps in episodes:
        assert set(np.diff(np.bitwise_count(steps.occupied))) <= {1}
        assert set(steps.side) == {-1}


def test_stones_encoding_learns(tmp_path):
    overrides = {"seed": 0, "encoding": "stones"}
    untrained = train_to_completion(tmp_path / "untrained", overrides | {"games": 1})
    trained = train_to_completion(tmp_path / "trained", overrides | {"games": 40_000})
    assert trained.metrics["mistakes"] < 0.7 * untrained.metrics["mistakes"]


def test_user_encoding_runs_only_when_named(tmp_path):
    run = tmp_path / "run"
    file = tmp_path / "My, code.py"
    marker_file = tmp_path / "executed"
    file.write_text(
        (EXAMPLES / "threats.py").read_text() + f"open({str(marker_file)!r}, 'w').close()\n"
    )
    train_to_completion(run, SMALL_RUN | {"encoding": file})
    marker_file.unlink()
    file.write_text(file.read_text() + "# Another comment changes no input.\n")
    (tmp_path / "copy").mkdir()
    shutil.copy(run / "config.toml", tmp_path / "copy")
    for use_without_naming in (
        lambda: load_agent(run),
        lambda: train_to_completion(run, {"games": 4000}),
        lambda: train_to_completion(tmp_path / "copy", {}),
        lambda: train_to_completion(tmp_path / "new", {"init": run}),
    ):
        with pytest.raises(ValueError, match=r"My, code\.py"):
            use_without_naming()
    assert not marker_file.exists()

    assert train_to_completion(run, {"games": 4000, "encoding": file}).set_aside == ()
    agent = load_agent(f"{run},encoding={file},nodes=1")
    child = Board("453")
    values = agent.network.predict(agents.encode([child, child.mirrored()], str(file)))
    assert agent.analyse(Board("45")).columns[2].value == pytest.approx(-values.mean(), abs=1e-5)
    file.write_text(file.read_text().replace("own ^ occupied", "occupied"))
    with pytest.raises(ValueError, match="gives other inputs"):
        load_agent(f"{run},encoding={file}")


def test_user_encoding_input_layout(tmp_path):
    file = tmp_path / "e.py"
    file.write_text(
        "def other(own, occupied): return own ^ occupied\n"
        "def encode(game, own, occupied): return other(own, occupied), -1"
    )
    (inputs,) = agents.encode([Board("2")], str(file))
    assert inputs.tolist() == [0, 1] + [cell == 6 for cell in range(42)] + [1] * 42


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("def other(): pass", "defines no function called encode"),
        ("def encode(:", "SyntaxError"),
        ("\nimport no_such_module", "line 2: ModuleNotFoundError"),
        ("def encode(game, own, occupied): return own", "must return a tuple"),
        ("def encode(game, own, occupied): return (own / 2,)", "must return a tuple"),
        ("def encode(game, own, occupied):\n return (game.colour,)", "line 2: Numba .*colour"),
        ("def encode(game, own, occupied): return ((1, 2)[own],)", "IndexError"),
    ],
)
def test_invalid_encoding_creates_no_run(tmp_path, source, message):
    file = tmp_path / "e.py"
    file.write_text(source)
    with pytest.raises(ValueError, match=rf"e\.py.*{message}"):
        train_to_completion(tmp_path / "run", SMALL_RUN | {"encoding": file})
    assert not (tmp_path / "run").exists()


def test_user_target_rule_replaces_lambda_return(tmp_path):
    file = tmp_path / "td0.py"
    file.write_text("def targets(steps): return steps.best")
    overrides_by_run = {
        "lambda_0": {"lambda": 0, "takebacks": 0},
        "file": {"targets": file},
        "function": {"targets": lambda steps: list(steps["best"])},
        "default": {"takebacks": 0},
    }
    for name, overrides in overrides_by_run.items():
        train_to_completion(tmp_path / name, SMALL_RUN | overrides)
    expected = read_weights(tmp_path / "lambda_0")
    assert read_weights(tmp_path / "file") == expected
    assert read_weights(tmp_path / "function") == expected
    assert read_weights(tmp_path / "default") != expected
    with pytest.raises(UsageError, match="name it again with --targets"):
        train_to_completion(tmp_path / "file", {"games": 4000})


@pytest.mark.parametrize(
    "rule", [lambda steps: [0], lambda steps: steps.best * np.nan, lambda steps: steps.best + 3]
)
def test_invalid_targets_are_rejected(tmp_path, rule):
    with pytest.raises(ValueError, match="the target rule returned"):
        train_to_completion(tmp_path, SMALL_RUN | {"targets": rule})


@pytest.mark.parametrize(
    ("comment", "message"),
    [
        ("board=8x7 connect=4 encoding=stones", "42 inputs, and stones has 56"),
        ("board=7x6 encoding=stones gravity=off", "does not understand"),
        ("board=12x6 encoding=stones", "columns must be"),
    ],
)
def test_invalid_checkpoint_comment_is_rejected(comment, message):
    network = nnet.Network(42, [nnet.Layer(1, "tanh")])
    network.comment = f"dropfour {comment}"
    with pytest.raises(ValueError, match=message):
        NetworkAgent(network)
