"""Puzzles: positions with one winning or drawing move, played out against perfect defence."""

import contextlib
import random
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from agents.agent import Verdict
from agents.evaluation.suites import create_node_limited_solver, solve_random_endgame
from agents.interactive.history import History, PuzzleKey
from agents.interactive.rating import compute_rating
from agents.interactive.wording import describe_outcome_change
from agents.solver.limits import NodeLimitError
from agents.solver.solver import Solver
from envs import Board, Game, IllegalMoveError, rules
from envs.board import MARKS

# A puzzle's rating grows with the required search depth and the number of candidate moves.
BASE_RATING = 600
RATING_PER_DEPTH = 110
RATING_PER_CANDIDATE = 25
GRADE_LIMITS = ((850, "easy"), (1100, "medium"), (1400, "hard"), (1700, "very hard"))
RATING_TOLERANCE = 80  # Of a generated puzzle, around the target rating.
OWN_PUZZLE_MARGIN = 500  # Of a puzzle from the player's games, above the player's rating.
# The budget for finding one puzzle, after which the closest rating is accepted.
MAX_GAMES = 400
MAX_NODES = 600_000
MAX_EMPTY_CELLS_FOR_DRAW = 16  # A draw is played until the board is full.


@dataclass(frozen=True)
class Puzzle:
    board: Board
    solution: int
    outcome: int  # 1 or 0.
    rating: int
    is_own: bool = False  # From one of the player's games.

    @property
    def grade(self) -> str:
        return next((name for limit, name in GRADE_LIMITS if self.rating < limit), "fiendish")

    @property
    def caption(self) -> str:
        origin = " From a game of yours." if self.is_own else ""
        return f"Grade: {self.grade} ({self.rating}).{origin}"

    @property
    def instruction(self) -> str:
        goal = "winning" if self.outcome else "saving"
        return f"Find the only {goal} move for {MARKS[self.board.player]}."

    @property
    def key(self) -> PuzzleKey:
        return PuzzleKey(self.board.game.size, self.board.game.connect, self.board.moves)


def create_puzzle(board: Board, solver: Solver, is_own: bool = False) -> Puzzle | None:
    """Return None unless exactly one move preserves a win or a draw.

    A forced move is a puzzle only if the player missed it (`is_own`).
    """
    outcomes = solver.scores(board, weak=True)
    best_outcome = max(outcomes.values())
    solution, *alternatives = (column for column in outcomes if outcomes[column] == best_outcome)
    candidates = board.columns_of(rules.sensible_moves(board.game, board.own, board.occupied))
    empty_cell_count = board.game.cells - len(board.moves)
    is_long_draw = best_outcome == 0 and empty_cell_count > MAX_EMPTY_CELLS_FOR_DRAW
    if alternatives or best_outcome < 0 or is_long_draw or (len(candidates) < 2 and not is_own):
        return None
    # The depth of a win is its length; that of a draw is the length of the slowest loss.
    columns = [solution] if best_outcome else [other for other in candidates if other != solution]
    verdicts = (Verdict.from_score(-solver.score(board.play(column))) for column in columns)
    depth = max((verdict.count_moves_to_end(board) or 1 for verdict in verdicts), default=1)
    rating = BASE_RATING + RATING_PER_DEPTH * (depth - 2)
    rating += RATING_PER_CANDIDATE * (len(candidates) - 2)
    return Puzzle(board, solution, best_outcome, rating, is_own)


class Attempt:
    """A puzzle in progress. Any move that preserves the outcome is correct."""

    def __init__(self, puzzle: Puzzle, solver: Solver, history: History) -> None:
        self.puzzle = puzzle
        self.board = puzzle.board
        self._solver = solver
        self._history = history
        self._is_solved: bool | None = None  # None until the result is recorded.

    @property
    def is_human_turn(self) -> bool:
        return not self.board.is_over and self.board.player == self.puzzle.board.player

    @property
    def is_defender_turn(self) -> bool:
        return not self.board.is_over and not self.is_human_turn

    @property
    def prompt(self) -> str:
        if self.board.is_over:
            return "Played out." if self._is_solved is False else "Solved."
        if self.board is self.puzzle.board:
            return self.puzzle.instruction
        return "Right. Now win it." if self.puzzle.outcome else "Right. Now hold the draw."

    def play_input(self, text: str) -> None:
        """A wrong move raises IllegalMoveError and fails the puzzle, but can be retried."""
        afterstate = self.board.play_typed(text)
        outcome = -self._solver.outcome(afterstate)
        if outcome < self.puzzle.outcome:
            self.record_failure()
            change = describe_outcome_change(self.puzzle.outcome, outcome)
            raise IllegalMoveError(f"{text} turns {change}")
        self._set_board(afterstate)

    def play_defence(self) -> None:
        self._set_board(self.board.play(self._solver(self.board, random.Random(0))))

    def record_failure(self) -> None:
        self._record_result(is_solved=False)

    def reveal_best_move(self) -> int:
        self.record_failure()
        return self._solver(self.board, random.Random(0))

    def _set_board(self, board: Board) -> None:
        self.board = board
        if board.is_over:
            self._record_result(is_solved=True)

    def _record_result(self, is_solved: bool) -> None:
        if self._is_solved is None:
            self._is_solved = is_solved
            self._history.add_attempt(self.puzzle.key, self.puzzle.rating, is_solved)


class PuzzleGenerator:
    """Alternates between the player's own mistakes, if any, and puzzles near their rating."""

    def __init__(self, game: Game, history: History, seed: int | None = None) -> None:
        self.game = game
        self.history = history
        self._rng = random.Random(seed)
        self._seen_positions: set[str] = set()
        self._previous_was_own = False

    @cached_property
    def _limited_solver(self) -> Solver:
        return create_node_limited_solver(self.game)

    @cached_property
    def _unlimited_solver(self) -> Solver:
        return Solver(self.game)

    @property
    def rating(self) -> int:
        return compute_rating(self.history.list_attempts())

    def start_attempt(self) -> Attempt:
        puzzle = None if self._previous_was_own else self._find_own_puzzle()
        if puzzle is None:
            puzzle = self.generate_puzzle(self.rating)
        self._previous_was_own = puzzle.is_own
        return Attempt(puzzle, self._unlimited_solver, self.history)

    def generate_puzzle(self, rating: int) -> Puzzle:
        def compute_distance(puzzle: Puzzle) -> int:
            return max(abs(puzzle.rating - rating), RATING_TOLERANCE)

        candidates: list[Puzzle] = []
        node_limit = self._limited_solver.nodes + MAX_NODES
        for _ in range(MAX_GAMES):
            candidates += self._sample_puzzles()
            if not candidates:
                continue
            # Within the tolerance, prefer the board with the fewest stones.
            candidates.sort(key=lambda puzzle: (compute_distance(puzzle), len(puzzle.board.moves)))
            is_within_tolerance = compute_distance(candidates[0]) == RATING_TOLERANCE
            if is_within_tolerance or self._limited_solver.nodes > node_limit:
                break
        if not candidates:
            raise ValueError(f"found no new puzzle for {self.game} in {MAX_GAMES} sampled games")
        self._seen_positions.add(candidates[0].board.moves)
        return candidates[0]

    def _sample_puzzles(self) -> Iterator[Puzzle]:
        """Yield the unseen puzzles of one sampled game."""
        for board, _, optimal_columns in solve_random_endgame(
            self._limited_solver, self.game, self._rng
        ):
            optimal_moves = [column for column in board.legal_moves if column in optimal_columns]
            if len(optimal_moves) == 1 and board.moves not in self._seen_positions:
                with contextlib.suppress(NodeLimitError):
                    if puzzle := create_puzzle(board, self._limited_solver):
                        yield puzzle

    def _find_own_puzzle(self) -> Puzzle | None:
        """Skips mistakes that are rated too high, or whose position has several optimal moves."""
        solver = self._limited_solver
        node_limit = solver.nodes + MAX_NODES
        max_rating = self.rating + OWN_PUZZLE_MARGIN
        for moves in self.history.list_unsolved_mistakes(self.game.size, self.game.connect):
            if moves not in self._seen_positions and solver.nodes < node_limit:
                self._seen_positions.add(moves)
                with contextlib.suppress(NodeLimitError):
                    puzzle = create_puzzle(Board(moves, self.game), solver, is_own=True)
                    if puzzle and puzzle.rating <= max_rating:
                        return puzzle
        return None
