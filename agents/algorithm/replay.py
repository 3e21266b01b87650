"""The replay buffer: the latest self-play samples, and random batches of them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from agents.value.encodings import Encoder, Encoding, encode_words, get_output_sign
from dropfour_jit import kernel
from envs import Game, rules
from envs.rng import RngState, create_rng, reseed, sample_integer
from nnet.sparse import Words
from nnet.threads import ThreadPool
from nnet.vectors import Floats

SAMPLES_PER_TASK = 2048
SAMPLE = np.dtype([("own", "i8"), ("occupied", "i8"), ("target", "f4")])  # For the side to move.
_RAW_SAMPLE = np.dtype((np.void, SAMPLE.itemsize))  # NumPy copies these far faster than records.
type Samples = NDArray[Any]


class ReplayBuffer:
    """A ring buffer. Batches depend on the samples' insertion order, not on their ring indices."""

    def __init__(self, capacity: int, encoding: Encoding) -> None:
        self._ring = np.empty(capacity, SAMPLE)
        self._added_count = 0
        self._encoding = encoding

    def __len__(self) -> int:
        return min(self._added_count, len(self._ring))

    def add_samples(self, samples: Samples) -> None:
        ring = self._ring.view(_RAW_SAMPLE)
        capacity = len(ring)
        newest = samples[-capacity:].view(_RAW_SAMPLE)
        start = self._added_count % capacity
        before_wrap = newest[: capacity - start]
        after_wrap = newest[capacity - start :]
        ring[start : start + len(before_wrap)] = before_wrap
        ring[: len(after_wrap)] = after_wrap
        self._added_count += len(newest)

    def copy_samples(self) -> Samples:
        """All samples, oldest first."""
        filled = self._ring[: len(self)].view(_RAW_SAMPLE)
        return np.roll(filled, -self._added_count).view(SAMPLE)

    def sample_batch(
        self, count: int, seed: int, first_stream: int, thread_pool: ThreadPool
    ) -> tuple[Words, Floats]:
        """Encoded inputs and targets of `count` random samples, each mirrored with probability 1/2.

        Uses the random streams of `seed` in `range(first_stream, first_stream + count)`.
        """
        encoding = self._encoding
        inputs = np.empty((count, len(encoding.layout.masks)), np.int64)
        targets = np.empty((count, 1), np.float32)
        ring = self._ring[: len(self)]
        oldest_index = self._added_count % max(len(self), 1)

        def fill_rows(offset: int) -> None:
            rows = slice(offset, offset + SAMPLES_PER_TASK)
            _sample_rows(
                encoding.game,
                encoding.encoder,
                ring,
                oldest_index,
                create_rng(),
                seed,
                first_stream + offset,
                inputs[rows],
                targets[rows],
            )

        # An empty batch still runs one task, which loads the kernel.
        thread_pool.map(fill_rows, range(0, max(count, 1), SAMPLES_PER_TASK))
        return inputs, targets


@kernel
def _sample_rows(
    game: Game,
    encoder: Encoder,
    ring: Samples,
    oldest_index: int,
    rng: RngState,
    seed: int,
    stream: int,
    inputs: Words,
    targets: Floats,
) -> None:
    reseed(rng, ~seed, stream)  # The complement separates these streams from self-play's.
    for row in range(len(targets)):  # A separate loop, so that the cache misses overlap.
        sample = ring[(oldest_index + sample_integer(rng, len(ring))) % len(ring)]
        inputs[row, 0] = sample.own
        inputs[row, 1] = sample.occupied
        targets[row, 0] = sample.target
    for row in range(len(targets)):
        targets[row, 0] *= get_output_sign(encoder.is_for_first_player, inputs[row, 1])
        if sample_integer(rng, 2):
            inputs[row, 0] = rules.mirror(game, inputs[row, 0])
            inputs[row, 1] = rules.mirror(game, inputs[row, 1])
    encode_words(game, encoder, inputs)
