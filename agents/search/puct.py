"""Best-first search on a graph: PUCT, with transpositions merged and proven results backed up.

`run_simulations` repeats three steps:

1. `select_leaf` descends from the root along the edges with the highest PUCT score.
2. `evaluate_leaf` expands the leaf, and evaluates its children with the network.
3. `back_up` recomputes each node on the path from its children.

For an outside model, `lockstep` runs the same steps on many graphs at once.

The selection rule is AlphaZero's (Silver and others, 2018), with priors derived from values. The
graph follows Czech, Korus and Kersting (Monte-Carlo Graph Search for AlphaZero, 2020).
"""

import math

from agents.search.graph import (
    ROOT,
    UNBOUNDED,
    SearchGraph,
    add_node,
    compute_home_slot,
    find_or_add_node,
    get_edge_bounds,
    is_proven,
)
from agents.value.evaluator import Evaluator, evaluate_children
from agents.value.lookahead import OPEN, Children, get_candidate_moves, list_children
from dropfour_jit import inline, kernel, prefetch
from envs import rules
from envs.game import Game
from envs.rules import outcome

EXPLORATION = 2.0
PRIOR_TEMPERATURE = 0.5
BEST_CHILD_WEIGHT = 0.7  # Interpolates a node's value between its children's mean and maximum.


@kernel
def set_root(game: Game, graph: SearchGraph, own: int, occupied: int) -> None:
    """Reset the graph to one non-terminal position. Its mirror image gives the same root."""
    counts = graph.counts[0]
    counts.nodes = 0
    counts.edges = 0
    counts.expansions = 0
    for slot in range(len(graph.slots)):
        graph.slots[slot] = 0
    mirrored = rules.mirror(game, own), rules.mirror(game, occupied)
    if mirrored < (own, occupied):
        own, occupied = mirrored
    add_node(graph, own, occupied)


@kernel
def run_simulations(
    game: Game, graph: SearchGraph, evaluator: Evaluator, max_expansions: int
) -> bool:
    """Search until the graph has `max_expansions` in total. Return whether the root is proven."""
    root = graph.nodes[ROOT]
    counts = graph.counts[0]
    while counts.expansions < max_expansions and not is_proven(root):
        path_length = select_leaf(graph)
        leaf_index = graph.path[path_length - 1]
        if graph.nodes[leaf_index].edge_count == 0:
            evaluate_leaf(game, graph, evaluator, leaf_index)
        back_up(graph, path_length)
    return is_proven(root)


@inline
def compute_puct_score(value: float, prior: float, visits: int, exploration: float) -> float:
    """Return the score that selection maximises over the edges a of a node s.

        PUCT(s, a) = Q(s, a) + c * sqrt(1 + N(s)) * P(s, a) / (1 + N(s, a))

    Q is `value`, P is `prior`, and N(s, a) is `visits`. `exploration` is c * sqrt(1 + N(s)), which
    all edges of the node share, with c = EXPLORATION.
    """
    return value + exploration * prior / (1 + visits)


@inline
def select_leaf(graph: SearchGraph) -> int:
    """Descend from the root by highest PUCT score, counting visits. Return the path length.

    `graph.path` receives the node indices. It ends at an unexpanded node, or at the parent of a
    node that was proven through a transposition, in which case `back_up` propagates the proof.
    """
    node_index = ROOT
    path_length = 0
    while not is_proven(graph.nodes[node_index]):
        node = graph.nodes[node_index]
        graph.path[path_length] = node_index
        path_length += 1
        if node.edge_count == 0:
            break
        # The argmax of `compute_puct_score`, cached by the node's last `_update_node`.
        edge = graph.edges[node.first_edge + node.selected_edge]
        edge.visits += 1
        node.visits += 1
        node_index = edge.child
    return path_length


@inline
def evaluate_leaf(game: Game, graph: SearchGraph, evaluator: Evaluator, leaf_index: int) -> None:
    """Expand a leaf, and evaluate its children."""
    expand_node(game, graph, evaluator.tactics, leaf_index, evaluator.children)
    evaluate_children(game, evaluator, graph.nodes[leaf_index].edge_count, count_views(leaf_index))
    store_values_and_priors(graph, leaf_index, evaluator.children)


@inline
def count_views(node_index: int) -> int:
    """The values of the root's children are averaged with their mirror images'."""
    return 2 if node_index == ROOT else 1


@inline
def back_up(graph: SearchGraph, path_length: int) -> None:
    """Update the nodes of `graph.path`, from the leaf to the root."""
    for depth in range(path_length - 1, -1, -1):
        _update_node(graph, graph.path[depth])


@inline
def expand_node(
    game: Game, graph: SearchGraph, tactics: bool, node_index: int, children: Children
) -> None:
    """Add an edge for each candidate move, or at the root for each legal move.

    Afterwards `children[i]` belongs to edge i, and is OPEN if it needs the network.
    """
    node = graph.nodes[node_index]
    counts = graph.counts[0]
    moves = get_candidate_moves(game, tactics and node_index != ROOT, node.own, node.occupied)
    node.edge_count = list_children(game, tactics, node.own, node.occupied, moves, children)
    node.first_edge = counts.edges
    counts.edges += node.edge_count
    counts.expansions += 1

    for child in children[: node.edge_count]:  # Overlaps the cache misses of the lookups.
        slot = compute_home_slot(game, graph, child.own, child.occupied)
        prefetch(graph.nodes, (graph.slots[slot],))

    first_new_index = counts.nodes
    for i in range(node.edge_count):
        child = children[i]
        edge = graph.edges[node.first_edge + i]
        edge.child = find_or_add_node(game, graph, child.own, child.occupied)
        edge.visits = 0
        edge.column = child.column
        edge.side = child.side
        child_node = graph.nodes[edge.child]
        if child.score != OPEN:
            child_node.low = child.side * child.score
            child_node.high = child_node.low
        elif edge.child < first_new_index:  # A transposition already has a value.
            child.score = 0  # Anything but OPEN, so that the network skips it.
            child.value = child.side * child_node.value


@inline
def store_values_and_priors(graph: SearchGraph, node_index: int, children: Children) -> None:
    """Copy the children's values to the graph, with priors softmax(value / PRIOR_TEMPERATURE)."""
    node = graph.nodes[node_index]
    prior_sum = 0.0
    for i in range(node.edge_count):
        value = children[i].value
        edge = graph.edges[node.first_edge + i]
        graph.nodes[edge.child].value = edge.side * value
        edge.prior = math.exp(value / PRIOR_TEMPERATURE)
        prior_sum += edge.prior
    for i in range(node.edge_count):
        graph.edges[node.first_edge + i].prior /= prior_sum


@inline
def _update_node(graph: SearchGraph, node_index: int) -> None:
    """Recompute a node's score bounds, value and `selected_edge` from its children.

    The PUCT argmax is taken in this pass so that `select_leaf` need not read every child again.
    Proven children are excluded from it, and from the visit-weighted mean.
    """
    node = graph.nodes[node_index]
    exploration = EXPLORATION * math.sqrt(node.visits + 1)
    low, high = -UNBOUNDED, -UNBOUNDED
    best_value = -1.0
    weighted_value_sum = 0.0
    visit_sum = 0
    best_puct_score = -math.inf
    selected_edge = 0
    for i in range(node.edge_count):
        edge = graph.edges[node.first_edge + i]
        child = graph.nodes[edge.child]
        value = edge.side * child.value
        best_value = max(best_value, value)
        if child.high - child.low == 2 * UNBOUNDED:  # Fast path: most children have no bounds.
            high = UNBOUNDED
        else:
            child_low, child_high = get_edge_bounds(edge, child)
            low = max(low, child_low)
            high = max(high, child_high)
            if is_proven(child):
                continue
        weighted_value_sum += edge.visits * value
        visit_sum += edge.visits
        puct_score = compute_puct_score(value, edge.prior, edge.visits, exploration)
        # Branch-free argmax, as a branch here would often be mispredicted.
        selected_edge += (i - selected_edge) * (puct_score > best_puct_score)
        best_puct_score = max(best_puct_score, puct_score)

    node.low, node.high = low, high
    node.selected_edge = selected_edge
    mean_value = (weighted_value_sum + best_value) / (visit_sum + 1)
    node_value = mean_value + BEST_CHILD_WEIGHT * (best_value - mean_value)
    node.value = min(max(node_value, outcome(low)), outcome(high))
