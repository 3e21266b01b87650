"""What the agents with the graph search share, whether a network or a model evaluates for it."""

import threading
import time
from abc import abstractmethod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from agents.agent import Analysis, Analyst, Rng, Verdict, require_moves
from agents.search import puct, results
from agents.search.batch import BatchResults, allocate_results, validate_positions
from agents.search.budgets import compute_deadline, validate_ms
from agents.search.graph import create_graph
from agents.search.proofs import ProofCache
from agents.search.results import MOVE_RESULT, NO_COLUMN
from agents.value.lookahead import CHILD, OPEN, Bitboards, Children
from dropfour_jit.guards import validate_integer
from dropfour_jit.pointers import specialise_kernel
from envs import Board, Game

MAX_NODES = 2_000_000
FORCED_MOVE_CHECK_INTERVAL = 100  # In expansions.
MIN_POSITIONS_TO_DEDUPLICATE = 32  # Parallel games often reach the same position.
MAX_NODES_PER_MS = 1000  # An upper bound on search speed, which sizes the graph for `ms`.


class SearchAgent(Analyst):
    """Searches for at most `nodes` expansions and `ms` milliseconds, until the outcome is proven.

    When called for a move rather than an analysis, it also stops once all other moves are proven to
    lose, and it caches the proof of a win for the rest of that game. A position and its mirror
    image get the same search. A lock serialises calls from several threads.
    """

    _NOUN = "network"  # For error messages.
    _NODES_PER_STEP = (
        FORCED_MOVE_CHECK_INTERVAL  # The deadline and Ctrl-C are handled between steps.
    )

    def __init__(
        self, game: Game, tactics: bool, nodes: int | None, ms: float | None, default_nodes: int
    ) -> None:
        self.ms = validate_ms(ms)
        self.options: dict[str, Any] = {"ms": ms} if ms else {}
        if nodes is None and ms is None:
            nodes = default_nodes
        if nodes is not None:
            nodes = validate_integer("nodes", nodes, 1, MAX_NODES)
            self.options["nodes"] = nodes
        reachable_nodes = int(1 + ms * MAX_NODES_PER_MS) if ms else MAX_NODES
        self.nodes = min(nodes or MAX_NODES, reachable_nodes)
        self.game = game
        self.tactics = tactics

        self._lock = threading.Lock()
        self._graph = create_graph(game, self.nodes)
        self._proof_cache = ProofCache()
        self._move_results = np.zeros(game.columns, MOVE_RESULT)
        self._variation = np.zeros(game.cells, np.int64)
        self._load_kernels()

    @abstractmethod
    def evaluate_children(self, children: Children, view_count: int) -> None:
        """Set `value` for each OPEN record of `children`, a contiguous array of any shape."""

    @abstractmethod
    def _search_until(self, expansion_limit: int) -> bool:
        """Search `self._graph` up to that many expansions. Return True if it cannot go on."""

    @abstractmethod
    def _search_batch(self, own: Bitboards, occupied: Bitboards, results: BatchResults) -> None:
        """Search each position with the whole budget, and fill `results`."""

    def _load_kernels(self) -> None:
        graph = self._graph
        position = self.game, graph, 0, 0
        self._set_root = specialise_kernel(puct.set_root, *position)
        self._select_best_column = specialise_kernel(results.select_best_column, *position)
        self._extract_move_results = specialise_kernel(
            results.extract_move_results, *position, self._move_results
        )
        self._extract_principal_variation = specialise_kernel(
            results.extract_principal_variation, *position, self._variation
        )
        self._count_unrefuted_moves = specialise_kernel(results.count_unrefuted_moves, graph)
        self._find_winning_column = specialise_kernel(results.find_winning_column, *position)
        self._is_proven_win = specialise_kernel(results.is_proven_win, graph)

    def __call__(self, board: Board, rng: Rng | None = None, /) -> int:
        return self.decide(board, rng)[0]

    def decide(self, board: Board, rng: Rng | None = None) -> tuple[int, bool]:
        """Return a column, and whether it is part of a proven win, which the agent will convert."""
        self._validate_board(board)
        with self._lock:
            column = self._find_cached_move(board, rng)
            if column != NO_COLUMN:
                return column, True
            self._search(board, stop_when_forced=True)
            column = self._select_best_column(self.game, self._graph, board.own, board.occupied)
            is_proven_win = self._is_proven_win(self._graph)
            if is_proven_win:
                self._cache_proof(board.play(column), rng)
            return column, is_proven_win

    def analyse(self, board: Board, rng: Rng | None = None) -> Analysis:
        self._validate_board(board)
        with self._lock:
            self._search(board)
            position = self.game, self._graph, board.own, board.occupied
            self._extract_move_results(*position, self._move_results)
            move_results = self._move_results.tolist()
            move_count = self._extract_principal_variation(*position, self._variation)
            variation = tuple(self._variation[:move_count].tolist())
            _, _, expansion_count = self._graph.counts.item()
        verdicts = {column: _create_verdict(*move_results[column]) for column in board.legal_moves}
        return Analysis(variation[0], verdicts, variation, expansion_count)

    def choose_all(self, own: ArrayLike, occupied: ArrayLike) -> NDArray[Any]:
        """Return a record of `column` and `value` for each of the (positions,) bitboard pairs."""
        return self._search_positions(own, occupied, with_moves=False)

    def evaluate_moves(self, own: ArrayLike, occupied: ArrayLike) -> NDArray[np.float64]:
        """Return the value of each move for its player: (positions, columns), NaN if illegal."""
        return self._search_positions(own, occupied, with_moves=True)

    def evaluate_positions(self, own: ArrayLike, occupied: ArrayLike) -> NDArray[np.float64]:
        """Return the evaluator's own values for the side to move, with no search."""
        own, occupied = validate_positions(self.game, own, occupied)
        children = np.zeros(len(own), CHILD)
        children["own"] = own
        children["occupied"] = occupied
        children["side"] = 1
        children["score"] = OPEN
        self.evaluate_children(children, view_count=1)
        return children["value"]

    def _search_positions(
        self, own: ArrayLike, occupied: ArrayLike, with_moves: bool
    ) -> NDArray[Any]:
        if self.ms:
            raise ValueError(f"batched search needs a budget in nodes; got ms={self.ms}")
        own, occupied = validate_positions(self.game, own, occupied)
        inverse: Any = slice(None)
        if len(own) >= MIN_POSITIONS_TO_DEDUPLICATE:
            _, unique, inverse = np.unique(own + occupied, return_index=True, return_inverse=True)
            own, occupied = own[unique], occupied[unique]
        batch_results = allocate_results(self.game, len(own), with_moves)
        with self._lock:
            self._search_batch(own, occupied, batch_results)
        output = batch_results.moves["value"] if with_moves else batch_results.choices
        return np.asarray(output[inverse])

    def _validate_board(self, board: Board) -> None:
        require_moves(board)
        if board.game is not self.game:
            raise ValueError(f"this {self._NOUN} plays {self.game}, not {board.game}")

    def _cache_proof(self, board: Board, rng: Rng | None) -> None:
        """Move the current graph to the cache, and reuse the evicted graph for later searches."""
        evicted_graph = self._proof_cache.add_proof(self._graph, board, rng)
        self._graph = evicted_graph or create_graph(self.game, self.nodes)

    def _find_cached_move(self, board: Board, rng: Rng | None) -> int:
        """Return the cached proof's move, or NO_COLUMN. The graph has no node for a forced move."""
        graph = self._proof_cache.find_graph(board, rng)
        if graph is None:
            return NO_COLUMN
        return self._find_winning_column(self.game, graph, board.own, board.occupied)

    def _search(self, board: Board, stop_when_forced: bool = False) -> None:
        deadline = compute_deadline(self.ms)
        self._set_root(self.game, self._graph, board.own, board.occupied)
        expansion_limit = 0
        while True:
            expansion_limit = min(expansion_limit + self._NODES_PER_STEP, self.nodes)
            is_finished = self._search_until(expansion_limit)
            if is_finished or expansion_limit == self.nodes or time.perf_counter() >= deadline:
                return
            may_stop = stop_when_forced and expansion_limit % FORCED_MOVE_CHECK_INTERVAL == 0
            if may_stop and self._count_unrefuted_moves(self._graph) == 1:
                return


def _create_verdict(value: float, is_proven: bool, low: int, high: int) -> Verdict:
    if not is_proven:
        return Verdict(value)
    return Verdict.from_score(low if low > 0 else high, low == high)
