"""Other boards and encodings: compiling, solving, and a minute of training."""

import json
import tempfile
from pathlib import Path

from agents import Solver, load_agent
from benchmarks import tools
from benchmarks.tools import command, once, row
from envs import Board, Game

EXAMPLE_ENCODING = Path(__file__).parent.parent / "docs/examples/threats.py"


def read_last_metrics(run):
    return json.loads((run / "metrics.jsonl").read_text().splitlines()[-1])


def benchmark_compilation(directory):
    cache = {"NUMBA_CACHE_DIR": str(directory / "cache")}
    for run_index, (size, state) in enumerate([("8x7", "cold"), ("9x6", "new"), ("9x6", "warm")]):
        train = "train", directory / str(run_index), "--board", size, "--games", 1000
        row(f"train --board {size}, 1,000 games, {state}", command(*train, env=cache).seconds, "s")


def benchmark_encodings(directory):
    for encoding in "features", "stones", EXAMPLE_ENCODING:
        run = directory / Path(encoding).stem
        command("train", run, "--encoding", encoding, "--games", 300_000, "--seed", 1)
        metrics = read_last_metrics(run)
        row(f"{run.name}: training", metrics["positions"] / metrics["seconds"], "positions/s")
        positions = ["1", "2", "3", "4", "44", "45", "12"]
        agent = load_agent(f"{run},encoding={encoding},nodes=30000")
        elapsed, nodes = once(
            lambda a=agent, p=positions: sum(a.analyse(Board(m)).nodes for m in p)
        )
        row(f"{run.name}: search", nodes / elapsed, "nodes/s")


def benchmark_strength(directory, size):
    run, files = directory / size, list(tools.solved_directory.parent.glob(f"boards/{size}.txt"))
    command("train", run, "--board", size, "--minutes", 1, "--seed", 1)
    for nodes in 1, 3000:
        result = json.loads(command("evaluate", f"{run},nodes={nodes}", *files, "--json").output)
        label = (
            f"{size}, 1 min ({read_last_metrics(run)['games']:,} games), nodes={nodes}: mistakes"
        )
        row(label, 100 * result["mistake_rate"], "%")


def run():
    for game in Game(7, 5), Game(6, 6):
        solver, empty = Solver(game), Board(game=game)
        row(f"solve the empty {game.size}", once(lambda s=solver, b=empty: s.score(b))[0], "s")
    with tempfile.TemporaryDirectory() as temporary_directory:
        benchmark_compilation(Path(temporary_directory))
        benchmark_encodings(Path(temporary_directory))
        for size in "6x5", "8x7", "9x6":
            benchmark_strength(Path(temporary_directory), size)
