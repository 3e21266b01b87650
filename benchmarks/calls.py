"""Per-board cost of the Python calls without a command, on two boards and two batch sizes."""

import random
import tempfile

import numpy as np

import agents
from agents.players.levels import LEVELS
from benchmarks.tools import generate_random_games, once, row, seconds
from envs import Board, Game


def build_calls(network, game, boards):
    rng, grids = random.Random(0), [board.grid() for board in boards]
    own, occupied = np.array([(board.own, board.occupied) for board in boards]).T
    return {
        "Board(moves)": lambda: [Board(board.moves, game) for board in boards],
        "Board.from_grid": lambda: [Board.from_grid(grid, game) for grid in grids],
        "encode": lambda: agents.encode(boards),
        "a move at nodes=1": lambda: [network(board, rng) for board in boards],
        "analyse at nodes=1": lambda: [network.analyse(board) for board in boards],
        "choose_all at nodes=1": lambda: network.choose_all(own, occupied),
    }


def run():
    for game in Game(), Game(9, 6):
        with tempfile.TemporaryDirectory() as directory:
            network = agents.Run(directory).train(games=50_000, board=game.size).agent(nodes=1)
        for board_count in 1000, 10_000:
            boards = [
                Board(moves[: len(moves) // 2], game)
                for moves in generate_random_games(game, board_count)
            ]
            for label, call in build_calls(network, game, boards).items():
                row(
                    f"{game.size}, {board_count:,} boards: {label}",
                    seconds(call) / board_count * 1e6,
                    "µs",
                )
    board, rng = Board("4453"), random.Random(0)
    for spec in "champion,nodes=1", "champion", "champion,nodes=30000", "alphabeta", "mcts":
        agent = agents.load_agent(spec)
        row(f"{spec}, a move at 4453", seconds(lambda a=agent: a(board, rng)) * 1e3, "ms")
    levels = [agents.load_agent(f"champion,level={level}") for level in LEVELS]
    opening_boards = list(
        Board("44444353").history()
    )  # Nothing is proven yet, so searches run longest.
    slowest = max(once(lambda a=a, b=b: a(b, rng))[0] for a in levels for b in opening_boards)
    row("the slowest answer at any level", slowest, "s")
