"""Stored games are reused only if each agent is verifiably unchanged."""

import functools
import json
import os
import shlex
import shutil
import sys

import numpy as np
import pytest

import agents
from agents.arena.game_log import read_games
from agents.players import levels
from agents.search import alphabeta, network_agent, search_agent
from agents.utils.object_digest import compute_object_digest
from tests.conftest import STORED

MOVE_SOURCE = (
    "    return max((c for c in range(7) if not obs.board[c]), key=lambda c: weights[c])\n"
)
BOT_SOURCES = {
    "literal": "import numpy\nweights = numpy.load('w1.npy')\ndef act(obs):\n" + MOVE_SOURCE,
    "computed": "import numpy\ndef act(obs):\n    weights = numpy.load(f'w{1}.npy')\n"
    + MOVE_SOURCE,
    "native": "import os\nweights = os.read(os.open('w1.npy', 0), 999)[-7:]\ndef act(obs):\n"
    + MOVE_SOURCE,
}
LOGGING_SOURCE = "LOG = 'log.txt'\nwith open(LOG, 'a') as file: file.write('loaded')\n"
MODEL = {"column": 0}


@pytest.fixture
def play_tournament(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def play_tournament(agent, games=2, **options):
        return agents.tournament(
            {"bot": agent, "other": "random"}, games, out="tournament", workers=1, **options
        )

    return play_tournament


@pytest.mark.parametrize("style", [*BOT_SOURCES, "command"])
def test_resume_detects_changed_data_file_but_ignores_log(play_tournament, tmp_path, style):
    (tmp_path / "bot.py").write_text(
        LOGGING_SOURCE + BOT_SOURCES.get(style, BOT_SOURCES["literal"])
    )
    spec = f"cmd:{shlex.quote(sys.executable)} bot.py" if style == "command" else "bot.py"
    np.save("w1.npy", np.arange(7))
    assert [play_tournament(spec)["loaded"] for _ in range(3)] == [0, 2, 2]
    np.save("w1.npy", -np.arange(7))
    with pytest.raises(ValueError, match=r"bot has changed, in w1\.npy"):
        play_tournament(spec)


def get_preferred_column():
    return MODEL["column"]


def use_global_model(board, rng):
    return min(board.legal_moves, key=lambda column: abs(column - get_preferred_column()))


def test_resume_detects_changed_global(play_tournament, monkeypatch):
    assert [play_tournament(use_global_model)["loaded"] for _ in range(2)] == [0, 2]
    monkeypatch.setitem(MODEL, "column", 3)
    with pytest.raises(ValueError, match="bot has changed"):
        play_tournament(use_global_model)


def test_unhashable_agent_plays_but_cannot_resume(play_tournament):
    unpicklable = (column for column in range(7))

    def agent(board, rng):
        return board.legal_moves[0] if unpicklable else 0

    assert play_tournament(agent)["played"] == 2
    with pytest.raises(ValueError, match="bot may have changed"):
        play_tournament(agent)


def create_objects(value, path):
    class Model:
        constant = value

        @property
        def scale(self):
            return 2

    @functools.cache
    def cached():
        return value

    path.write_text(str(value))
    yield from (Model(), cached, functools.partial(max, value), {"a", value}, np.full(3, value))
    yield lambda: path.read_text()


def test_object_digest_depends_only_on_state(tmp_path):
    first, same, other = (
        list(map(compute_object_digest, create_objects(value, tmp_path / "w")))
        for value in (1, 1, 2)
    )
    assert first == same
    assert None not in first
    assert not set(first) & set(other)


@pytest.mark.parametrize(
    ("spec", "module", "name", "value"),
    [
        ("champion,nodes=200", search_agent, "_create_verdict", lambda *_: agents.Verdict(0.5)),
        ("champion,level=1", levels, "DISTANCE_PENALTY", 3.0),
        ("alphabeta,ms=1", alphabeta, "_sample_best_column", lambda points, rng: min(points)),
    ],
)
def test_resume_detects_changed_search(play_tournament, monkeypatch, spec, module, name, value):
    assert [play_tournament(spec)["loaded"] for _ in range(2)] == [0, 2]
    monkeypatch.setattr(module, name, value)
    with pytest.raises(ValueError, match="dropfour's search plays other moves"):
        play_tournament(spec)


def downgrade_to_format_2(path):
    identity = json.loads(path.read_text()) | {"tournament_format": 2}
    for agent in identity["agents"]:
        del agent["behaviour"]
        agent["files"] = {}
    path.write_text(json.dumps(identity))


def test_resume_format_2_requires_same_network_moves(play_tournament, tmp_path, monkeypatch):
    play_tournament("champion,nodes=20")
    downgrade_to_format_2(tmp_path / "tournament/tournament.json")
    with monkeypatch.context() as patch:
        patch.setattr(
            network_agent.NetworkAgent, "__call__", lambda _, board, rng: board.legal_moves[0]
        )
        with pytest.raises(ValueError, match="search plays other moves"):
            play_tournament("champion,nodes=20", 4)
    assert play_tournament("champion,nodes=20", 4)["loaded"] == 2


def test_resume_format_2_requires_older_data_files(play_tournament, tmp_path):
    (tmp_path / "bot.py").write_text(BOT_SOURCES["literal"])
    np.save("w1.npy", np.arange(7))
    play_tournament("bot.py")
    identity = tmp_path / "tournament/tournament.json"
    downgrade_to_format_2(identity)
    os.utime("w1.npy", (0, identity.stat().st_mtime + 1))
    with pytest.raises(ValueError, match=r"has changed, in w1\.npy"):
        play_tournament("bot.py")
    os.utime("w1.npy", (0, 0))
    assert play_tournament("bot.py")["loaded"] == 2


def leftmost(board, rng):
    return board.legal_moves[0]


def test_resume_format_2_callable_without_globals(tmp_path):
    directory = shutil.copytree(STORED / "tournament_format_2_callable", tmp_path / "tournament")
    standings = agents.tournament([leftmost, "champion,nodes=20"], 4, out=directory, workers=1)
    assert (standings["loaded"], standings["played"]) == (2, 2)


def test_unfinished_tournament_accepts_smaller_game_count(play_tournament, tmp_path):
    def interrupt(results):
        if results.game_count > 20:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        play_tournament("random", 200_000, on_progress=interrupt)
    stored = list(read_games(tmp_path / "tournament"))
    standings = play_tournament("random", 10)
    assert (standings["games"], standings["played"], standings["finished"]) == (10, 0, True)
    assert list(read_games(tmp_path / "tournament")) == stored
    standings = play_tournament("random", 100)
    assert (standings["loaded"], standings["games"]) == (len(stored), 100)
