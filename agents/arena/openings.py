"""Random openings, and openings from files."""

import itertools
import operator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from agents.formats.reader import read_file
from agents.solver.stated_scores import create_read_options
from agents.utils.errors import UsageError
from dropfour_jit import inline, kernel
from envs import Board, rules
from envs.game import STANDARD, Game
from envs.rng import RngState, create_rng, sample_move

# By opening length, the list index at which that length ends. Each length contributes about half
# of its positions in the standard game.
END_INDEX_BY_LENGTH = {4: 250, 6: 3000, 8: 30_000, 10: 250_000, 12: 1_000_000}
MAX_OPENINGS = max(END_INDEX_BY_LENGTH.values())
_MAX_SAMPLING_ROUNDS = 5
_DIGIT_ONE = ord("1")

# Categories of openings, for the side to move.
_UNDECIDED = 0
_WON_IN_TWO = 1
_LOST = 2
_USABLE_CATEGORIES = (_UNDECIDED, _WON_IN_TWO)

IntArray = NDArray[np.int64]


def generate_random_openings(count: int, seed: int, game: Game = STANDARD) -> list[str]:
    """Move strings of positions that are distinct up to mirroring, and have a safe move.

    Lengths increase along the list, and a larger `count` only appends to it. If `game` has too few
    openings of the default lengths, other lengths follow, and then openings that are won in two.
    """
    if count > MAX_OPENINGS:
        raise UsageError(f"the opening count must be at most {MAX_OPENINGS:,}; got {count:,}")
    lengths = [*range(4, min(22, game.cells - 2), 2), 3, 2, 1]
    default_stages = [
        (_UNDECIDED, length, end_index)
        for length, end_index in END_INDEX_BY_LENGTH.items()
        if length in lengths
    ]
    fallback_stages = list(itertools.product(_USABLE_CATEGORIES, lengths, [count]))
    openings: dict[str, None] = {}  # An ordered set.
    for category, length, end_index in default_stages + fallback_stages:
        other_count = len(openings)
        if category == _UNDECIDED:  # Sampling repeats an earlier stage's openings of this length.
            other_count -= operator.countOf(map(len, openings), length)
        sample_count = min(end_index, count) - other_count
        openings |= dict.fromkeys(_sample_openings(game, sample_count, seed, length, category))
        if len(openings) >= count:
            return list(openings)[:count]
    raise UsageError(
        f"found only {len(openings):,} openings for {game}, for {2 * len(openings):,} games"
    )


def is_first_of_seed(opening: str, seed: int, game: Game) -> bool:
    """Whether `opening` is the first random opening of its length for `seed`."""
    return bool(opening) and any(
        _sample_openings(game, 1, seed, len(opening), category) == [opening]
        for category in _USABLE_CATEGORIES
    )


def merge_openings(stored: list[str], planned: list[str], game: Game) -> list[str]:
    """`len(planned)` openings: first `stored`, then those of `planned` with other positions."""
    if planned[: len(stored)] == stored:
        return planned
    stored_keys = {_compute_key(moves, game) for moves in stored}
    additions = (moves for moves in planned if _compute_key(moves, game) not in stored_keys)
    return list(itertools.islice(itertools.chain(stored, additions), len(planned)))


def _compute_key(moves: str, game: Game) -> int:
    """Equal for mirror images."""
    board = Board(moves, game)
    return rules.position_key(game, board.own, board.occupied)


def _sample_openings(game: Game, count: int, seed: int, length: int, category: int) -> list[str]:
    """Up to `count` distinct openings, in the order in which random play first reaches them."""
    playout_count = 2 * count + 100
    for _ in range(_MAX_SAMPLING_ROUNDS):
        digits = np.empty((playout_count, length), np.uint8)
        keys = np.empty(playout_count, np.int64)
        categories = np.empty(playout_count, np.int64)
        _run_playouts(game, create_rng(seed), digits, keys, categories)
        is_selected = categories == category
        digits = digits[is_selected]
        _, first_indices = np.unique(keys[is_selected], return_index=True)
        indices = np.sort(first_indices)[:count]
        if len(indices) == count:
            break
        playout_count *= 2
    return [moves.decode() for moves in digits[indices].view(f"S{length}").ravel().tolist()]


@inline
def _is_won_in_two(game: Game, own: int, occupied: int) -> bool:
    moves = rules.safe_moves(game, own, occupied)
    is_won = False
    while moves:
        opponent, next_occupied = rules.play(own, occupied, moves & -moves)
        is_won |= rules.safe_moves(game, opponent, next_occupied) == 0
        moves &= moves - 1
    return is_won


@kernel
def _run_playouts(
    game: Game, rng: RngState, digits: NDArray[np.uint8], keys: IntArray, categories: IntArray
) -> None:
    """Fill each row of `digits` with random safe moves, and store its position key and category."""
    for row in range(len(digits)):
        own = 0
        occupied = 0
        categories[row] = _UNDECIDED
        for ply in range(digits.shape[1]):
            move = sample_move(rng, rules.safe_moves(game, own, occupied))
            digits[row, ply] = _DIGIT_ONE + rules.column_of(game, move)
            own, occupied = rules.play(own, occupied, move)
            if rules.safe_moves(game, own, occupied) == 0:
                categories[row] = _LOST
                break
        if categories[row] == _UNDECIDED and _is_won_in_two(game, own, occupied):
            categories[row] = _WON_IN_TWO
        keys[row] = rules.position_key(game, own, occupied)


def read_openings(path: Path, game: Game = STANDARD) -> list[str]:
    """A file's positions, and the openings of its games, without duplicates."""
    boards: dict[Board, None] = {}
    for position in read_file(path, create_read_options(game)):
        if position.details and position.details.opening:
            boards[Board(position.board.moves[: position.details.opening], game)] = None
        else:
            boards[position.require_non_terminal()] = None
    return [board.moves for board in boards]


def remove_mirror_images(openings: list[str], game: Game) -> list[str]:
    openings_by_key: dict[int, str] = {}
    for moves in openings:
        openings_by_key.setdefault(_compute_key(moves, game), moves)
    return list(openings_by_key.values())
