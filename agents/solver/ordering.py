"""The solver's move ordering. It affects the node count, and never the score.

A sort key is an integer whose low four bits are a 1-based column. Higher keys are searched first.
"""

import numpy as np
from numpy.typing import NDArray

from agents.value.evaluator import Evaluator, evaluate_children
from agents.value.lookahead import OPEN, list_children
from dropfour_jit import count_bits, inline, subroutine
from envs import rules
from envs.game import UP, Game

COLUMN_BITS = 4
COLUMN_MASK = 0b1111

# Priority per threat after a move, tuned to minimise the node count on hard openings.
LIVE_THREAT_WEIGHT = 8
DUE_ROW_WEIGHT = 4
STACKED_THREAT_WEIGHT = 10
PLAYABLE_THREAT_WEIGHT = -3
WASTED_THREAT_WEIGHT = -30
DOUBLE_THREAT_PRIORITY = 1000

FORCING_BONUS = 0.1  # Added to the network's value, as forced replies reduce the branching factor.
_FIXED_POINT_SCALE = 2.0**30


@inline
def compute_threat_priority(
    game: Game, occupied: int, move: int, threats_before: int, threats: int, opponent_threats: int
) -> int:
    """Return a move's priority. `threats_before` and `threats` are the mover's, around `move`."""
    if rules.moves_avoiding(game, threats, occupied | move) == 0:
        return DOUBLE_THREAT_PRIORITY
    live_threats = threats & ~(opponent_threats << UP)
    due_rows = rules.due_rows(game, count_bits(occupied) & 1)
    return (
        LIVE_THREAT_WEIGHT * count_bits(live_threats)
        + DUE_ROW_WEIGHT * count_bits(live_threats & due_rows)
        + STACKED_THREAT_WEIGHT * count_bits(live_threats & (live_threats >> UP))
        + PLAYABLE_THREAT_WEIGHT * count_bits(threats & rules.playable(game, occupied | move))
        + WASTED_THREAT_WEIGHT * count_bits(threats_before & (move << UP))
    )


@inline
def insert_move(sort_keys: NDArray[np.int64], key_count: int, priority: int, column: int) -> None:
    """Insert into the ascending `sort_keys[:key_count]`. On a tie, the earlier move is higher."""
    tie_break = COLUMN_MASK - key_count
    key = (((priority << COLUMN_BITS) + tie_break) << COLUMN_BITS) + column + 1
    index = key_count
    while index and sort_keys[index - 1] > key:
        sort_keys[index] = sort_keys[index - 1]
        index -= 1
    sort_keys[index] = key


@subroutine
def sort_by_network(
    game: Game,
    sort_keys: NDArray[np.int64],
    evaluator: Evaluator,
    own: int,
    occupied: int,
    moves: int,
) -> None:
    """Write `moves` to `sort_keys` (columns,), in ascending order of the network's value."""
    child_count = list_children(game, True, own, occupied, moves, evaluator.children)
    evaluate_children(game, evaluator, child_count, 1)
    for i in range(child_count):
        child = evaluator.children[i]
        is_forcing = count_bits(child.occupied) > count_bits(occupied) + 1
        priority = child.value + (0 if child.score == OPEN else child.score)
        priority += FORCING_BONUS * is_forcing  # Branch-free.
        insert_move(sort_keys, i, int(priority * _FIXED_POINT_SCALE), child.column)
