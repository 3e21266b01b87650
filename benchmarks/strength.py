"""Playing strength after one minute of training, and of the champion."""

import json
import random
import tempfile
from pathlib import Path
from statistics import fmean

from agents import load_agent, play_game
from agents.formats.results import FIRST_WINS
from benchmarks.tools import command, import_peer, list_solved_files, row
from envs import Board

SEEDS = (1, 2, 3)


def measure_mistake_rate(spec, label):
    result = json.loads(command("evaluate", spec, *list_solved_files(), "--json").output)
    row(
        f"{label}: {result['ms_per_move']:.2f} ms a move, mistakes",
        100 * result["mistake_rate"],
        "%",
    )
    return 100 * result["mistake_rate"]


def benchmark_training(directory, minutes, seed):
    """Train with the defaults, and return the mistake rate for each search budget."""
    run = command("train", directory, "--minutes", minutes, "--seed", seed, watch_memory=True)
    metrics = json.loads((directory / "metrics.jsonl").read_text().splitlines()[-1])
    label, memory = f"{minutes} min, seed {seed}", run.megabytes
    row(
        f"{label}: {metrics['games']:,} games",
        metrics["positions"] / metrics["seconds"],
        "positions/s",
    )
    row(f"{label}: learned from", metrics["learned"] / metrics["seconds"], "positions/s")
    row(
        f"{label}: time spent on checks",
        100 * metrics["checking_seconds"] / metrics["seconds"],
        "%",
    )
    row(f"{label}: peak memory in the first half", max(memory[: len(memory) // 2]), "MB")
    row(f"{label}: peak memory in the second half", max(memory[len(memory) // 2 :]), "MB")
    return {
        n: measure_mistake_rate(f"{directory},nodes={n}", f"{label}, nodes={n}")
        for n in (1, 600, 3000)
    }


def play_against_bitbully(bitbully):
    oracle, champion = bitbully.BitBully(), load_agent("champion,nodes=3000")

    def select_optimal_move(board, rng):
        scores = oracle.score_all_moves(bitbully.Board([int(d) - 1 for d in board.moves]))
        return rng.choice([c for c in sorted(scores) if scores[c] == max(scores.values())])

    games = [
        play_game(champion, select_optimal_move, Board(), random.Random(seed))
        for seed in range(200)
    ]
    wins, distinct = sum(g.result == FIRST_WINS for g in games), len({g.moves for g in games})
    row(f"champion first against BitBully, 200 games ({distinct} distinct)", wins, "wins")


def run():
    with tempfile.TemporaryDirectory() as temporary_directory:
        rates = [
            benchmark_training(Path(temporary_directory, str(seed)), 1, seed) for seed in SEEDS
        ]
        for nodes in rates[0]:
            row(f"1 min, mean of seeds, nodes={nodes}", fmean(r[nodes] for r in rates), "%")
        for baseline in "mcts,nodes=10000", "alphabeta,depth=6":
            arguments = (
                "tournament",
                f"{Path(temporary_directory, '1')},name=new",
                baseline,
                "--games",
                200,
            )
            agents = json.loads(command(*arguments, "--json").output)["agents"]
            score = next(agent["score"] for agent in agents if agent["name"] == "new")
            row(f"1 min, seed 1, against {baseline}, 200 games", 100 * score, "%")
    for budget in "nodes=1", "nodes=600", "nodes=3000", "ms=100":
        measure_mistake_rate(f"champion,{budget}", f"champion, {budget}")
    if bitbully := import_peer("bitbully"):
        play_against_bitbully(bitbully)
