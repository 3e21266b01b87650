"""What a source says about one position or game."""

from collections.abc import Mapping
from typing import NamedTuple

from agents.formats.results import get_result
from agents.utils.errors import UsageError
from envs import Board


class StatedScores(NamedTuple):
    """A source's scores, for the side to move. Some formats state only their signs."""

    score: int
    by_column: Mapping[int, int] | None = None  # For each legal column, from 0.


class GameDetails(NamedTuple):
    """What a record of a game has beside its moves."""

    first: str = "X"
    second: str = "O"
    result: str | None = None  # After a forfeit, the board does not show it.
    reason: str = ""
    opening: int = 0  # The number of preset opening moves.


class ParsedPosition(NamedTuple):
    board: Board
    is_grid: bool = False  # The move order is then arbitrary.
    scores: StatedScores | None = None
    details: GameDetails | None = None
    location: str = ""  # Its file and line, for messages.

    def create_error(self, message: str) -> ValueError:
        """A position from a command-line argument has no location, and gives a usage error."""
        return ValueError(f"{self.location}: {message}") if self.location else UsageError(message)

    @property
    def result(self) -> str | None:
        return get_result(self.board) or (self.details.result if self.details else None)

    @property
    def opening(self) -> int:
        """The number of leading moves that the players did not choose."""
        if self.is_grid:
            return len(self.board.moves)
        return self.details.opening if self.details else 0

    def require_non_terminal(self) -> Board:
        if self.board.is_over:
            name = "the game on this grid" if self.is_grid else f"the game {self.board.moves}"
            raise self.create_error(f"{name} is already over")
        return self.board

    def list_non_terminal_positions(self) -> list[ParsedPosition]:
        """Itself or, for the record of a finished game, each position after the opening."""
        if not (self.details and self.board.is_over):
            self.require_non_terminal()
            return [self]
        boards = list(self.board.history())[self.details.opening : -1]
        return [ParsedPosition(board, location=self.location) for board in boards]


def validate_scores(board: Board, scores: StatedScores) -> None:
    if scores.by_column is None:
        return
    if board.is_over or tuple(scores.by_column) != board.legal_moves:
        raise ValueError("the game must be unfinished, with no score for just its full columns")
    if scores.score != max(scores.by_column.values()):
        raise ValueError(f"the score {scores.score} is not the best of the column scores")
