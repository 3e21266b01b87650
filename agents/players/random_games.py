"""Random games, as a source of test positions. Stored behaviour digests depend on their moves."""

import random

from agents.agent import sample_element
from envs import Board, Game, rules


def play_random_game(game: Game, rng: random.Random) -> list[Board]:
    """The non-terminal positions of a game of random moves that miss no immediate win or block."""
    board = Board(game=game)
    boards = []
    while not board.is_over:
        boards.append(board)
        moves = rules.sensible_moves(game, board.own, board.occupied)
        board = board.play(sample_element(board.columns_of(moves), rng))
    return boards
