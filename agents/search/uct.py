"""The baseline `mcts`: UCT with random playouts.

Each iteration of `_run_playouts` selects a node, expands it, simulates a random game, and backs up
the result. The tree always takes an immediate win, and avoids an immediate loss.
"""

import math
import time
from typing import Any

import numpy as np
from numpy.typing import NDArray

from agents.agent import DEFAULT_RNG, Analysis, Analyst, Rng, Verdict, require_moves
from agents.search.budgets import compute_deadline, validate_ms
from dropfour_jit import inline, kernel
from dropfour_jit.guards import validate_integer
from envs import Board, rules
from envs.game import STANDARD, Game, validate_game
from envs.rng import RngState, create_rng, sample_move

DEFAULT_PLAYOUTS = 1000
MAX_PLAYOUTS = 2_000_000
PLAYOUTS_PER_CALL = 50_000  # Python handles Ctrl-C only between kernel calls.
PLAYOUTS_PER_DEADLINE_CHECK = 200
MAX_PLAYOUTS_PER_MS = 10_000  # An upper bound on search speed, which sizes the tree for `ms`.
EXPLORATION = 1.4

ROOT = 0  # As a `first_child` or `next_sibling`, 0 means none.
NODE = np.dtype(
    [
        ("move", "i8"),
        ("untried_moves", "i8"),
        ("result_sum", "f8"),  # For the player who made `move`.
        ("visits", "i4"),
        ("parent", "i4"),
        ("first_child", "i4"),
        ("next_sibling", "i4"),
    ]
)


@kernel
def _run_playouts(
    game: Game,
    tree: NDArray[Any],
    rng: RngState,
    root_own: int,
    root_occupied: int,
    max_playouts: int,
) -> None:
    """Search until the root has `max_playouts` visits.

    `tree` is a zero-initialised (max_playouts + 1,) NODE array. Playout n may add node n.
    """
    for playout in range(tree[ROOT].visits + 1, max_playouts + 1):
        node_index, own, occupied = _select_leaf(tree, root_own, root_occupied)
        if tree[node_index].untried_moves:
            own, occupied = _expand_node(game, tree, rng, node_index, playout, own, occupied)
            node_index = playout
        result = _simulate_game(game, own, occupied, rng)
        _back_up(tree, node_index, result)


@inline
def _select_child(tree: NDArray[Any], parent_index: int) -> int:
    """Return the child with the highest UCB1 = Q + EXPLORATION * sqrt(ln N(parent) / N(child))."""
    exploration = EXPLORATION * math.sqrt(math.log(tree[parent_index].visits))
    best_index = 0
    best_score = -math.inf
    child_index = tree[parent_index].first_child
    while child_index:
        child = tree[child_index]
        ucb_score = child.result_sum / child.visits + exploration / math.sqrt(child.visits)
        if ucb_score > best_score:
            best_index = child_index
            best_score = ucb_score
        child_index = child.next_sibling
    return best_index


@inline
def _select_leaf(tree: NDArray[Any], own: int, occupied: int) -> tuple[int, int, int]:
    """Descend to a node that is terminal or has untried moves. Return its index and position."""
    node_index = ROOT
    while tree[node_index].first_child and not tree[node_index].untried_moves:
        node_index = _select_child(tree, node_index)
        own, occupied = rules.play(own, occupied, tree[node_index].move)
    return node_index, own, occupied


@inline
def _expand_node(
    game: Game,
    tree: NDArray[Any],
    rng: RngState,
    parent_index: int,
    child_index: int,
    own: int,
    occupied: int,
) -> tuple[int, int]:
    """Add a child for a random untried move of the parent, and return the child's position."""
    parent, child = tree[parent_index], tree[child_index]
    child.move = sample_move(rng, parent.untried_moves)
    own, occupied = rules.play(own, occupied, child.move)
    if not rules.has_line(game, own ^ occupied):
        child.untried_moves = rules.sensible_moves(game, own, occupied)
    child.parent = parent_index
    child.next_sibling = parent.first_child
    parent.untried_moves ^= child.move
    parent.first_child = child_index
    return own, occupied


@inline
def _simulate_game(game: Game, own: int, occupied: int, rng: RngState) -> float:
    """Play randomly to the end. Return the result for the player who moved into this position."""
    result = 1.0
    while not rules.has_line(game, own ^ occupied):
        if occupied == game.board:
            return 0.0
        move = sample_move(rng, rules.playable(game, occupied))
        own, occupied = rules.play(own, occupied, move)
        result = -result
    return result


@inline
def _back_up(tree: NDArray[Any], node_index: int, result: float) -> None:
    while node_index != ROOT:
        node = tree[node_index]
        node.visits += 1
        node.result_sum += result
        node_index = node.parent
        result = -result
    tree[ROOT].visits += 1


class UctAgent(Analyst):
    """Plays the most visited move after at most `nodes` playouts and `ms` milliseconds.

    It accepts boards of any game, and preloads the kernel for `game`.
    """

    def __init__(
        self, nodes: int | None = None, game: Game = STANDARD, ms: float | None = None
    ) -> None:
        self.ms = validate_ms(ms)
        if nodes is None:
            nodes = int(min(MAX_PLAYOUTS, 1 + ms * MAX_PLAYOUTS_PER_MS)) if ms else DEFAULT_PLAYOUTS
        self.nodes = validate_integer("nodes", nodes, 1, MAX_PLAYOUTS)
        # Load the kernel now, so that the first move's time limit does not include it.
        _run_playouts(validate_game(game), np.zeros(1, NODE), create_rng(), 0, 0, 0)

    def analyse(self, board: Board, rng: Rng = DEFAULT_RNG) -> Analysis:
        require_moves(board)
        tree = self._search(board, rng)
        verdicts = {}
        visits = {}
        child_index = tree[ROOT]["first_child"]
        while child_index:
            child = tree[child_index]
            column = rules.column_of(board.game, int(child["move"]))
            verdicts[column] = Verdict(float(child["result_sum"] / child["visits"]))
            visits[column] = child["visits"]
            child_index = child["next_sibling"]
        best = max(visits, key=visits.__getitem__)
        return Analysis(best, dict(sorted(verdicts.items())), (best,), int(tree[ROOT]["visits"]))

    def _search(self, board: Board, rng: Rng) -> NDArray[Any]:
        deadline = compute_deadline(self.ms)
        rng_state = create_rng(int(rng.random() * 2**53))
        tree = np.zeros(self.nodes + 1, NODE)
        tree[ROOT]["untried_moves"] = rules.sensible_moves(board.game, board.own, board.occupied)
        chunk_size = PLAYOUTS_PER_DEADLINE_CHECK if deadline < math.inf else PLAYOUTS_PER_CALL
        for playout_count in range(0, self.nodes, chunk_size):
            playout_limit = min(playout_count + chunk_size, self.nodes)
            _run_playouts(board.game, tree, rng_state, board.own, board.occupied, playout_limit)
            if time.perf_counter() >= deadline:
                break
        return tree
