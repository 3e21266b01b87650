"""The agent that combines a value network with the graph search, fused in one kernel."""

from typing import Any

import nnet
from agents.search import puct
from agents.search.batch import BatchResults, search_positions
from agents.search.search_agent import SearchAgent
from agents.value.checkpoint import Checkpoint
from agents.value.evaluator import create_evaluator, evaluate_many_children
from agents.value.lookahead import Bitboards, Children
from dropfour_jit.pointers import specialise_kernel

DEFAULT_NODES = 3000
NODES_PER_BATCH = 10_000  # Python handles Ctrl-C between kernel calls.


class NetworkAgent(SearchAgent):
    """A `SearchAgent` that evaluates positions with its own copy of `network`."""

    def __init__(
        self, network: nnet.Network | Checkpoint, nodes: int | None = None, ms: float | None = None
    ) -> None:
        self.checkpoint = Checkpoint.from_network(network)
        self.network = self.checkpoint.network
        super().__init__(self.checkpoint.game, self.checkpoint.tactics, nodes, ms, DEFAULT_NODES)
        self._evaluator = create_evaluator(self.checkpoint)
        self._run_simulations = specialise_kernel(
            puct.run_simulations, self.game, self._graph, self._evaluator, 0
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.checkpoint, self.options.get("nodes"), self.ms)

    def evaluate_children(self, children: Children, view_count: int) -> None:
        with self._lock:
            evaluate_many_children(self.game, self._evaluator, children.reshape(-1), view_count)

    def _search_until(self, expansion_limit: int) -> bool:
        return self._run_simulations(self.game, self._graph, self._evaluator, expansion_limit)

    def _search_batch(self, own: Bitboards, occupied: Bitboards, results: BatchResults) -> None:
        chunk_size = max(1, NODES_PER_BATCH // self.nodes)
        for start in range(0, len(own), chunk_size):
            chunk = slice(start, start + chunk_size)
            arrays = own[chunk], occupied[chunk], results.choices[chunk], results.moves[chunk]
            search_positions(self.game, self._graph, self._evaluator, self.nodes, *arrays)
