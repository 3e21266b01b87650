"""The latency of hints, puzzles and the game history, and the levels' ratings."""

import os
import random
import tempfile
import time
from statistics import median

import agents
from agents.interactive.coach import Coach
from agents.interactive.history import History
from agents.interactive.player import Player
from agents.interactive.puzzles import PuzzleGenerator
from agents.interactive.session import Session
from agents.players.levels import LEVELS
from benchmarks.tools import import_peer, list_solved_files, measure_time_to_output, once, row
from envs import Board, Game
from envs.game import STANDARD

LEVEL_1_RATING = 600


def benchmark_hints():
    coach, times, error_count = Coach(), [], 0
    lines = [line.split() for path in list_solved_files() for line in path.read_text().splitlines()]
    coach.compute_final_hints(Board("4453"))
    for moves, _, *scores in lines:
        elapsed, column_hints = once(lambda m=moves: coach.compute_final_hints(Board(m)))
        times.append(elapsed)
        error_count += scores != [
            str(column_hints[c].score) if c in column_hints else "-" for c in range(7)
        ]
    row(
        f"exact hints for {len(times):,} positions, {error_count} wrong: median",
        median(times) * 1e3,
        "ms",
    )
    row("  maximum", max(times), "s")


def benchmark_puzzles(game, puzzle_count):
    generator, rng = PuzzleGenerator(game, History(), seed=0), random.Random(0)
    generator.generate_puzzle(900)
    timed_puzzles = [
        once(lambda: generator.generate_puzzle(rng.randrange(600, 2000)))
        for _ in range(puzzle_count)
    ]
    row(
        f"{puzzle_count:,} puzzles on {game.size}: median",
        median(elapsed for elapsed, _ in timed_puzzles) * 1e3,
        "ms",
    )
    row("  maximum", max(elapsed for elapsed, _ in timed_puzzles), "s")
    if game is STANDARD and (bitbully := import_peer("bitbully")):
        oracle, unique_count = bitbully.BitBully(), 0
        for _, puzzle in timed_puzzles:
            oracle_board = bitbully.Board([int(digit) - 1 for digit in puzzle.board.moves])
            scores = oracle.score_all_moves(oracle_board)
            unique_count += [c for c in scores if scores[c] >= puzzle.outcome] == [puzzle.solution]
        row("  with just that solution, by BitBully", unique_count)


def benchmark_history():
    session = Session([Player("You"), Player("Me")], Board(), history=History())
    start_time = time.perf_counter()
    for _ in range(10_000):
        session.start_game()
        session.play_column(3)
    row("saving a move", (time.perf_counter() - start_time) / 10, "ms")
    row("history of 10,000 games, on the screen", measure_time_to_output("choose", "history"), "s")
    row("play, to the first board", measure_time_to_output("to move", "play"), "s")


def benchmark_levels():
    players = {str(level): f"champion,level={level}" for level in LEVELS}
    for agent in agents.tournament(players, 100, anchor="1")["agents"][::-1]:
        rating = LEVEL_1_RATING + agent["elo"]
        row(f"level {agent['name']}, within {agent['margin']:.0f}", rating, "Elo")


def run():
    with tempfile.TemporaryDirectory() as os.environ["DROPFOUR_HOME"]:
        benchmark_hints()
        benchmark_puzzles(STANDARD, 1000)
        benchmark_puzzles(Game(9, 6), 100)
        benchmark_history()
    benchmark_levels()
