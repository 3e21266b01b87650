"""Check the figures of docs/how-it-learns.md against the code that they describe."""

import re
import runpy
import shlex
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

import agents
import nnet
from agents.algorithm.targets import STEP, compute_lambda_returns
from envs import Board, Game

ROOT = Path(__file__).parent.parent
PAGE = ROOT / "docs" / "how-it-learns.md"
TEXT = PAGE.read_text("utf-8")
GAME = Game(columns=4, rows=4, connect=3)
ROUNDING_TOLERANCE = 0.00051  # The page rounds to three decimals.
(TRAIN_COMMAND,) = re.findall(r"^dropfour (train .*)", TEXT, re.M)
LAMBDA = float(re.search(r"--lambda (\S+)", TRAIN_COMMAND)[1])
RECORDING_RULE = """
import numpy as np

def targets(steps):
    np.save("steps.npy", steps)
    return steps.best
"""


class TableRow(NamedTuple):
    board: Board
    player: str
    value: float
    column_values: list[float]
    column: int
    best: float
    played: float


def parse_game_table():
    rows = []
    for line in re.findall(r"^\| \d \| (.*) \|$", TEXT, re.M):
        position, player, *cells = line.split(" | ")
        value, *column_values, move, best, played = map(float, cells)
        board = Board(position.strip("`").replace("start", ""), game=GAME)
        rows.append(TableRow(board, player, value, column_values, int(move) - 1, best, played))
    assert len(rows) == 5
    return rows


def parse_equation(name):
    """The signed numbers on the right of the page's worked equation for `name`."""
    (right_side,) = re.findall(rf"^    {re.escape(name)} = (.*)", TEXT, re.M)
    numbers = re.findall(r"(?<![\[\d.])(?:- ?)?\d+(?:\.\d+)?", right_side)
    return [float(number.replace(" ", "")) for number in numbers]


def approx(expected):
    return pytest.approx(expected, abs=ROUNDING_TOLERANCE)


def encode_board(board):
    return agents.encode([board], encoding="stones")


@pytest.fixture
def network(tmp_path, monkeypatch):
    """The network of the page's first code block, which also saves it as tiny.net."""
    monkeypatch.chdir(tmp_path)
    exec(re.search(r"```python\n(.*?)```", TEXT, re.DOTALL)[1], namespace := {})
    return namespace["network"]


@pytest.fixture
def steps(network, cli):
    """The steps that self-play records under the page's train command."""
    Path("record_steps.py").write_text(RECORDING_RULE, "utf-8")
    cli.run(*shlex.split(TRAIN_COMMAND), "--targets", "record_steps.py")
    return np.load("steps.npy").astype(STEP)


def test_table_values_match_network_and_agent(network):
    agent = agents.load_agent("tiny.net,nodes=1")
    for row in parse_game_table():
        verdicts = agent.analyse(row.board).columns
        assert row.player == "XO"[row.board.player]
        assert row.value == approx(network.predict(encode_board(row.board)).item())
        assert row.column_values == approx([verdicts[column].value for column in range(4)])
        assert (row.best, row.played) == (max(row.column_values), row.column_values[row.column])


def test_table_game_matches_self_play(steps):
    rows = parse_game_table()
    boards = [row.board for row in rows]
    successors = [row.board.play(row.column) for row in rows]
    assert steps[["own", "occupied"]].tolist() == [(board.own, board.occupied) for board in boards]
    assert [row.best for row in rows] == approx(steps["best"].tolist())
    assert [row.played for row in rows] == approx(steps["played"].tolist())
    assert steps["side"].tolist() == [-1] * len(rows)
    assert [board.moves for board in successors[:-1]] == [board.moves for board in boards[1:]]
    assert successors[-1].is_over
    assert f"The game is `{successors[-1].moves}`" in TEXT


def test_targets_and_weight_update_match_training(network, steps):
    targets = np.empty(len(steps))
    compute_lambda_returns(steps, LAMBDA, agents.Run("runs/one").settings.trace_tolerance, targets)
    assert parse_equation("G[4]") == approx([targets[4]])
    for t, step in enumerate(steps[:-1]):
        operands = [step["best"], LAMBDA, step["side"] * targets[t + 1], -step["played"]]
        assert parse_equation(f"G[{t}]") == approx([*operands, targets[t]])

    inputs = encode_board(parse_game_table()[3].board)
    value, target = network.predict(inputs).item(), targets[3]
    contributions = (network.get_weights(0) * inputs)[inputs != 0].tolist()
    assert parse_equation("V") == approx([*contributions, sum(contributions), value])
    assert parse_equation("error") == approx([target, -value, target - value])

    cell_index = 14  # The bottom row of column 3.
    old_weight, learning_rate, error, cell_input, new_weight = parse_equation("weight")
    assert (old_weight, cell_input) == (
        network.get_weights(0)[0, cell_index],
        inputs[0, cell_index],
    )
    assert error == approx(target - value)
    nnet.Trainer(network, learning_rate, loss="cross-entropy").step(inputs, [target])
    assert new_weight == approx(network.get_weights(0)[0, cell_index])
    assert f"from {value:.3f} to {network.predict(inputs).item():.3f}" in TEXT


def test_figure_is_up_to_date():
    draw_figure = runpy.run_path(str(ROOT / "scripts/draw_learning_example.py"))["draw_figure"]
    assert PAGE.with_suffix(".svg").read_text("utf-8") == draw_figure(TEXT)
