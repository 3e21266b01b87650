"""Ten difficulty levels from one network, with human-like errors.

A heuristic move extends the mover's lines near the last stone, and may fail to detect a win or a
block, especially on a diagonal. Any other move is sampled from a softmax over search values.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import nnet
from agents.agent import DEFAULT_RNG, Analysis, Analyst, Rng, Verdict, require_moves
from agents.search.network_agent import DEFAULT_NODES, NetworkAgent
from agents.value.checkpoint import Checkpoint
from agents.value.softmax import sample_softmax
from dropfour_jit.guards import validate_integer
from envs import Board, rules
from envs.game import UP


class Level(NamedTuple):
    heuristic_move_probability: float
    detection_probability: float  # Of a straight line, in a heuristic move. Squared for a diagonal.
    temperature: float
    nodes: int


LEVELS = {
    1: Level(1.0, 0.5, 0.0, 1),
    2: Level(0.9, 0.8, 0.6, 1),
    3: Level(0.65, 0.9, 0.5, 1),
    4: Level(0.4, 0.95, 0.4, 1),
    5: Level(0.2, 0.98, 0.3, 1),
    6: Level(0.08, 1.0, 0.22, 1),
    7: Level(0.0, 1.0, 0.2, 4),
    8: Level(0.0, 1.0, 0.12, 20),
    9: Level(0.0, 1.0, 0.05, 150),
    10: Level(0.0, 1.0, 0.0, DEFAULT_NODES),
}
TOP_LEVEL = max(LEVELS)  # Deterministic, and identical to a network with no options.
HEURISTIC_TEMPERATURE = 1.0
THREAT_BONUS = 1.5
DISTANCE_PENALTY = 0.4


class LevelledAgent(Analyst):
    def __init__(
        self, network: nnet.Network | Checkpoint, level: int, ms: float | None = None
    ) -> None:
        self.level = LEVELS[validate_integer("level", level, 1, len(LEVELS))]
        self._search = NetworkAgent(network, self.level.nodes, ms)

    def __call__(self, board: Board, rng: Rng = DEFAULT_RNG, /) -> int:
        return self.decide(board, rng)[0]

    def decide(self, board: Board, rng: Rng = DEFAULT_RNG, /) -> tuple[int, bool]:
        """A move, and whether it is part of a proven win. Only the top level keeps a proof."""
        if self.level == LEVELS[TOP_LEVEL]:
            return self._search.decide(board, rng)
        return self.analyse(board, rng).best, False

    def analyse(self, board: Board, rng: Rng = DEFAULT_RNG) -> Analysis:
        analysis = self._search.analyse(board)
        if self.level == LEVELS[TOP_LEVEL]:
            return analysis
        if rng.random() < self.level.heuristic_move_probability:
            best = _select_heuristic_move(board, self.level.detection_probability, rng)
        elif analysis.verdict.score:
            best = analysis.best
        else:
            values = _get_non_losing_values(analysis.columns)
            best = _sample_column(values, self.level.temperature, rng)
        variation = analysis.line if best == analysis.best else (best,)
        return Analysis(best, analysis.columns, variation, analysis.nodes)


def create_network_agent(checkpoint: Checkpoint, options: Mapping[str, Any]) -> Analyst:
    """The agent for a network spec with `options`."""
    agent_class = LevelledAgent if "level" in options else NetworkAgent
    return agent_class(checkpoint, **options)


def _get_non_losing_values(columns: Mapping[int, Verdict]) -> dict[int, float]:
    """The value of each column that is not a proven loss."""
    return {
        column: verdict.value for column, verdict in columns.items() if (verdict.score or 0) >= 0
    }


def _select_heuristic_move(board: Board, detection_probability: float, rng: Rng) -> int:
    game = board.game
    moves = {column: rules.landing(game, board.occupied, column) for column in require_moves(board)}
    for stones in board.own, board.own ^ board.occupied:  # A win first, then a block.
        for column, move in moves.items():
            new_stones = stones | move
            if not rules.has_line(game, new_stones):
                continue
            straight_lines = rules.lines(game, new_stones, UP) | rules.lines(
                game, new_stones, game.right
            )
            probability = detection_probability if straight_lines else detection_probability**2
            if rng.random() < probability:
                return column
    focus_column = board.last_cell[1] if board.last_cell else game.columns // 2
    scores = {}
    for column, move in moves.items():
        threat_count = rules.threats(game, board.own | move, board.occupied).bit_count()
        scores[column] = THREAT_BONUS * threat_count - DISTANCE_PENALTY * abs(column - focus_column)
    return _sample_column(scores, HEURISTIC_TEMPERATURE, rng)


def _sample_column(scores: Mapping[int, float], temperature: float, rng: Rng) -> int:
    index = sample_softmax(list(scores.values()), temperature, rng.random())
    return list(scores)[index]
