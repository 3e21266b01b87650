"""The search graph: nodes, edges, and a hash table that merges transpositions.

A node is a position after its forced replies, and is shared with its mirror image. Values and
scores are for the side to move at their node. Multiplying by an edge's `side` (1 or -1) converts
the child's value to the parent's perspective.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dropfour_jit import inline, view, wrapping_add
from envs import hashing, rules
from envs.game import Game

ROOT = 0
UNBOUNDED = 64  # Greater than any score.

# Indices are unsigned, so that Numba omits the check for a negative index.
NODE = np.dtype(
    [
        ("own", "i8"),
        ("occupied", "i8"),
        ("value", "f4"),
        ("visits", "i4"),
        ("first_edge", "u4"),
        ("edge_count", "i1"),  # 0 until the node is expanded.
        ("selected_edge", "u1"),  # The edge with the highest PUCT score, relative to `first_edge`.
        ("low", "i1"),  # The exact score is in low..high.
        ("high", "i1"),
    ],
    align=True,
)
EDGE = np.dtype(
    [("child", "u4"), ("visits", "i4"), ("prior", "f4"), ("column", "i1"), ("side", "i1")],
    align=True,
)
COUNTS = np.dtype([("nodes", "i8"), ("edges", "i8"), ("expansions", "i8")])


class SearchGraph(NamedTuple):
    nodes: NDArray[Any]  # (capacity,) NODE
    edges: NDArray[Any]  # (capacity,) EDGE
    slots: NDArray[np.uint32]  # Hash table of node indices. 0 is empty, as no edge leads to ROOT.
    counts: NDArray[Any]  # (1,) COUNTS
    path: NDArray[np.uint32]  # (cells + 1,) Node indices of the current simulation, from ROOT.


def create_graph(game: Game, max_expansions: int, shape: tuple[int, ...] = ()) -> SearchGraph:
    """Preallocate a graph. Its memory pages are not touched until the search uses them.

    With a `shape` of (n,), the result is a stack of n graphs: each array has that leading axis.
    """
    capacity = 1 + max_expansions * game.columns
    return SearchGraph(
        nodes=np.empty((*shape, capacity), NODE),
        edges=np.empty((*shape, capacity), EDGE),
        slots=np.zeros((*shape, 1 << capacity.bit_length()), np.uint32),
        counts=np.zeros((*shape, 1), COUNTS),
        path=np.empty((*shape, game.cells + 1), np.uint32),
    )


@view
def get_graph(graphs: SearchGraph, index: int) -> SearchGraph:
    """Return a view of one graph of a stack."""
    nodes, edges, slots, counts, path = graphs
    return SearchGraph(nodes[index], edges[index], slots[index], counts[index], path[index])


def copy_graph(source: SearchGraph, target: SearchGraph) -> None:
    """Copy only the part in use. The graphs must have the same capacity."""
    node_count, edge_count, _ = source.counts.item()
    target.nodes[:node_count] = source.nodes[:node_count]
    target.edges[:edge_count] = source.edges[:edge_count]
    target.slots[:] = source.slots
    target.counts[:] = source.counts


@inline
def is_proven(node: Any) -> bool:
    """Whether the outcome is proven. The exact score may still be unknown."""
    return bool((node.low > 0) | (node.high < 0) | (node.low == node.high))  # Branch-free.


@inline
def get_edge_bounds(edge: Any, child: Any) -> tuple[int, int]:
    """Return the child's score bounds from the parent's perspective."""
    signed_low = edge.side * child.low
    signed_high = edge.side * child.high
    return min(signed_low, signed_high), max(signed_low, signed_high)


@inline
def add_node(graph: SearchGraph, own: int, occupied: int) -> int:
    """Append an unexpanded node, and return its index."""
    node_index: int = graph.counts[0].nodes
    graph.counts[0].nodes += 1
    node = graph.nodes[node_index]
    node.own, node.occupied = own, occupied
    node.low, node.high = -UNBOUNDED, UNBOUNDED
    node.value = 0.0
    node.visits = 0
    node.edge_count = 0
    return node_index


@inline
def compute_home_slot(game: Game, graph: SearchGraph, own: int, occupied: int) -> int:
    """Return the slot at which linear probing starts."""
    position_hash = hashing.hash_key(rules.position_key(game, own, occupied))
    return hashing.get_slot_index(position_hash, len(graph.slots))


@inline
def find_slot(game: Game, graph: SearchGraph, own: int, occupied: int) -> int:
    """Return the slot of the position or its mirror image, or else the empty slot to insert at."""
    key = wrapping_add(own, occupied)
    mirrored_key = rules.mirror(game, key)
    slot = compute_home_slot(game, graph, own, occupied)
    while graph.slots[slot]:
        node = graph.nodes[graph.slots[slot]]
        node_key = wrapping_add(node.own, node.occupied)
        if (node_key == key) | (node_key == mirrored_key):
            break
        slot = (slot + 1) & (len(graph.slots) - 1)
    return slot


@inline
def find_or_add_node(game: Game, graph: SearchGraph, own: int, occupied: int) -> int:
    slot = find_slot(game, graph, own, occupied)
    if graph.slots[slot] == 0:
        graph.slots[slot] = add_node(graph, own, occupied)
    return int(graph.slots[slot])
