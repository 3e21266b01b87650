"""One round of training: new samples from a source, and gradient updates from the replay buffer."""

import dataclasses
import math
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import nnet
from agents.algorithm.counters import TrainingCounters
from agents.algorithm.replay import ReplayBuffer, Samples
from agents.algorithm.selfplay import SelfPlaySettings
from agents.algorithm.sources import SampleSource
from agents.value.checkpoint import Checkpoint
from nnet.threads import ThreadPool

SAMPLES_PER_CHUNK = 2**16  # Approximately this many are drawn and encoded at once.
MIN_GAMES_PER_TASK = 32
OPTIMISER_ARRAYS = ("velocity", "squares", "steps")
STREAMS_PER_REPLICA = 2**48  # Far more than the samples that any replica draws.


class LearnerSettings(NamedTuple):
    self_play: SelfPlaySettings
    optimiser: str
    momentum: float
    weight_decay: float
    batch_size: int
    replay_capacity: int
    reuse: float  # Mean number of times that a sample is drawn.
    round_games: int


class LearnerState(NamedTuple):
    """All that a learner needs to continue exactly, apart from the weights."""

    counters: TrainingCounters
    replay_samples: Samples
    optimiser_state: Mapping[str, NDArray[Any]]


class Learner:
    """Trains the network of `checkpoint` in place, on the samples of `source`."""

    def __init__(
        self,
        checkpoint: Checkpoint,
        settings: LearnerSettings,
        source: SampleSource,
        threads: int = 1,
        replica_index: int = 0,
    ) -> None:
        self.checkpoint = checkpoint
        self.settings = settings
        self.network = checkpoint.network
        self.counters = TrainingCounters()
        self.replay = ReplayBuffer(settings.replay_capacity, checkpoint.encoding)
        self._thread_pool = ThreadPool(threads)
        self.trainer = nnet.Trainer(
            self.network,
            momentum=settings.momentum,
            optimiser=settings.optimiser,
            weight_decay=settings.weight_decay,
            loss="cross-entropy",
            threads=self._thread_pool,
        )
        self._actor = Checkpoint.from_network(checkpoint)  # Constant during a round.
        self._input_layout = checkpoint.encoding.layout
        self._source = source
        self._first_stream = replica_index * STREAMS_PER_REPLICA

    def run_round(
        self, game_indices: range, learning_rate: float, exploration: float = 1.0
    ) -> None:
        """Play games with the current weights, while training on the samples of earlier rounds.

        The lag of one round makes the result independent of thread scheduling. This thread starts
        with training and the others with self-play; whichever finishes first joins the other.
        `exploration` scales the temperature and the probability of a random move.
        """
        counters = self.counters
        np.copyto(self._actor.network.model.weights, self.network.model.weights)
        self.trainer.learning_rate = learning_rate

        self_play = self.settings.self_play
        self_play = self_play._replace(
            temperature=exploration * self_play.temperature,
            random_moves=exploration * self_play.random_moves,
        )
        play = partial(self._source, self._actor, self_play)
        tasks = _split_into_tasks(game_indices, self._thread_pool.size, self._source.task_size)
        with self._thread_pool.map_in_background(play, tasks) as task_results:
            self._train_on_pending_samples(multiple_of=self.settings.batch_size)

        for samples in task_results:
            self.replay.add_samples(samples)
        sample_count = sum(map(len, task_results))
        counters.games += len(game_indices)
        counters.positions += sample_count
        counters.pending_sample_count += sample_count * self.settings.reuse

    def flush_pending_samples(self, learning_rate: float) -> None:
        """Train for the last round too, including a final partial batch."""
        self.trainer.learning_rate = learning_rate
        self._train_on_pending_samples(multiple_of=1)

    def warm_up(self) -> None:
        """Compile or load the kernels, without changing any state."""
        self._source(self._actor, self.settings.self_play, range(1))
        inputs, targets = self.replay.sample_batch(0, 0, 0, self._thread_pool)
        self.trainer.epoch_bits(self._input_layout, inputs, targets)

    def get_state(self) -> LearnerState:
        """The result shares the learner's arrays and counters, so use it before the next round."""
        optimiser_state = {name: getattr(self.trainer.state, name) for name in OPTIMISER_ARRAYS}
        return LearnerState(self.counters, self.replay.copy_samples(), optimiser_state)

    def restore_state(self, state: LearnerState) -> None:
        """Make a new learner continue exactly where a saved one stopped."""
        self.counters = dataclasses.replace(state.counters)
        self.replay.add_samples(state.replay_samples)
        for name, array in state.optimiser_state.items():
            np.copyto(getattr(self.trainer.state, name), array)

    def _train_on_pending_samples(self, multiple_of: int) -> None:
        counters = self.counters
        batch_size = self.settings.batch_size
        seed = self.settings.self_play.seed
        sample_count = int(counters.pending_sample_count // multiple_of) * multiple_of
        chunk_size = max(SAMPLES_PER_CHUNK // batch_size, 1) * batch_size

        half_squared_error = 0.0
        for offset in range(0, sample_count, chunk_size):
            count = min(chunk_size, sample_count - offset)
            first_stream = self._first_stream + counters.learned + offset
            inputs, targets = self.replay.sample_batch(count, seed, first_stream, self._thread_pool)
            half_squared_error += self.trainer.epoch_bits(
                self._input_layout, inputs, targets, batch_size
            )

        counters.learned += sample_count
        counters.pending_sample_count -= sample_count
        if sample_count:
            counters.error = math.sqrt(2 * half_squared_error / sample_count)


def _split_into_tasks(
    game_indices: range, worker_count: int, fixed_size: int | None
) -> Iterator[range]:
    """By default task sizes decrease, so that the workers finish at about the same time."""
    while game_indices:
        size = fixed_size or max(MIN_GAMES_PER_TASK, len(game_indices) // (worker_count + 1))
        yield game_indices[:size]
        game_indices = game_indices[size:]
