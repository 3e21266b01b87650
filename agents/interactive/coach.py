"""Hints and reviews from the solver, with search estimates where it exceeds its node limit."""

import contextlib
import random
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property

from agents.agent import Analyst, Verdict, require_moves
from agents.evaluation.review import MoveEvaluation, Review, evaluate_moves
from agents.search.alphabeta import AlphaBeta
from agents.search.network_agent import NetworkAgent
from agents.solver.limits import limit_nodes
from agents.solver.solver import Solver
from agents.value.champion import load_champion
from agents.value.checkpoint import Checkpoint
from envs import Board
from envs.game import STANDARD, Game

ESTIMATE_NODES = 500  # Per column.
ESTIMATE_DEPTH = 6
HINT_NODE_LIMIT = 10_000_000
REVIEW_NODE_LIMIT = 30_000_000

type Hints = dict[int, Verdict]  # Keyed by legal column.


def find_best_columns(hints: Mapping[int, Verdict]) -> list[int]:
    """Return the columns with the highest score, or none unless all `hints` are exact."""
    if not all(verdict.exact for verdict in hints.values()):
        return []
    scores = {column: verdict.score or 0 for column, verdict in hints.items()}
    return [column for column, score in scores.items() if score == max(scores.values())]


class Coach:
    """Not thread-safe. A long computation raises JobCancelledError once `is_stale` returns True."""

    def __init__(self, game: Game = STANDARD, checkpoint: Checkpoint | None = None) -> None:
        self.game = game
        self.is_stale: Callable[[], bool] = lambda: False
        self._checkpoint = checkpoint
        self._unsolved_boards: set[Board] = set()  # These exceeded REVIEW_NODE_LIMIT.

    @cached_property
    def _estimator(self) -> Analyst:
        checkpoint = load_champion() if self.game is STANDARD else self._checkpoint
        if checkpoint:
            return NetworkAgent(checkpoint, ESTIMATE_NODES)
        return AlphaBeta(ESTIMATE_DEPTH, self.game)

    @cached_property
    def _solver(self) -> Solver:
        return Solver(self.game)

    def iterate_hints(self, board: Board) -> Iterator[Hints]:
        """Yield hints after each solver pass, with estimates for the unsolved columns."""
        columns = require_moves(board)
        exact: Hints = {}
        estimates: Hints = {}
        for node_limit in 0, HINT_NODE_LIMIT:
            with self._limit_nodes(node_limit):
                for column in columns[len(exact) :]:
                    exact[column] = Verdict.from_score(-self._solver.score(board.play(column)))
            if len(exact) == len(columns):
                yield exact
                return
            if not estimates:
                estimates = {column: self._estimate_move(board.play(column)) for column in columns}
            yield estimates | exact

    def compute_final_hints(self, board: Board) -> Hints:
        return list(self.iterate_hints(board))[-1]

    def find_principal_variation(self, board: Board) -> str:
        """Return perfect play until the end or the node limit. Ties go to the central column."""
        start_ply = len(board.moves)
        with self._limit_nodes(HINT_NODE_LIMIT):
            while not board.is_over:
                board = board.play(self._find_best_column(board))
        return board.moves[start_ply:]

    def find_refutation(self, mistake: MoveEvaluation) -> str:
        """Return the principal variation after `mistake`."""
        return self.find_principal_variation(Board(mistake.moves, self.game))

    def review_game(self, last_board: Board, opening_length: int = 0) -> Review:
        """The first `opening_length` moves are never reported as mistakes."""
        boards = list(last_board.history())
        mistakes: list[MoveEvaluation] = []
        outcomes: list[int | None] = [None] * len(boards)
        skipped_count = max(
            (count for count, board in enumerate(boards, 1) if board in self._unsolved_boards),
            default=0,
        )
        with self._limit_nodes(REVIEW_NODE_LIMIT):
            if last_board not in self._unsolved_boards:
                outcome = self._solver.outcome(last_board)
                outcomes[-1] = -outcome if last_board.player else outcome
                for move in evaluate_moves(self._solver, last_board, skipped=skipped_count):
                    ply = move.move_number - 1
                    outcome = move.outcome_before
                    if move.is_mistake and move.move_number > opening_length:
                        better_column = self._find_better_column(boards[ply], outcome)
                        mistakes.insert(0, move._replace(better_column=better_column))
                    outcomes[ply] = -outcome if move.player else outcome
        review = Review(mistakes, outcomes)
        if review.unsolved_move_count:
            self._unsolved_boards.add(boards[review.unsolved_move_count - 1])
        return review

    def evaluate_positions(self, last_board: Board, review: Review) -> list[Verdict]:
        """Return the first player's verdict at each ply, estimated where `review` has none."""
        verdicts = []
        for board, outcome in zip(last_board.history(), review.outcomes, strict=True):
            if outcome is None:
                value = self._estimate_move(board).value
                verdicts.append(Verdict(value if board.player else -value))
            else:
                verdicts.append(Verdict.from_score(outcome))
        return verdicts

    def _limit_nodes(self, node_limit: int) -> contextlib.AbstractContextManager[None]:
        return limit_nodes(self._solver, self.game, node_limit, self.is_stale)

    def _find_best_column(self, board: Board) -> int:
        return self._find_column_with_score(board, self._solver.score(board))

    def _find_better_column(self, board: Board, outcome: int) -> int:
        if self.game is STANDARD:
            return self._find_best_column(board)
        # Exact scores may exceed the node limit, so accept any move that preserves `outcome`.
        return self._find_column_with_score(board, outcome)

    def _find_column_with_score(self, board: Board, score: int) -> int:
        return next(
            column
            for column in self.game.centre_first
            if column in board.legal_moves
            and self._solver.score(board.play(column), -score, 1 - score) == -score
        )

    def _estimate_move(self, afterstate: Board) -> Verdict:
        """For the player who just moved. One search from the parent would neglect weak moves."""
        if afterstate.final_score is not None:
            return Verdict.from_score(-afterstate.final_score)
        value, score, _ = self._estimator.analyse(afterstate, random.Random(0)).verdict
        return Verdict(-value, None if score is None else -score)
