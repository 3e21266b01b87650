"""The graphs of an agent's proven wins. A later search of the same size might not prove them."""

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar
from typing import NamedTuple

from agents.agent import Rng
from agents.search.graph import SearchGraph
from envs import Board

_concurrent_game_count = ContextVar("concurrent_game_count", default=1)


@contextlib.contextmanager
def keep_proofs(game_count: int) -> Iterator[None]:
    """Make agents in the block keep a proof for each of `game_count` interleaved games."""
    token = _concurrent_game_count.set(game_count)
    try:
        yield
    finally:
        _concurrent_game_count.reset(token)


class _Proof(NamedTuple):
    graph: SearchGraph
    board: Board  # After the winning move. Together with `rng` it identifies the game.
    rng: Rng | None  # The reference keeps its id from being reused.


class ProofCache:
    """At most one proof for each random generator, and for the latest game only by default."""

    def __init__(self) -> None:
        self._proofs: dict[int, _Proof] = {}  # By the id of `rng`, oldest first.

    def add_proof(self, graph: SearchGraph, board: Board, rng: Rng | None) -> SearchGraph | None:
        """Take ownership of `graph`. Return an evicted graph for reuse, if there is one."""
        evicted = self._proofs.pop(id(rng), None)
        while len(self._proofs) >= _concurrent_game_count.get():
            evicted = self._proofs.pop(next(iter(self._proofs)))
        self._proofs[id(rng)] = _Proof(graph, board, rng)
        return evicted.graph if evicted else None

    def find_graph(self, board: Board, rng: Rng | None) -> SearchGraph | None:
        """The graph of a win that the side to move has proven earlier in this game."""
        proof = self._proofs.get(id(rng))
        if proof is None or board.player == proof.board.player:  # An agent may play both sides.
            return None
        # Compares stones, not moves: a board created from a grid has an arbitrary move order.
        if any(proof.board.stones(player) & ~board.stones(player) for player in (0, 1)):
            return None
        return proof.graph
