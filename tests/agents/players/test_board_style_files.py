"""Python files whose last callable takes `(board, rng)`."""

import random
import sys

import pytest

from agents import play_game
from agents.agent import ForfeitError, random_agent
from agents.players.specs import read_spec
from envs import Board, Game
from tests import naive

# The BOM, the shadowing module, `__file__` and the return type would each get a note about Kaggle.
RECORDING_SOURCE = """\ufeffimport colorsys
import numpy as np
PATH = __file__

class Recorder:
    def __call__(self, board: UndefinedType, rng):
        print(type(board).__name__, type(rng).__name__, board.game.size, board.moves)
        return np.int64(rng.choice(board.legal_moves))

agent = Recorder()
"""
# The decorator's result is the last callable, and it has Kaggle's parameters.
ADAPTED_SOURCE = """
import functools
PATH = __file__

def adapt(function):
    return functools.wraps(function)(lambda board, config: function(board.board, config.columns))

def play(board, rng):
    return board.index(0) + rng - 1

play = adapt(play)
"""


@pytest.fixture
def write_spec(tmp_path):
    def write(source, options=""):
        (tmp_path / "bot.py").write_text(source, "utf-8")
        return read_spec(f"{tmp_path / 'bot.py'}{options}")

    return write


@pytest.fixture
def build_agent(request):
    def build(spec):
        agent = spec.build()
        request.addfinalizer(agent.close)
        return agent

    return build


def test_agent_gets_board_and_seeded_rng_without_kaggle_notes(write_spec, build_agent, tmp_path):
    (tmp_path / "colorsys.py").touch()
    (tmp_path / "envs.py").write_text("raise ImportError('this is not dropfour')")
    spec = write_spec(RECORDING_SOURCE, f",name=bot,python={sys.executable}")
    agent = build_agent(spec)
    game = Game(6, 5)
    records = [
        play_game(agent, random_agent, Board("6152", game), random.Random(seed))
        for seed in (1, 2, 1)
    ]
    assert records[0].moves == records[2].moves
    assert records[0].moves[4::2][:3] != records[1].moves[4::2][:3]
    for record in records:
        winner = naive.find_winner(record.moves, game)
        assert record.result == {0: "1-0", 1: "0-1", None: "1/2-1/2"}[winner]
        assert record.reports[0].output.splitlines() == [
            f"Board Random 6x5 {record.moves[:ply]}" for ply in range(4, len(record.moves), 2)
        ]
        assert [*spec.notes, *record.reports[0].notes] == []


def test_kaggle_bot_with_similar_parameters_keeps_arguments_and_notes(write_spec, build_agent):
    agent = build_agent(write_spec(ADAPTED_SOURCE))
    assert agent(Board(), random.Random(0)) == 6
    assert agent.get_report().notes == ("it uses __file__, which Kaggle does not define",)
    assert write_spec("def act(board, config):\n    return __file__").notes


@pytest.mark.parametrize(
    ("source", "hint"),
    [
        ("def act(b, r):\n    return b.legal_moves[0]", "act(b, r) got Kaggle's arguments"),
        ("def act(board, _rng):\n    return board.mark", "act(board, _rng) got a Board"),
    ],
)
def test_crash_has_traceback_and_style_hint(write_spec, build_agent, source, hint):
    with pytest.raises(ForfeitError, match=r"AttributeError in bot\.py, line 2") as caught:
        build_agent(write_spec(source))(Board(), random.Random(0))
    assert hint in str(caught.value)
    assert 'bot.py", line 2, in act' in caught.value.details


def test_missing_dropfour_is_named_at_load(cli):
    (cli.directory / "bot.py").write_text(
        "import sys\nsys.modules['envs'] = None\ndef play(board, rng): return 0"
    )
    (error,) = cli.run("tournament", "bot.py", "random", status=1)[1]
    assert "bot.py cannot be loaded: a (board, rng) agent needs dropfour" in error
