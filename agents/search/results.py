"""Reading a searched graph: the best move, the principal variation and proven results."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from agents.search.graph import ROOT, UNBOUNDED, SearchGraph, find_slot, get_edge_bounds, is_proven
from dropfour_jit import count_bits, inline, kernel
from envs import rules
from envs.game import Game

LCB_COEFFICIENT = 0.5  # Moves are chosen by value - LCB_COEFFICIENT / sqrt(1 + visits).
NO_COLUMN = -1

# The value and score bounds of a move at the root, for the side that plays it.
MOVE_RESULT = np.dtype(
    [("value", "f8"), ("is_proven", "?"), ("low", "i8"), ("high", "i8")], align=True
)


@inline
def _is_mirror_image(node: Any, own: int, occupied: int) -> bool:
    """The position must be either the node's or its mirror image."""
    return (node.own, node.occupied) != (own, occupied)


@inline
def _orient_column(game: Game, column: int, is_mirrored: bool) -> int:
    return game.columns - 1 - column if is_mirrored else column


@inline
def _select_best_edge(graph: SearchGraph, node_index: int) -> Any:
    """Return the fastest proven win, else the best lower confidence bound, else the slowest loss.

    The node must be expanded.
    """
    node = graph.nodes[node_index]
    best_index = 0
    best_score = -math.inf
    for i in range(node.edge_count):
        edge = graph.edges[node.first_edge + i]
        child = graph.nodes[edge.child]
        low, high = get_edge_bounds(edge, child)
        if is_proven(child):
            selection_score = 2.0 * UNBOUNDED * (low if low > 0 else high)
        else:
            selection_score = edge.side * child.value
            if node.visits > 0:
                selection_score -= LCB_COEFFICIENT / math.sqrt(1 + edge.visits)
        if selection_score > best_score:
            best_index = i
            best_score = selection_score
    return graph.edges[node.first_edge + best_index]


@inline
def _select_column(game: Game, graph: SearchGraph, node_index: int, own: int, occupied: int) -> int:
    """Return the best column in a position that is the node's or its mirror image."""
    is_mirrored = _is_mirror_image(graph.nodes[node_index], own, occupied)
    return _orient_column(game, _select_best_edge(graph, node_index).column, is_mirrored)


@kernel
def select_best_column(game: Game, graph: SearchGraph, own: int, occupied: int) -> int:
    """Return the best column in the root position, oriented like `own` and `occupied`."""
    return _select_column(game, graph, ROOT, own, occupied)


@kernel
def extract_move_results(
    game: Game, graph: SearchGraph, own: int, occupied: int, results: NDArray[Any]
) -> None:
    """Write the root's legal columns to `results`, a (columns,) MOVE_RESULT array."""
    root = graph.nodes[ROOT]
    is_mirrored = _is_mirror_image(root, own, occupied)
    for edge in graph.edges[root.first_edge : root.first_edge + root.edge_count]:
        child = graph.nodes[edge.child]
        result = results[_orient_column(game, edge.column, is_mirrored)]
        result.value = edge.side * child.value
        result.is_proven = is_proven(child)
        result.low, result.high = get_edge_bounds(edge, child)


@kernel
def extract_principal_variation(
    game: Game, graph: SearchGraph, own: int, occupied: int, columns: NDArray[np.int64]
) -> int:
    """Write the best moves and the forced replies to `columns` (cells,). Return their count."""
    root = graph.nodes[ROOT]
    is_mirrored = _is_mirror_image(root, own, occupied)
    own, occupied = root.own, root.occupied
    node_index = ROOT
    move_count = 0
    while occupied != game.board and not rules.has_line(game, own ^ occupied):
        node = graph.nodes[node_index]
        # An edge skips forced replies, so its child can be several plies ahead.
        has_reached_node = count_bits(node.occupied) <= count_bits(occupied)
        if has_reached_node and node.edge_count:
            edge = _select_best_edge(graph, node_index)
            column = _orient_column(game, edge.column, _is_mirror_image(node, own, occupied))
            node_index = edge.child
        elif has_reached_node and not is_proven(node):
            break
        else:
            moves = rules.sensible_moves(game, own, occupied)
            opponent_threats = rules.threats(game, own ^ occupied, occupied)
            column = rules.column_of(game, (moves & opponent_threats) or moves)
        columns[move_count] = _orient_column(game, column, is_mirrored)
        move_count += 1
        own, occupied = rules.play(own, occupied, rules.landing(game, occupied, column))
    return move_count


@kernel
def count_unrefuted_moves(graph: SearchGraph) -> int:
    """Count the root's moves that are not proven to lose."""
    root = graph.nodes[ROOT]
    move_count = 0
    for edge in graph.edges[root.first_edge : root.first_edge + root.edge_count]:
        _, high = get_edge_bounds(edge, graph.nodes[edge.child])
        if high >= 0:
            move_count += 1
    return move_count


@kernel
def find_winning_column(game: Game, graph: SearchGraph, own: int, occupied: int) -> int:
    """Return the proven winning column of a position below the root, or NO_COLUMN."""
    node_index = graph.slots[find_slot(game, graph, own, occupied)]
    node = graph.nodes[node_index]
    if node_index == ROOT or node.edge_count == 0 or node.low <= 0:
        return NO_COLUMN
    return _select_column(game, graph, node_index, own, occupied)


@kernel
def is_proven_win(graph: SearchGraph) -> bool:
    return bool(graph.nodes[ROOT].low > 0)
