"""The solver's evaluation of each move of a game."""

from collections.abc import Iterator
from typing import NamedTuple

from agents.solver.solver import Solver
from envs import Board
from envs.board import DIGITS


class MoveEvaluation(NamedTuple):
    """The last move of `moves`, with its player's outcome before and after it: 1, 0 or -1."""

    moves: str
    outcome_before: int
    outcome_after: int
    better_column: int | None = None  # Set for the mistakes of a review.

    @property
    def move_number(self) -> int:
        """Counted from 1."""
        return len(self.moves)

    @property
    def column(self) -> int:
        return DIGITS.index(self.moves[-1])

    @property
    def player(self) -> int:
        return (self.move_number - 1) % 2

    @property
    def is_mistake(self) -> bool:
        return self.outcome_after < self.outcome_before


class Review(NamedTuple):
    mistakes: list[MoveEvaluation]
    outcomes: list[int | None]  # For the first player, before each move and after the last.

    @property
    def unsolved_move_count(self) -> int:
        """The number of opening moves that exceeded the solver's node limit."""
        return self.outcomes.count(None)


def evaluate_moves(solver: Solver, last_board: Board, skipped: int = 0) -> Iterator[MoveEvaluation]:
    """Evaluate all moves after the first `skipped`.

    They come in reverse order, so that each search reuses the table entries of later positions.
    """
    outcome_after = -solver.outcome(last_board)
    for board in reversed(list(last_board.history())[skipped:-1]):
        outcome_before = solver.outcome(board)
        yield MoveEvaluation(
            last_board.moves[: len(board.moves) + 1], outcome_before, outcome_after
        )
        outcome_after = -outcome_before
