"""Replicas: whole learners, each with its own games and replay, that average their weights.

Between two averages is a period of a few rounds. The mean's change over a period is applied as a
Nesterov step, as in DiLoCo (Douillard and others, 2023). One replica is a plain learner.
"""

import dataclasses
import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple, Protocol

import numpy as np

from agents.algorithm.counters import TrainingCounters
from agents.algorithm.learner import Learner, LearnerSettings, LearnerState
from agents.algorithm.sources import SampleSource
from agents.value.checkpoint import Checkpoint
from nnet.threads import ThreadPool
from nnet.vectors import Floats

DIVERGENCE_THRESHOLD = 1e4  # Far above the magnitude of any weight in a converging run.


class Period(NamedTuple):
    """One replica's work between two averages."""

    weights: Floats  # To start from.
    game_indices: range  # If empty, the replica trains on its pending samples instead.
    learning_rate: float
    exploration: float = 1.0


class PeriodResult(NamedTuple):
    weights: Floats
    counters: TrainingCounters


class ReplicaSpec(NamedTuple):
    """All that is needed to create one replica, on any machine."""

    replica_index: int
    checkpoint: Checkpoint
    settings: LearnerSettings
    source: SampleSource
    state: LearnerState | None = None

    def create_learner(self, threads: int = 1) -> Learner:
        checkpoint = Checkpoint.from_network(self.checkpoint)
        learner = Learner(checkpoint, self.settings, self.source, threads, self.replica_index)
        if self.state:
            learner.restore_state(self.state)
        return learner


def train_period(learner: Learner, period: Period) -> PeriodResult:
    """The result shares the learner's weights and counters."""
    weights = learner.network.model.weights
    np.copyto(weights, period.weights)
    round_games = learner.settings.round_games
    for start in range(0, len(period.game_indices), round_games):
        game_indices = period.game_indices[start : start + round_games]
        learner.run_round(game_indices, period.learning_rate, period.exploration)
    if not period.game_indices:
        learner.flush_pending_samples(period.learning_rate)
    return PeriodResult(weights, learner.counters)


class Replicas(Protocol):
    """Where the replicas run. The results are the same anywhere."""

    def __len__(self) -> int: ...

    def warm_up(self) -> None:
        """Compile or load the kernels, without changing any state."""

    def train(self, periods: Sequence[Period]) -> list[PeriodResult]: ...

    def get_states(self) -> list[LearnerState]: ...


class LocalReplicas:
    """Replicas on threads. With more threads than replicas, each replica gets several."""

    def __init__(self, specs: Sequence[ReplicaSpec], threads: int) -> None:
        self._learners = [spec.create_learner(max(threads // len(specs), 1)) for spec in specs]
        self._thread_pool = ThreadPool(min(threads, len(specs)))

    def __len__(self) -> int:
        return len(self._learners)

    def warm_up(self) -> None:
        self._learners[0].warm_up()

    def train(self, periods: Sequence[Period]) -> list[PeriodResult]:
        pairs = zip(self._learners, periods, strict=True)
        return self._thread_pool.map(lambda pair: train_period(*pair), pairs)

    def get_states(self) -> list[LearnerState]:
        return [learner.get_state() for learner in self._learners]


class ReplicatedLearner:
    """Trains the network of `checkpoint` in place, as the average of `replicas`."""

    def __init__(
        self,
        checkpoint: Checkpoint,
        replicas: Replicas,
        outer_momentum: float,
        counters: TrainingCounters | None = None,
        outer_velocity: Floats | None = None,
    ) -> None:
        self.checkpoint = checkpoint
        self.replicas = replicas
        self.counters = dataclasses.replace(counters or TrainingCounters())  # Over all replicas.
        self._weights = checkpoint.network.model.weights
        self._outer_momentum = outer_momentum if len(replicas) > 1 else 0.0
        self.outer_velocity = np.zeros_like(self._weights)
        if outer_velocity is not None:
            np.copyto(self.outer_velocity, outer_velocity)

    def run_period(self, game_count: int, learning_rate: float, exploration: float = 1.0) -> None:
        """Share `game_count` new games among the replicas, and average their weights."""
        replica_count = len(self.replicas)
        offsets = (game_count * index // replica_count for index in range(replica_count + 1))
        game_indices = range(self.counters.games, self.counters.games + game_count)
        weights = self._weights.copy()  # Replicas on a cluster keep their periods, for recovery.
        periods = [
            Period(weights, game_indices[start:end], learning_rate, exploration)
            for start, end in pairwise(offsets)
        ]
        results = self.replicas.train(periods)
        self._average_weights([result.weights for result in results])
        self._sum_counters([result.counters for result in results])

    def flush_pending_samples(self, learning_rate: float) -> None:
        self.run_period(0, learning_rate)

    def _average_weights(self, replica_weights: Sequence[Floats]) -> None:
        """With m the momentum: v = m * v + (mean - weights), and then weights = mean + m * v."""
        with np.errstate(all="ignore"):  # Overflow is reported as divergence.
            mean = sum(replica_weights[1:], start=replica_weights[0]) / len(replica_weights)
            if self._outer_momentum:
                self.outer_velocity *= self._outer_momentum
                self.outer_velocity += mean - self._weights
                mean += self._outer_momentum * self.outer_velocity
        if not np.abs(mean).max() < DIVERGENCE_THRESHOLD:  # Catches NaN.
            raise FloatingPointError(f"training diverged after {self.counters.games:,} games")
        np.copyto(self._weights, mean)

    def _sum_counters(self, counters: Sequence[TrainingCounters]) -> None:
        totals = self.counters
        totals.games = sum(each.games for each in counters)
        totals.positions = sum(each.positions for each in counters)
        totals.learned = sum(each.learned for each in counters)
        totals.pending_sample_count = sum(each.pending_sample_count for each in counters)
        totals.error = math.hypot(*(each.error for each in counters)) / math.sqrt(len(counters))
