"""The search of `puct` on a stack of graphs, with one model call for the leaves of them all."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from agents.search import puct
from agents.search.batch import store_results
from agents.search.graph import ROOT, SearchGraph, get_graph, is_proven
from agents.value.lookahead import CHILD, Bitboards, Children, skip_children
from agents.value.model import ValueModel
from dropfour_jit import kernel
from envs.game import Game

Indices: TypeAlias = NDArray[np.int64]


def run_simulations(
    model: ValueModel, graphs: SearchGraph, indices: Indices, max_expansions: int
) -> None:
    """Search the graphs at `indices` until each has `max_expansions` in total, or is proven.

    They must have equal expansion counts, so that either every leaf is a root or none is.
    """
    game = model.game
    children = np.zeros((len(indices), game.columns), CHILD)
    path_lengths = np.zeros(len(indices), np.int64)
    leaves = graphs, indices, path_lengths, children
    while view_count := _select_and_expand_leaves(game, model.tactics, max_expansions, *leaves):
        model.evaluate_children(children, view_count)
        _back_up_leaves(*leaves)


@kernel
def set_roots(game: Game, graphs: SearchGraph, own: Bitboards, occupied: Bitboards) -> None:
    for index in range(len(own)):
        puct.set_root(game, get_graph(graphs, index), own[index], occupied[index])


@kernel
def store_all_results(
    game: Game,
    graphs: SearchGraph,
    own: Bitboards,
    occupied: Bitboards,
    choices: NDArray[Any],
    moves: NDArray[Any],
) -> None:
    for index in range(len(own)):
        graph = get_graph(graphs, index)
        store_results(game, graph, own[index], occupied[index], choices, moves, index)


@kernel
def _select_and_expand_leaves(
    game: Game,
    tactics: bool,
    max_expansions: int,
    graphs: SearchGraph,
    indices: Indices,
    path_lengths: NDArray[Any],
    children: Children,
) -> int:
    """Expand a leaf of each unfinished graph, into a row of `children`.

    A finished graph gets a path length of 0. Return the leaves' view count, or 0 if there is none.
    """
    view_count = 0
    for row in range(len(indices)):
        graph = get_graph(graphs, indices[row])
        path_lengths[row] = 0
        child_count = 0
        while graph.counts[0].expansions < max_expansions and not is_proven(graph.nodes[ROOT]):
            path_length = puct.select_leaf(graph)
            leaf_index = graph.path[path_length - 1]
            if graph.nodes[leaf_index].edge_count == 0:
                puct.expand_node(game, graph, tactics, leaf_index, children[row])
                path_lengths[row] = path_length
                child_count = graph.nodes[leaf_index].edge_count
                view_count = puct.count_views(leaf_index)
                break
            puct.back_up(graph, path_length)
        skip_children(children[row], child_count)
    return view_count


@kernel
def _back_up_leaves(
    graphs: SearchGraph, indices: Indices, path_lengths: NDArray[Any], children: Children
) -> None:
    for row in range(len(indices)):
        if path_lengths[row]:
            graph = get_graph(graphs, indices[row])
            puct.store_values_and_priors(graph, graph.path[path_lengths[row] - 1], children[row])
            puct.back_up(graph, path_lengths[row])
