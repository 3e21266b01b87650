"""The agent that puts an outside model under the graph search, and batches its calls."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from agents.agent import Rng
from agents.search import lockstep
from agents.search.batch import BatchResults
from agents.search.graph import SearchGraph, copy_graph, create_graph, get_graph
from agents.search.results import NO_COLUMN
from agents.search.search_agent import FORCED_MOVE_CHECK_INTERVAL, SearchAgent
from agents.value.lookahead import Bitboards, Children
from agents.value.model import DEFAULT_BATCH_SIZE, ModelFunction, ValueModel
from dropfour_jit.guards import validate_integer
from envs import Board, Game
from envs.game import STANDARD, validate_game

DEFAULT_MODEL_NODES = 200
MAX_CONCURRENT_EXPANSIONS = 800_000  # Over all graphs of a batch: about 300 MB on 7 columns.


class ModelAgent(SearchAgent):
    """A `SearchAgent` that evaluates positions with `model`.

    `model` gets float32 observations of shape (n, rows, columns, 2), with the top row first and the
    mover's stones in plane 0, and returns n values from -1 to 1 for the side to move. n is at most
    `batch_size`. With `tactics`, it never gets a position that a win at once or a forced move
    decides.
    """

    _NOUN = "model"
    _NODES_PER_STEP = 1  # One call of a model may take milliseconds.

    def __init__(
        self,
        model: ModelFunction | ValueModel,
        nodes: int | None = None,
        ms: float | None = None,
        *,
        game: Game | None = None,
        tactics: bool = True,
        batch_size: int = DEFAULT_BATCH_SIZE,
    ) -> None:
        if not isinstance(model, ValueModel):
            if not callable(model):
                raise TypeError(f"model must be a function of observations; got {model!r}")
            game = STANDARD if game is None else validate_game(game)
            batch_size = validate_integer("batch_size", batch_size, 1)
            model = ValueModel(model, game, bool(tactics), batch_size)
        self.value_model = model
        super().__init__(model.game, model.tactics, nodes, ms, DEFAULT_MODEL_NODES)
        self._graph_count = max(1, min(model.batch_size, MAX_CONCURRENT_EXPANSIONS // self.nodes))

    @property
    def __name__(self) -> str:
        function = self.value_model.function
        return str(getattr(function, "__name__", type(function).__name__))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.value_model, self.options.get("nodes"), self.ms)

    def decide_all(self, boards: Sequence[Board], rngs: Sequence[Rng]) -> list[tuple[int, bool]]:
        """What `decide` returns for each board and the generator of its game."""
        for board in boards:
            self._validate_board(board)
        with self._lock:
            decisions = [
                (self._find_cached_move(board, rng), True)
                for board, rng in zip(boards, rngs, strict=True)
            ]
            pending = [index for index, (column, _) in enumerate(decisions) if column == NO_COLUMN]
            chunk_count = math.ceil(len(pending) / self._graph_count)
            for chunk_index in range(chunk_count):
                # Strided, as a chunk of easy positions alone would soon give only small batches.
                chunk = pending[chunk_index::chunk_count]
                graphs = self._search_until_forced([boards[index] for index in chunk])
                for graph_index, index in enumerate(chunk):
                    graph = get_graph(graphs, graph_index)
                    decisions[index] = self._read_decision(graph, boards[index], rngs[index])
        return decisions

    def evaluate_children(self, children: Children, view_count: int) -> None:
        with self._lock:
            self.value_model.evaluate_children(children, view_count)

    def _read_decision(self, graph: SearchGraph, board: Board, rng: Rng) -> tuple[int, bool]:
        column = self._select_best_column(self.game, graph, board.own, board.occupied)
        is_proven_win = self._is_proven_win(graph)
        if is_proven_win:
            copy_graph(graph, self._graph)  # A view would keep the whole stack in memory.
            self._cache_proof(board.play(column), rng)
        return column, is_proven_win

    def _search_until_forced(self, boards: Sequence[Board]) -> SearchGraph:
        own = np.array([board.own for board in boards], np.int64)
        occupied = np.array([board.occupied for board in boards], np.int64)
        graphs = self._create_graphs(own, occupied)
        indices = list(range(len(boards)))
        for expansion_count in range(0, self.nodes, FORCED_MOVE_CHECK_INTERVAL):
            limit = min(expansion_count + FORCED_MOVE_CHECK_INTERVAL, self.nodes)
            lockstep.run_simulations(self.value_model, graphs, np.array(indices, np.int64), limit)
            if limit < self.nodes:
                indices = [
                    index
                    for index in indices
                    if self._count_unrefuted_moves(get_graph(graphs, index)) > 1
                ]
        return graphs

    def _search_until(self, expansion_limit: int) -> bool:
        graphs = SearchGraph(*(array[np.newaxis] for array in self._graph))
        lockstep.run_simulations(self.value_model, graphs, np.zeros(1, np.int64), expansion_limit)
        _, _, expansion_count = self._graph.counts.item()
        return bool(expansion_count < expansion_limit)

    def _search_batch(self, own: Bitboards, occupied: Bitboards, results: BatchResults) -> None:
        for start in range(0, len(own), self._graph_count):
            chunk = slice(start, start + self._graph_count)
            positions = own[chunk], occupied[chunk]
            graphs = self._create_graphs(*positions)
            indices = np.arange(len(graphs.counts), dtype=np.int64)
            lockstep.run_simulations(self.value_model, graphs, indices, self.nodes)
            outputs = results.choices[chunk], results.moves[chunk]
            lockstep.store_all_results(self.game, graphs, *positions, *outputs)

    def _create_graphs(self, own: Bitboards, occupied: Bitboards) -> SearchGraph:
        graphs = create_graph(self.game, self.nodes, (len(own),))
        lockstep.set_roots(self.game, graphs, own, occupied)
        return graphs
