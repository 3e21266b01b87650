"""Tournaments through the command, start-up included, and the rating fit."""

import json
import random
import tempfile
from pathlib import Path

from agents.arena.match import GameRecord
from agents.arena.schedule import Schedule
from agents.arena.standings import TournamentResults
from agents.formats.results import POINTS
from agents.players.specs import read_specs
from benchmarks.tools import command, once, row


def benchmark_rating_fit():
    schedule, rng = Schedule(read_specs(["random"] * 50), ["44"] * 41), random.Random(0)
    games = [
        GameRecord(str(n), rng.choice(list(POINTS)), "", 0, (0, 0)) for n in range(len(schedule))
    ]

    def compute_standings():
        tally = TournamentResults(schedule)
        for game_index, game in enumerate(games):
            tally.add_game(schedule.get_game(game_index), game)
        return tally.compute_standings()

    row(f"rate 50 agents from {len(games):,} games", once(compute_standings)[0], "s")


def run():
    with tempfile.TemporaryDirectory() as directory:
        arguments = (
            "tournament",
            "random",
            "random",
            "--games",
            10**6,
            "--out",
            Path(directory, "a"),
        )
        result = command(*arguments, watch_memory=True)
        row("a million recorded games of random", 10**6 / result.seconds, "games/s")
        row("  peak memory, workers included", max(result.megabytes), "MB")
        row("  reading them back to resume", command(*arguments).seconds, "s")
        (bot := Path(directory, "bot.py")).write_text("def act(state): return state.board.index(0)")
        bot_arguments = (
            "tournament",
            bot,
            "random",
            "--games",
            20_000,
            "--out",
            Path(directory, "b"),
        )
        elapsed = command(*bot_arguments).seconds
        lines = map(json.loads, Path(directory, "b/games.jsonl").read_text().splitlines())
        moves = sum(len(line["moves"]) - line["opening"] for line in lines) / 2
        row("an instant .py agent", moves / elapsed, "moves/s")
    search_arguments = (
        "tournament",
        "mcts,nodes=3000",
        "champion,nodes=100",
        "--games",
        2400,
        "--workers",
    )
    row(
        "searching agents, 2 workers",
        command(*search_arguments, 2).seconds,
        "s",
        command(*search_arguments, 1).seconds,
        "1 worker",
    )
    benchmark_rating_fit()
