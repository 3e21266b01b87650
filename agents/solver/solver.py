"""The exact solver, and the agent `perfect`."""

import operator
import threading
from collections.abc import Callable
from functools import partial
from typing import Any

import nnet
from agents.agent import DEFAULT_RNG, Analysis, Analyst, Rng, Verdict, require_moves, sample_element
from agents.solver.book import create_empty_book, open_book
from agents.solver.null_window import UNFINISHED, create_solver_state, resume_search, start_search
from agents.solver.table import SCORE_LIMIT, create_table
from agents.value.champion import load_champion
from agents.value.checkpoint import Checkpoint
from agents.value.evaluator import Evaluator, create_evaluator
from dropfour_jit.guards import validate_integer
from dropfour_jit.pointers import specialise_kernel
from envs import Board
from envs.board import validate_board
from envs.game import STANDARD, Game, validate_game

TABLE_MEGABYTES = 64
MAX_MEGABYTES = 4096
NODES_PER_CALL = 200_000  # Python handles Ctrl-C only between kernel calls.


class Solver(Analyst):
    """Exact scores for the side to move: 0 draws, and a win is `rules.win_score`.

    It accepts boards of any game, and preloads the kernel for `game`. `network` only orders moves,
    in its own game, and never affects a score; the standard game defaults to the champion.
    `on_progress` receives the total node count during a long search, and may raise to cancel it.
    As an agent it picks a random optimal move. A lock serialises calls from several threads.
    """

    SETTABLE = ("on_progress",)

    def __init__(
        self,
        game: Game | None = None,
        *,
        book: bool = True,
        megabytes: int = TABLE_MEGABYTES,
        network: nnet.Network | Checkpoint | None = None,
        on_progress: Callable[[int], object] | None = None,
    ) -> None:
        self.book = bool(book)
        self.on_progress = on_progress
        self.megabytes = validate_integer("megabytes", megabytes, 1, MAX_MEGABYTES)
        self._checkpoint = None if network is None else Checkpoint.from_network(network)
        self._lock = threading.RLock()
        self._is_searching = False
        if game is None:
            game = self._checkpoint.game if self._checkpoint else STANDARD
        self._initialise_game(validate_game(game), node_count=0)

    def _initialise_game(self, game: Game, node_count: int) -> None:
        """Allocate an empty table and load the kernels, so that no timed search includes that."""
        book = open_book() if self.book and game is STANDARD else create_empty_book()
        state = create_solver_state(game, create_table(self.megabytes), book)
        evaluator = self._create_evaluator(game)
        state.progress["nodes"] = node_count
        self._start_search = specialise_kernel(start_search, game, state, 0, 0, 0, 0)
        self._resume_search = specialise_kernel(resume_search, game, state, evaluator, 0)
        self._game = game
        self._state = state
        self._evaluator = evaluator

    def _create_evaluator(self, game: Game) -> Evaluator | None:
        if self._checkpoint and self._checkpoint.game is game:
            return create_evaluator(self._checkpoint)
        if game is STANDARD:
            return create_evaluator(Checkpoint.from_network(load_champion()))
        return None

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy starts with an empty table, and has no `on_progress` callback."""
        options = {"book": self.book, "megabytes": self.megabytes, "network": self._checkpoint}
        return partial(Solver, **options), (self._game,)  # type: ignore[arg-type]

    @property
    def nodes(self) -> int:
        return int(self._state.progress[0]["nodes"])

    def score(self, board: Board, low: int = -SCORE_LIMIT, high: int = SCORE_LIMIT) -> int:
        """Return the score, clamped to low..high. A narrower range is faster."""
        low = _validate_bound("low", low)
        high = _validate_bound("high", high)
        if low > high:
            raise ValueError(f"low must not exceed high: the range {low}..{high} is empty")
        if validate_board(board).is_over:
            return min(max(board.final_score or 0, low), high)
        if high < -SCORE_LIMIT or low > SCORE_LIMIT:  # Such a bound might overflow int64.
            return high if high < 0 else low
        with self._lock:
            if self._is_searching:
                raise RuntimeError("on_progress cannot use the solver that called it")
            try:
                self._is_searching = True
                return self._search(board, max(low, -SCORE_LIMIT), min(high, SCORE_LIMIT))
            finally:
                self._is_searching = False

    def _search(self, board: Board, low: int, high: int) -> int:
        if board.game is not self._game:
            self._initialise_game(board.game, self.nodes)
        self._start_search(self._game, self._state, board.own, board.occupied, low, high)
        while True:
            score = self._resume_search(self._game, self._state, self._evaluator, NODES_PER_CALL)
            if score != UNFINISHED:
                return score
            if self.on_progress:
                self.on_progress(self.nodes)

    def outcome(self, board: Board) -> int:
        """Return the sign of the score: 1, 0 or -1."""
        return self.score(board, -1, 1)

    def scores(self, board: Board, weak: bool = False) -> dict[int, int]:
        """Return each legal column's score for the side that plays it; only the sign if `weak`."""
        solve = self.outcome if weak else self.score
        return {column: -solve(board.play(column)) for column in require_moves(board)}

    def __call__(self, board: Board, rng: Rng = DEFAULT_RNG, /) -> int:
        columns = list(require_moves(board))
        score = self.score(board)
        while True:
            column = sample_element(columns, rng)
            columns.remove(column)
            if not columns or self.score(board.play(column), -score, 1 - score) == -score:
                return column

    def analyse(self, board: Board, rng: Rng = DEFAULT_RNG) -> Analysis:
        nodes_before = self.nodes
        columns = {
            column: Verdict.from_score(score) for column, score in self.scores(board).items()
        }
        variation = []
        while not board.is_over:
            variation.append(self(board, rng))
            board = board.play(variation[-1])
        return Analysis(variation[0], columns, tuple(variation), self.nodes - nodes_before)


def _validate_bound(name: str, value: int) -> int:
    try:
        return operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an integer; got {value!r}") from None
