"""Helpers for timing calls, running the CLI and printing result rows."""

import contextlib
import importlib
import os
import random
import subprocess
import sys
import time
import timeit
from typing import NamedTuple

import psutil

from agents.evaluation.solved import SUITE_DIRECTORY, read_solved_positions
from envs import Board, rules

COMMAND = [sys.executable, "-m", "agents.cli"]
solved_directory = SUITE_DIRECTORY


def list_solved_files():
    return sorted(solved_directory.glob("*.txt"))


def load_solved_sets():
    return {path.stem: read_solved_positions(path) for path in list_solved_files()}


def generate_random_games(game, game_count):
    """Return the move strings of random games in which wins are taken and threats blocked."""
    rng, games = random.Random(0), []
    for _ in range(game_count):
        board = Board(game=game)
        while not board.is_over:
            moves = rules.sensible_moves(game, board.own, board.occupied)
            board = board.play(rng.choice(board.columns_of(moves)))
        games.append(board.moves)
    return games


def import_peer(module):
    try:
        return importlib.import_module(module)
    except ImportError:
        print(f"({module} is not installed, so its figures are skipped)")
        return None


def seconds(call, min_seconds=0.05):
    """Return the seconds per `call`: the minimum of three timed loops, after one warm-up call."""
    call()
    call_count = max(1, int(min_seconds / timeit.timeit(call, number=1)))
    return min(timeit.repeat(call, number=call_count, repeat=3)) / call_count


def once(call):
    start_time = time.perf_counter()
    result = call()
    return time.perf_counter() - start_time, result


def row(label, value, unit="", peer_value=None, peer_name=""):
    """Print `value` and `peer_value`. A `unit` that ends in /s is a rate; any other is a cost."""

    def format_figure(figure):
        return f"{figure:,.0f}" if figure >= 100 else f"{figure:.3g}"

    line = f"{label:<58}{format_figure(value):>12} {unit}"
    if peer_value is not None:
        speedup = value / peer_value if unit.endswith("/s") else peer_value / value
        line += f"   {peer_name} {format_figure(peer_value)}   {speedup:.1f}x"
    print(line, flush=True)


def print_timings(label, cold, warm, tenfold_work=None):
    durations = {"cold": cold, "warm": warm, "10x": tenfold_work}
    print(
        f"{label:<46}",
        *(f"{state} {duration:6.2f} s " for state, duration in durations.items() if duration),
        flush=True,
    )


class CommandResult(NamedTuple):
    seconds: float
    output: str
    megabytes: list[float]  # Samples of the total USS of the process and its children.


def command(*arguments, stdin="", env=None, watch_memory=False):
    start_time, samples = time.perf_counter(), []
    process = psutil.Popen(
        [*COMMAND, *map(str, arguments)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env=os.environ | (env or {}),
        text=True,
    )
    while True:
        try:
            output, errors = process.communicate(stdin, timeout=0.5 if watch_memory else None)
            break
        except subprocess.TimeoutExpired:
            stdin = None
            with contextlib.suppress(psutil.Error):
                process_tree = [process, *process.children(recursive=True)]
                samples.append(sum(child.memory_full_info().uss for child in process_tree) / 1e6)
    if process.returncode:
        raise RuntimeError(errors)
    return CommandResult(time.perf_counter() - start_time, output, samples)


def measure_time_to_output(text, *arguments):
    """Return the minimum of three times until the command prints `text` to a pseudo-terminal."""
    import pty

    def measure_once():
        master_fd, slave_fd = pty.openpty()
        start_time, output, streams = (
            time.perf_counter(),
            b"",
            dict.fromkeys(("stdin", "stdout", "stderr"), slave_fd),
        )
        with subprocess.Popen([*COMMAND, *arguments], **streams) as process:
            while text.encode() not in output:
                output += os.read(master_fd, 65_536)
            process.kill()
            return time.perf_counter() - start_time

    return min(measure_once() for _ in range(3))
