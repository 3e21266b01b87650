"""The trajectory of a self-play game, in which blunders can be taken back.

Self-play evaluates the next position's moves anyway. Those values identify some earlier moves as
blunders at no extra cost, and a trajectory without them gives more accurate targets. This is
best-first minimax search (Korf and Chickering, 1996), storing only the current path.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from agents.value.lookahead import CHILD, Children
from dropfour_jit import inline
from envs import Game

TURN = np.dtype([(name, "i8") for name in ("own", "occupied", "move_count", "played_index")])
NO_MOVE_VALUE = -2.0  # Less than any move's value.


class Trajectory(NamedTuple):
    turns: NDArray[Any]  # (cells,) of TURN.
    moves: Children  # (cells, columns) The evaluated moves of each turn.


def create_trajectory(game: Game, shape: tuple[int, ...] = ()) -> Trajectory:
    """With a `shape` of (n,), each array has a leading axis for n games."""
    return Trajectory(
        np.zeros((*shape, game.cells), TURN), np.zeros((*shape, game.cells, game.columns), CHILD)
    )


@inline
def find_best_move(
    trajectory: Trajectory, turn: int, excluded_index: int = -1
) -> tuple[int, float]:
    """The index and value of the best move of `turn`, other than `excluded_index`."""
    best_index = -1
    best_value = NO_MOVE_VALUE
    for index in range(trajectory.turns[turn].move_count):
        value = trajectory.moves[turn, index].value
        if index != excluded_index and value > best_value:
            best_index = index
            best_value = value
    return best_index, best_value


@inline
def take_back_blunder(
    trajectory: Trajectory, turn: int, max_depth: int, regret: float, discount: float = 1.0
) -> int:
    """Replace the latest blunder in the `max_depth` turns before `turn` with its best alternative.

    Returns the blunder's turn, or `turn` if there is none. A blunder is a move whose backed-up
    value is more than `regret` below both its own estimate and the alternative's. It keeps the
    backed-up value, which prevents cycles.
    """
    _, backed_up_value = find_best_move(trajectory, turn)
    for earlier_turn in range(turn - 1, max(turn - max_depth, 0) - 1, -1):
        position = trajectory.turns[earlier_turn]
        move = trajectory.moves[earlier_turn, position.played_index]
        alternative_index, alternative_value = find_best_move(
            trajectory, earlier_turn, position.played_index
        )
        backed_up_value *= discount * move.side
        if backed_up_value < min(move.value, alternative_value) - regret:
            move.value = backed_up_value
            position.played_index = alternative_index
            return earlier_turn
        backed_up_value = max(backed_up_value, alternative_value)
    return turn
