"""Real signals to real processes, and a full disk."""

import json
import os
import signal
import time

import psutil
import pytest

import nnet
from agents.algorithm.learner import Learner
from agents.arena.records import TournamentRecords
from agents.training.state import load_state
from tests.conftest import TOURNAMENT

resource = pytest.importorskip("resource", reason="these faults are staged with POSIX calls")
pty = pytest.importorskip("pty")

pytestmark = pytest.mark.all_validation_points  # Runs are compared with those of subprocesses.

TRAIN = ["--games", 10_000, "--round-games", 150, "--seed", 1, "--hidden", 16]


def read_json_lines(path):
    text = path.read_text() if path.exists() else ""
    return [json.loads(line) for line in text.splitlines(keepends=True) if line.endswith("\n")]


def list_results(directory):
    return [
        (g["first"], g["second"], g["moves"], g["result"])
        for g in read_json_lines(directory / "games.jsonl")
    ]


def resume_with_signal(process, signal_number):
    """Returns the exit status of the suspended `process`."""
    process.send_signal(signal_number)
    process.send_signal(signal.SIGCONT)
    return process.wait()


def test_run_resumes_after_signals_and_full_disk(cli):
    cli("train", "uninterrupted", *TRAIN)
    run = cli.directory / "interrupted"
    for number, status in (signal.SIGINT, 130), (signal.SIGKILL, -9), (signal.SIGTERM, 130):
        # The sixth round follows a validation, and progress that has not been saved.
        process = cli.start_suspended(Learner.run_round, 6, "train", run, *TRAIN)
        assert process.stdout.readline().startswith(("Training", "Continuing"))
        assert "in use by another" in cli.run("train", run, status=1)[1][0]
        assert resume_with_signal(process, number) == status
    assert load_state(run / "state.npz").counters.games > 0

    def limit_file_size():  # Checkpoints and metrics fit, and the state does not.
        resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000))

    _, (error,) = cli.run_process("train", run, status=1, preexec_fn=limit_file_size)
    assert "state.npz" in error
    with (run / "metrics.jsonl").open("a") as metrics:
        metrics.write('{"games": 9999, "seconds": 9}\n{"games": 6')
    for checkpoint in run.rglob("*.net"):
        nnet.load(checkpoint)
    cli("train", run, *TRAIN)
    games = [line["games"] for line in read_json_lines(run / "metrics.jsonl")]
    assert games == sorted(set(games) - {9999})
    assert (run / "latest.net").read_bytes() == (
        cli.directory / "uninterrupted/latest.net"
    ).read_bytes()


def has_exited(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:  # It was reaped between the two calls.
        return True


def test_tournament_resumes_after_signals(cli):
    tournament = *TOURNAMENT, "--games", 100, "--out"
    cli(*tournament, "uninterrupted")
    log = cli.directory / "interrupted/games.jsonl"
    for number, status in (signal.SIGINT, 130), (signal.SIGKILL, -9):
        game_count = len(read_json_lines(log))
        # Batches at most double in size, so the first six have at most 63 of the 300 games.
        append_games = TournamentRecords.append_games
        process = cli.start_suspended(append_games, 7, *tournament, "interrupted")
        assert len(read_json_lines(log)) > game_count
        workers = psutil.Process(process.pid).children(recursive=True)
        assert resume_with_signal(process, number) == status
        cli.wait_until(lambda workers=workers: all(map(has_exited, workers)))
    cli(*tournament, "interrupted", "--workers", 1)
    assert list_results(cli.directory / "interrupted") == list_results(
        cli.directory / "uninterrupted"
    )


@pytest.mark.parametrize("is_killed", [False, True])
def test_agent_processes_end_with_match(cli, is_killed):
    (cli.directory / "spawner.py").write_text(
        "import os, subprocess, time\n"
        "def act(obs, config):\n"
        "    child = subprocess.Popen(['sleep', '300'], start_new_session=True)\n"
        "    with open('pids', 'a') as file: print([os.getpid(), child.pid], file=file)\n"
        f"    time.sleep({300 * is_killed})\n"
        "    return obs.board.index(0)\n"
    )
    process = cli.start("tournament", "spawner.py", "random", "--games", 2)
    cli.wait_until(lambda: read_json_lines(cli.directory / "pids"))
    if is_killed:
        process.kill()
    process.wait()
    pids = {pid for line in read_json_lines(cli.directory / "pids") for pid in line}

    def have_all_exited():
        return all(has_exited(p) for p in psutil.process_iter() if p.pid in pids)

    cli.wait_until(have_all_exited, seconds=20 if is_killed else 0)


def wait_for_games(cli, directory):
    cli.wait_until(lambda: any(path.stat().st_size for path in directory.glob(".*.partial")))


def test_selfplay_keeps_games_after_train_and_sighup(cli):
    cli("train", "a", "--games", 10, "--hidden", 2)
    terminal, device = pty.openpty()
    arguments = "selfplay", "mcts,nodes=20", "--games", 10**5, "--out", "a/games.jsonl"
    process = cli.start(*arguments, stdout=device, stderr=device, start_new_session=True)
    wait_for_games(cli, cli.directory / "a")
    cli("train", "a", "--games", 20)
    os.close(device)
    os.close(terminal)  # Each write to the terminal now fails.
    for _ in range(2):
        os.killpg(process.pid, signal.SIGHUP)
    assert process.wait() == 130
    games = read_json_lines(cli.directory / "a/games.jsonl")
    assert [game["game"] for game in games] == list(range(1, len(games) + 1)) != []
    assert not list(cli.directory.glob("a/.*.partial"))


def test_time_budget_excludes_suspension(cli):
    arguments = "train", "a", "--minutes", 0.03, "--hidden", 4, "--workers", 1
    process = cli.start_suspended(Learner.run_round, 2, *arguments)
    time.sleep(2)  # Longer than the budget.
    process.send_signal(signal.SIGCONT)
    assert process.wait() == 0
    seconds = [line["seconds"] for line in read_json_lines(cli.directory / "a/metrics.jsonl")]
    assert len(seconds) > 15
    assert seconds[-1] >= 1.8


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_screen_exits_on_signal(cli, number):
    terminal, device = pty.openpty()
    cli("play", "--two-players", stdin="4\n")
    process = cli.start("history", stdin=device, stdout=device, stderr=device)
    os.close(device)
    with os.fdopen(terminal, "rb", buffering=0) as screen:
        output = b""
        while b"quit" not in output:
            output += screen.read(65_536)
        time.sleep(0.5)  # Until the event loop is idle.
        process.send_signal(number)
        assert process.wait(timeout=20) == 130


def test_agent_clock_excludes_suspension(cli):
    (cli.directory / "bot.py").write_text(
        "import os, signal, time\n"
        "def act(obs):\n"
        "    if obs.step == 4:\n"
        "        os.kill(os.getppid(), signal.SIGSTOP)\n"
        "        time.sleep(1.5)\n"
        "        os.kill(os.getppid(), signal.SIGCONT)\n"
        "    return obs.board.index(0)\n"
    )
    options = "--games", 2, "--workers", 1, "--move-time", 0.1, "--bank", 1, "--json"
    output, _ = cli.run_process("tournament", "bot.py", "random", *options)
    assert [agent["forfeits"] for agent in json.loads(output)["agents"]] == [0, 0]


def test_notebook_matplotlib_backend_is_ignored(cli):
    backend = {"MPLBACKEND": "module://matplotlib_inline.backend_inline"}
    cli.run_process(
        "tournament", "random", "random", "--games", 2, "--workers", 1, "--out", "cup", env=backend
    )
    assert (cli.directory / "cup/ratings.png").exists()
