"""How a game ended, as records write it."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:  # The history imports this module, and must not wait for Numba.
    from envs import Board

FIRST_WINS = "1-0"
SECOND_WINS = "0-1"
DRAW = "1/2-1/2"
OUTCOME_WORDS = {1: "win", 0: "draw", -1: "loss"}
WIN_FOR_SEAT = (FIRST_WINS, SECOND_WINS)
POINTS = {FIRST_WINS: 1.0, DRAW: 0.5, SECOND_WINS: 0.0}  # For the first player.


def get_result(board: Board) -> str | None:
    """None while the game is unfinished."""
    if board.winner is None:
        return DRAW if board.is_over else None
    return WIN_FOR_SEAT[board.winner]
