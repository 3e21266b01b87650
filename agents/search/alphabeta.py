"""The baseline `alphabeta`: depth-limited negamax with a simple heuristic."""

import functools
import math
import time
from collections.abc import Callable

from agents.agent import DEFAULT_RNG, Analysis, Analyst, Rng, Verdict, require_moves, sample_element
from agents.search.budgets import compute_deadline, validate_ms
from dropfour_jit import count_bits, inline, kernel
from dropfour_jit.guards import validate_integer
from dropfour_jit.pointers import specialise_kernel
from envs import Board, rules
from envs.game import STANDARD, Game, validate_game

DEFAULT_DEPTH = 6
MAX_DEPTH = 14  # A kernel call cannot be interrupted. This depth limits it to seconds.
EFFECTIVE_BRANCHING_FACTOR = 3  # Predicts the time of the next iteration.
THREAT_POINTS = 6
WIN_POINTS = 1000  # Per unit of exact score. Heuristic points stay well below it.
POINTS_SCALE = 30  # value = tanh(points / POINTS_SCALE)
_INFINITE = 64 * WIN_POINTS


@inline
def _evaluate_stones(game: Game, stones: int, occupied: int) -> int:
    """Return one player's heuristic points, for central stones and for threats."""
    left, right = (game.columns - 1) // 2, game.columns // 2  # Equal for an odd column count.
    centre = rules.column_cells(game, left) | rules.column_cells(game, right)
    near_centre = centre | (centre << game.right) | (centre >> game.right)
    centre_points = count_bits(stones & centre) + 2 * count_bits(stones & near_centre)
    return centre_points + THREAT_POINTS * count_bits(rules.threats(game, stones, occupied))


@kernel
def negamax(game: Game, own: int, occupied: int, depth: int, alpha: int, beta: int) -> int:
    """Return the points for the side to move, or a bound if they are outside alpha..beta."""
    if occupied == game.board:
        return 0
    if rules.winning_moves(game, own, occupied):
        return WIN_POINTS * rules.win_score(game, count_bits(occupied) + 1)
    if depth == 0:
        own_points = _evaluate_stones(game, own, occupied)
        return own_points - _evaluate_stones(game, own ^ occupied, occupied)
    for column in game.centre_first:
        move = rules.landing(game, occupied, column)
        if move and alpha < beta:
            child_own, child_occupied = rules.play(own, occupied, move)
            alpha = max(alpha, -negamax(game, child_own, child_occupied, depth - 1, -beta, -alpha))
    return alpha


class AlphaBeta(Analyst):
    """Counts central stones and threats `depth` plies ahead, and breaks ties at random.

    With `ms` it uses iterative deepening, up to `depth` if that is given. It accepts boards of any
    game, and preloads the kernel for `game`.
    """

    def __init__(
        self, depth: int | None = None, game: Game = STANDARD, ms: float | None = None
    ) -> None:
        self.ms = validate_ms(ms)
        self._is_depth_limited = depth is not None or ms is None
        self.depth = validate_integer(
            "depth", DEFAULT_DEPTH if depth is None else depth, 1, MAX_DEPTH
        )
        _load_negamax(validate_game(game))

    def __call__(self, board: Board, rng: Rng = DEFAULT_RNG, /) -> int:
        return _sample_best_column(self._evaluate_columns(board), rng)

    def analyse(self, board: Board, rng: Rng = DEFAULT_RNG) -> Analysis:
        column_points = self._evaluate_columns(board)
        best = _sample_best_column(column_points, rng)
        verdicts = {column: _create_verdict(points) for column, points in column_points.items()}
        return Analysis(best, verdicts, (best,))

    def _evaluate_columns(self, board: Board) -> dict[int, int]:
        deadline = compute_deadline(self.ms)
        columns = require_moves(board)
        if deadline < math.inf:
            max_depth = self.depth if self._is_depth_limited else board.game.cells
            return _deepen_iteratively(board, deadline, max_depth)
        return {column: _evaluate_child(board.play(column), self.depth) for column in columns}


def _deepen_iteratively(board: Board, deadline: float, max_depth: int) -> dict[int, int]:
    """Return each column's points from the last complete iteration.

    The search stops before a column whose predicted time would exceed `deadline`.
    """
    children = {column: board.play(column) for column in board.legal_moves}
    last_seconds = dict.fromkeys(children, 0.0)
    column_points: dict[int, int] = {}
    empty_cell_count = board.game.cells - len(board.moves)
    for depth in range(1, min(max_depth, empty_cell_count) + 1):
        iteration_points = {}
        for column, child in children.items():
            start_time = time.perf_counter()
            predicted_end = start_time + EFFECTIVE_BRANCHING_FACTOR * last_seconds[column]
            if column_points and predicted_end > deadline:
                return column_points
            iteration_points[column] = _evaluate_child(child, depth)
            last_seconds[column] = time.perf_counter() - start_time
        column_points = iteration_points
        if abs(max(column_points.values())) >= WIN_POINTS:
            break
    return column_points


def _sample_best_column(column_points: dict[int, int], rng: Rng) -> int:
    max_points = max(column_points.values())
    return sample_element(
        [column for column, points in column_points.items() if points == max_points], rng
    )


def _evaluate_child(child: Board, depth: int) -> int:
    """Return the points for the player who moved into `child`. `depth` includes that move."""
    if child.is_over:
        return -WIN_POINTS * (child.final_score or 0)
    search = _load_negamax(child.game)
    return -search(child.game, child.own, child.occupied, depth - 1, -_INFINITE, _INFINITE)


@functools.cache
def _load_negamax(game: Game) -> Callable[..., int]:
    """For Python callers only: Numba cannot link a cached recursive function into a kernel."""
    return specialise_kernel(negamax, game, 0, 0, 0, 0, 0)


def _create_verdict(points: int) -> Verdict:
    if abs(points) >= WIN_POINTS:
        return Verdict.from_score(points // WIN_POINTS)
    return Verdict(math.tanh(points / POINTS_SCALE))
