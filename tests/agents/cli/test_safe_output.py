"""What commands write and print harms neither files nor the terminal."""

import json
import os
import signal
import subprocess
import sysconfig
import threading

import pytest

from agents.arena.schedule import Schedule
from agents.arena.tournament import run_tournament
from agents.players.specs import read_specs

TINY = ["--games", 20, "--hidden", 2]


def test_export_refuses_foreign_file(cli):
    (user_file := cli.directory / "mine.py").write_text("def act(obs): return 3")
    cli("train", "a", *TINY)
    export = "export", "a", "--kaggle", user_file
    assert "--force" in cli.run(*export, status=1)[1][0]
    assert user_file.read_text() == "def act(obs): return 3"
    cli(*export, "--force")
    cli(*export)
    assert "ARCHIVE" in user_file.read_text()


def test_figure_format_follows_suffix_and_foreign_file_is_refused(cli):
    cli("train", "a", *TINY)
    state = (cli.directory / "a/state.npz").read_bytes()
    assert ".png, .svg or .pdf" in cli.run("report", "a", "--out", "a/state.npz", status=2)[1][0]
    assert (cli.directory / "a/state.npz").read_bytes() == state
    for name, start in ("c.svg", b"<?xml"), ("c.PDF", b"%PDF"), ("c.png", b"\x89PNG"):
        (path := cli.directory / name).write_bytes(start + b" of mine")
        assert "--force" in cli.run("report", "a", "--out", name, status=1)[1][0]
        assert path.read_bytes() == start + b" of mine"
        cli("report", "a", "--out", name, "--force")
        cli("report", "a", "--out", name)
        assert path.read_bytes().startswith(start)
        assert path.stat().st_size > 1000


@pytest.mark.parametrize("name", ["net.py", "~root", "a\u00a0b", "-x", "cmd:x", "it's\x1b[2J\n"])
def test_suggested_command_quotes_any_directory_name(cli, name):
    out = cli("train", *TINY, "--", name)
    assert "\x1b" not in out
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    game = subprocess.run(
        ["bash", "-c", out.partition("Next: ")[2]],
        input=b"4\n",
        cwd=cli.directory,
        env=os.environ | {"PATH": path},
        capture_output=True,
    )
    assert b"(O) plays" in game.stdout, game.stderr
    assert b"\x1b" not in game.stdout


def test_external_text_is_escaped(cli):
    title = "\x1b]0;x\x07\x9b"
    (cli.directory / "a.py").write_text(f"def act(obs): raise OSError({title!r})")
    table = cli("tournament", "a.py", "random", "--games", 2, "--out", "cup")
    _, (error,) = cli.run("inspect", title, status=1)
    for output in table, cli("replay", "cup"), error:
        assert r"\x1b]0;x\x07\x9b" in output
        assert not set(title) - set("]0;x") & set(output)


@pytest.mark.parametrize("delay", [0, 0.1, 0.3, 0.6, 1.0, 1.4])
def test_early_sigint_prints_no_traceback(cli, delay):
    match, trace = (
        ("tournament", "mcts", "mcts", "--games", 10**5),
        {"PYTHONPROFILEIMPORTTIME": "1"},
    )
    process = cli.start(*match, env=trace, start_new_session=True)
    while "click" not in process.stderr.readline():  # Python's own start precedes our handler.
        pass
    threading.Timer(delay, os.killpg, (process.pid, signal.SIGINT)).start()
    err = [line for line in process.stderr if not line.startswith("import time")]
    assert (process.wait(), "Traceback" in "".join(err)) == (130, False), err


def test_solve_reads_moves_with_their_scores(cli):
    out = cli("solve", "-", "--json", stdin="3556 3\n7 2\n")
    assert [json.loads(line)["moves"] for line in out.splitlines()] == ["3556", "7"]


def test_resume_schedule_with_mirrored_openings(cli):
    (cli.directory / "o.txt").write_text("43\n45\n44\n")
    schedule = Schedule(read_specs(["random", "mcts"]), ["43", "45", "44"])
    list(run_tournament(schedule, output_directory=cli.directory / "old", workers=1))
    match = "tournament", "random", "mcts", "--openings", "o.txt", "--json", "--out"
    assert [json.loads(cli(*match, out))["games"] for out in ("old", "new")] == [6, 4]
