"""One-ply lookahead: generating the children of a position.

With `tactics`, a move that loses immediately gets its exact score, and forced replies are played.
Without, a child is the position after one move, and only a terminal position has a score.
"""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from dropfour_jit import count_bits, inline, subroutine
from envs import rules
from envs.game import Game

OPEN = 99  # Sentinel score: the rules alone do not decide the position.

# `own` and `occupied` are the position after the forced replies. `side` is 1 if the parent's player
# is to move there, else -1. `score` and `value` are for the parent's player.
CHILD = np.dtype(
    [(name, np.int64) for name in ("own", "occupied", "column", "side", "score")]
    + [("value", np.float64)]
)
Children: TypeAlias = NDArray[Any]
Bitboards: TypeAlias = NDArray[np.int64]


def allocate_children(game: Game) -> Children:
    return np.zeros(game.columns, CHILD)


@inline
def skip_children(children: Children, first_index: int) -> None:
    """Make the records from `first_index` on not OPEN, so that an evaluator ignores them."""
    for child in children[first_index:]:
        child.score = 0


@inline
def get_candidate_moves(game: Game, tactics: bool, own: int, occupied: int) -> int:
    """Return the bitmask of the moves to search in an OPEN position."""
    return rules.safe_moves(game, own, occupied) if tactics else rules.playable(game, occupied)


@subroutine
def follow_forced_moves(game: Game, own: int, occupied: int) -> tuple[int, int, int, int]:
    """Play moves while exactly one is safe. The side to move must have no immediate win.

    Return the final `own` and `occupied`; 1 if the initial player is to move there, else -1; and
    the score for the initial player, or OPEN.
    """
    side = 1
    while occupied != game.board:
        safe_moves = rules.safe_moves(game, own, occupied)
        if safe_moves == 0:
            return own, occupied, side, -side * rules.win_score(game, count_bits(occupied) + 2)
        if safe_moves & (safe_moves - 1):
            return own, occupied, side, OPEN
        own, occupied = rules.play(own, occupied, safe_moves)
        side = -side
    return own, occupied, side, 0


@subroutine
def list_children(
    game: Game, tactics: bool, own: int, occupied: int, moves: int, children: Children
) -> int:
    """Write a record for each of `moves` to `children` (columns,), centre first. Return the count.

    The `value` of an OPEN child is left for the evaluator to set.
    """
    winning_moves = rules.winning_moves(game, own, occupied)
    safe_moves = rules.safe_moves(game, own, occupied)
    child_count = 0
    for column in game.centre_first:
        move = moves & rules.column_cells(game, column)
        if move:
            child = children[child_count]
            child.own, child.occupied = rules.play(own, occupied, move)
            child.column = column
            child.side = -1
            if move & winning_moves:
                child.score = rules.win_score(game, count_bits(occupied) + 1)
            elif not tactics:
                child.score = 0 if child.occupied == game.board else OPEN
            elif move & safe_moves:
                continuation = follow_forced_moves(game, child.own, child.occupied)
                child.own, child.occupied, side, score = continuation
                child.side = -side
                child.score = OPEN if score == OPEN else -score
            else:
                child.score = -rules.win_score(game, count_bits(occupied) + 2)
            child.value = 0.0 if child.score == OPEN else rules.outcome(child.score)
            child_count += 1
    return child_count
