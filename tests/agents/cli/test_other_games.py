"""Every command on another board."""

import json
import shlex
import subprocess
import sys

from envs import Board, Game
from tests import naive
from tests.conftest import COMMAND

SMALL = Game(6, 5)


def test_a_network_brings_its_game_to_every_command(cli):
    assert "6x5 connect 4" in cli("train", "a", "--board", "6x5", "--games", 2000)
    assert "It can play 6x5 connect 4" in cli("inspect", "a")
    assert len(json.loads(cli("analyze", "a", "33", "--json"))["columns"]) == 6
    assert json.loads(cli("evaluate", "a,nodes=1", "--json"))["positions"] == 1000
    game = cli("play", "a", "--watch", "mcts", "--level", 9, "--pace", 0, "--hints", "--seed", 1)
    assert "1 2 3 4 5 6\n" in game
    assert "Score: " in game

    (cli.directory / "bot.py").write_text(
        "def act(obs, config):\n"
        "    assert (config.columns, config.rows, config.inarow, len(obs.board)) == (6, 5, 4, 30)\n"
        "    return obs.board.index(0)"
    )
    engine = "cmd:" + shlex.join([*COMMAND, "engine", "random"])
    players = "a,nodes=9", "bot.py", engine, "alphabeta", "perfect"
    cli("tournament", *players, "--games", 2, "--out", "cup")
    for line in map(json.loads, (cli.directory / "cup/games.jsonl").read_text().splitlines()):
        winner = naive.find_winner(line["moves"], SMALL)
        assert line["result"] == {0: "1-0", 1: "0-1", None: "1/2-1/2"}[winner]
    assert "1 2 3 4 5 6\n" in cli("replay", "cup/games.jsonl", 1)

    cli("train", "b", "--games", 10)
    for arguments, cause in [
        (("tournament", "a", "b"), "b plays 7x6 connect 4, while a plays 6x5 connect 4"),
        (("tournament", "champion", "a"), "dropfour train runs/6x5 --board 6x5 --connect 4"),
        (("analyze", "a", "--connect", 5), "a plays 6x5 connect 4, not 6x5 connect 5"),
        (("play", "--board", "9x6"), "dropfour train runs/9x6 --board 9x6"),
        (("solve", "1", "--board", "9x7"), "rows must be from 4 to 6"),
        (("train", "c", "--board", "7"), "COLUMNSxROWS"),
    ]:
        (error,) = cli.run(*arguments, status=2)[1]
        assert cause in error


def test_a_wide_board_is_solved_and_shown_whole(cli):
    out = cli("solve", "5566", "--board", "9x4", "--connect", 3)
    assert "> 7  wins in 1" in out
    assert "  9  wins in 2" in out


def test_a_long_line_is_played_and_a_hard_opening_is_left_unjudged(cli):
    out = cli("play", "--two-players", "--board", "8x7", "--connect", 5, stdin="1\n8\n" * 4 + "1\n")
    assert "Player 1 (X) wins. Moves: 181818181" in out
    assert "too early to solve" in out


def test_an_export_holds_its_game_and_its_encoding(cli):
    (cli.directory / "e.py").write_text("def encode(game, own, occupied): return own, occupied")
    out = cli("train", "a", "--board", "6x5", "--encoding", "e.py", "--games", 500)
    assert out.endswith("Next: dropfour play a,encoding=e.py\n")
    cli("export", "a,encoding=e.py,nodes=20", "--kaggle", "submission.py")
    (cli.directory / "e.py").unlink()
    grid = Board("16161", SMALL).grid().ravel().tolist()
    code = f"import submission; print(submission.agent({{'board': {grid}}}, {{'columns': 6}}))"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=cli.directory) == b"0\n"
