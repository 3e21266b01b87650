"""Validation of a network on solved positions. The results never affect the weights."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from agents.algorithm.replay import Samples
from agents.evaluation.measurement import count_mistakes
from agents.evaluation.solved import SolvedPosition
from agents.evaluation.suites import get_value_positions, load_suite, solve_sample_endgame
from agents.search.network_agent import NetworkAgent
from agents.value.checkpoint import Checkpoint
from dropfour_jit import IS_JIT_DISABLED
from envs.game import STANDARD, Game

MAX_HELD_OUT_SAMPLES = 10_000  # More would slow each validation, and hardly lower its noise.


class ValidationSet:
    """The validation set of `game`: positions for testing moves, and for testing values."""

    def __init__(self, game: Game, held_out_samples: Samples | None = None) -> None:
        self._held_out_samples = held_out_samples
        if IS_JIT_DISABLED:  # As plain Python, the full set would take minutes per validation.
            self._move_positions = value_positions = solve_sample_endgame(game)
        else:
            suite = load_suite(game, for_validation=True)
            self._move_positions = [position for group in suite.values() for position in group]
            value_positions = get_value_positions(game)
        self._move_bitboards = _extract_bitboards(self._move_positions)
        self._value_bitboards = _extract_bitboards(value_positions)
        self._outcomes = np.sign([position.score for position in value_positions])
        self._has_separate_value_positions = game is not STANDARD

    def compute_metrics(self, checkpoint: Checkpoint, nodes: int = 1) -> dict[str, float]:
        """The mistake rate of the moves, and the RMS error of the values against true outcomes."""
        agent = NetworkAgent(checkpoint, nodes)
        results = agent.choose_all(*self._move_bitboards)
        mistake_count = count_mistakes(self._move_positions, results["column"].tolist())
        if self._has_separate_value_positions:
            results = agent.choose_all(*self._value_bitboards)
        value_error = np.sqrt(np.square(results["value"] - self._outcomes).mean())
        metrics = {
            "mistakes": round(mistake_count / len(self._move_positions), 5),
            "value_error": round(float(value_error), 5),
            "value_positions": len(self._outcomes),
        }
        if self._held_out_samples is not None and len(self._held_out_samples):
            metrics |= _compute_held_out_metrics(agent, self._held_out_samples)
        return metrics

    def compute_mistake_rate(self, checkpoint: Checkpoint) -> float:
        return self.compute_metrics(checkpoint)["mistakes"]


def _compute_held_out_metrics(agent: NetworkAgent, samples: Samples) -> dict[str, float]:
    """The RMS error of the network's own values, with no lookahead."""
    samples = samples[:: math.ceil(len(samples) / MAX_HELD_OUT_SAMPLES)]
    values = agent.evaluate_positions(samples["own"], samples["occupied"])
    error = np.sqrt(np.square(values - samples["target"]).mean())
    return {"held_out_error": round(float(error), 5), "held_out_positions": len(samples)}


def _extract_bitboards(positions: Sequence[SolvedPosition]) -> tuple[NDArray[Any], NDArray[Any]]:
    own = np.array([position.board.own for position in positions], np.int64)
    occupied = np.array([position.board.occupied for position in positions], np.int64)
    return own, occupied
