"""Positions with their outcomes, and their outcome-preserving moves."""

from collections.abc import Container
from pathlib import Path
from typing import NamedTuple

from agents.formats.position import ParsedPosition
from agents.formats.reader import list_non_terminal_positions, read_file
from agents.solver.stated_scores import (
    create_read_options,
    get_shared_solver,
    validate_stated_outcomes,
)
from envs import Board
from envs.game import STANDARD, Game
from envs.rules import outcome

SUITE_DIRECTORY = Path(__file__).parent.parent / "data" / "suite"
VALIDATION_DIRECTORY = SUITE_DIRECTORY.with_name("checks")


class SolvedPosition(NamedTuple):
    board: Board
    score: int
    optimal_columns: Container[int]  # The columns that preserve the outcome.


class _LazyOptimalColumns:
    """The optimal columns of a position without per-column scores, solved on each lookup."""

    def __init__(self, board: Board, score: int) -> None:
        self._board = board
        self._outcome = int(outcome(score))

    def __contains__(self, column: object) -> bool:
        if not (isinstance(column, int) and column in self._board.legal_moves):
            return False
        child = self._board.play(column)
        expected = -self._outcome  # For the opponent.
        if expected == 1:  # Every move preserves a loss.
            return True
        return get_shared_solver(child.game).score(child, expected, expected + 1) == expected


def read_solved_positions(
    path: Path, game: Game = STANDARD, verify: bool = False
) -> list[SolvedPosition]:
    """The positions of a file in any format. Missing scores are computed by the solver."""
    positions = list_non_terminal_positions(
        read_file(path, create_read_options(game, expects_scores=True))
    )
    if verify:
        validate_stated_outcomes(positions)
    return list(map(_create_solved, positions))


def load_bundled_suite(directory: Path = SUITE_DIRECTORY) -> dict[str, list[SolvedPosition]]:
    return {path.stem: read_solved_positions(path) for path in sorted(directory.glob("*.txt"))}


def _create_solved(position: ParsedPosition) -> SolvedPosition:
    board = position.board
    scores = position.scores
    if scores and scores.by_column:
        best_outcome = outcome(scores.score)
        optimal_columns = frozenset(
            column for column, score in scores.by_column.items() if outcome(score) == best_outcome
        )
        return SolvedPosition(board, scores.score, optimal_columns)
    score = scores.score if scores else get_shared_solver(board.game).outcome(board)
    return SolvedPosition(board, score, _LazyOptimalColumns(board, score))
