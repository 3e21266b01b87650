"""Rewards and termination, shared by all three environments."""

from dropfour_jit import inline
from envs.board import Board


@inline
def compute_reward(legal: bool, won: bool, full: bool) -> tuple[float, bool]:
    """The mover's reward, and whether the episode is over. An illegal move loses."""
    if not legal:
        return -1.0, True
    return (1.0 if won else 0.0), won or full


def take_action(board: Board, column: int) -> tuple[Board, float, bool]:
    """Return (next board, reward, terminated). An illegal `column` returns `board` itself."""
    next_board = board.play(column) if column in board.legal_moves else board
    reward, terminated = compute_reward(
        next_board is not board, next_board.winner is not None, next_board.is_over
    )
    return next_board, reward, terminated
