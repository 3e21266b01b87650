"""The compiled search against a reference implementation, with a symmetric, exact network."""

import math
from dataclasses import dataclass, field

import numpy as np
import pytest

import nnet
from agents import NetworkAgent
from agents.search.puct import BEST_CHILD_WEIGHT, EXPLORATION, PRIOR_TEMPERATURE
from envs import Board
from tests import naive

LEFT_HALF = np.random.default_rng(0).integers(-200, 200, (6, 4)) / 4096
WEIGHTS = LEFT_HALF[:, [0, 1, 2, 3, 2, 1, 0]].ravel()
NETWORK = nnet.Network.from_weights([nnet.Layer(1, "linear")], [WEIGHTS])
NETWORK.comment = "dropfour encoding=stones tactics=off"


def evaluate_board(board):
    signs = np.array([0, -1, 1] if board.player else [0, 1, -1])
    return signs[board.grid().ravel()] @ WEIGHTS


@dataclass
class Node:
    board: Board
    value: float
    outcomes: tuple[int, int] = (-1, 1)  # Lower and upper bound.
    children: dict = field(default_factory=dict)  # By column, as are the next two.
    priors: dict = field(default_factory=dict)
    visits: dict = field(default_factory=dict)
    selected_column: int | None = None

    @property
    def is_open(self):
        return self.outcomes[0] < self.outcomes[1]


def create_node(board):
    if not board.is_over:
        return Node(board, evaluate_board(board))
    result = 0 if board.winner is None else -1
    return Node(board, result, (result, result))


def expand_node(node, transpositions):
    for column in (c for c in (3, 2, 4, 1, 5, 0, 6) if c in node.board.legal_moves):
        board = node.board.play(column)
        key = frozenset({board, board.mirrored()})
        node.children[column] = transpositions.setdefault(key, create_node(board))
    weights = {c: math.exp(-child.value / PRIOR_TEMPERATURE) for c, child in node.children.items()}
    node.priors = {column: weight / sum(weights.values()) for column, weight in weights.items()}
    node.visits = dict.fromkeys(weights, 0)


def back_up(node):
    children, visits = node.children, node.visits
    columns = [column for column, child in children.items() if child.is_open]
    low = max(-child.outcomes[1] for child in children.values())
    high = max(-child.outcomes[0] for child in children.values())
    node.outcomes = low, high
    best = max(-child.value for child in children.values())
    total = best - sum(visits[column] * children[column].value for column in columns)
    mean = total / (1 + sum(visits[column] for column in columns))
    node.value = np.clip(mean + BEST_CHILD_WEIGHT * (best - mean), *node.outcomes)
    exploration = EXPLORATION * math.sqrt(1 + sum(visits.values()))
    scores = {
        c: exploration * node.priors[c] / (1 + visits[c]) - children[c].value for c in columns
    }
    node.selected_column = max(scores, key=scores.get, default=None)


def run_reference_search(board, expansions):
    root = Node(board, 0)
    transpositions = {}
    while expansions and root.is_open:
        node = root
        path = []
        while node.is_open:
            path.append(node)
            if not node.children:
                expand_node(node, transpositions)
                expansions -= 1
                break
            node.visits[node.selected_column] += 1
            node = node.children[node.selected_column]
        for node in reversed(path):
            back_up(node)
    return {column: -child.value for column, child in root.children.items()}


@pytest.mark.parametrize(("stones", "nodes"), [(1, 150), (12, 60), (26, 200), (33, 40)])
def test_values_match_reference_search(stones, nodes):
    agent = NetworkAgent(NETWORK, nodes)
    for board in map(Board, naive.generate_quiet_positions(stones, 10)):
        board = min(board, board.mirrored(), key=lambda board: (board.own, board.occupied))
        values = {column: verdict.value for column, verdict in agent.analyse(board).columns.items()}
        assert values == pytest.approx(run_reference_search(board, nodes), abs=1e-5)
