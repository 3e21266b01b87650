"""A slow, list-based reference implementation of Connect-4, for testing the bitboards."""

import functools
import random

from envs.game import STANDARD, Game

LAST_STONE_WINS = "211131416572345677654327654322345677654321"
DRAWN = "121212212121343434434343565656656565777777"
# Extreme board sizes, both boards that use the sign bit, and every line length.
GAMES = [
    *(STANDARD, Game(4, 4, 3), Game(4, 15, 6), Game(5, 11, 5), Game(6, 5, 4), Game(7, 8, 5)),
    *(Game(8, 7, 4), Game(9, 4, 5), Game(9, 6, 4), Game(4, 4, 6)),
]


@functools.cache
def list_lines(game=STANDARD):
    span = game.connect - 1
    return [
        [(column + i * dx, row + i * dy) for i in range(game.connect)]
        for column in range(game.columns)
        for row in range(game.rows)
        for dx, dy in ((1, 0), (0, 1), (1, 1), (1, -1))
        if 0 <= column + span * dx < game.columns and 0 <= row + span * dy < game.rows
    ]


def get_cell_owners(moves):
    """Return {(column, row from the bottom): player}."""
    return {(int(digit) - 1, moves[:i].count(digit)): i % 2 for i, digit in enumerate(moves)}


@functools.cache
def list_line_sets(game):
    return list(map(frozenset, list_lines(game)))


@functools.lru_cache(maxsize=100_000)
def find_winner(moves, game=STANDARD):
    cells = list(get_cell_owners(moves))  # In the order of play.
    for player in 0, 1:
        if any(map(set(cells[player::2]).issuperset, list_line_sets(game))):
            return player
    return None


def list_legal_moves(moves, game=STANDARD):
    columns = "123456789"[: game.columns] if find_winner(moves, game) is None else ""
    return [digit for digit in columns if moves.count(digit) < game.rows]


@functools.cache
def compute_score(moves, game=STANDARD):
    """Return the exact score for the side to move, by exhaustive minimax."""
    scores = {}

    def search(sequence):
        position = frozenset(get_cell_owners(sequence).items())
        if position in scores:
            return scores[position]
        if find_winner(sequence, game) is None:
            child_scores = (-search(sequence + digit) for digit in list_legal_moves(sequence, game))
            scores[position] = max(child_scores, default=0)
        else:
            scores[position] = -((game.columns * game.rows + 2 - len(sequence)) // 2)
        return scores[position]

    return search(moves)


def generate_random_game(rng, game=STANDARD):
    moves = ""
    while digits := list_legal_moves(moves, game):
        moves += rng.choice(digits)
    return moves


def is_quiet(moves, game=STANDARD):
    """Whether the side to move has no immediate win."""
    return all(find_winner(moves + reply, game) is None for reply in list_legal_moves(moves, game))


@functools.cache
def generate_quiet_positions(stones, count, seed=0, game=STANDARD):
    """Return `count` non-terminal move strings of length `stones` with no immediate win."""
    rng = random.Random(seed)
    positions = []
    while len(positions) < count:
        moves = ""
        while len(moves) < stones:
            digits = list_legal_moves(moves, game)
            children = [moves + digit for digit in rng.sample(digits, len(digits))]
            # Restart from the empty board if every child allows an immediate win.
            moves = next((child for child in children if is_quiet(child, game)), "")
        positions.append(moves)
    return positions
