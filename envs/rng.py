"""SplitMix64 random numbers for kernels. Seeding is cheap, so each game has its own stream."""

import numpy as np
from numpy.typing import NDArray

from dropfour_jit import count_bits, inline

type RngState = NDArray[np.uint64]  # (1,)

_INCREMENT = np.uint64(0x9E3779B97F4A7C15)
_MIX_1 = np.uint64(0xBF58476D1CE4E5B9)
_MIX_2 = np.uint64(0x94D049BB133111EB)


def create_rng(seed: int = 0) -> RngState:
    return np.array([seed], np.uint64)


@inline
def _generate_bits(rng: RngState) -> np.uint64:
    rng[0] += _INCREMENT
    bits: np.uint64 = rng[0]
    bits = (bits ^ (bits >> np.uint64(30))) * _MIX_1
    bits = (bits ^ (bits >> np.uint64(27))) * _MIX_2
    return bits ^ (bits >> np.uint64(31))


@inline
def reseed(rng: RngState, seed: int, stream: int) -> None:
    """Reset `rng` to the independent stream with index `stream` of `seed`."""
    rng[0] = np.uint64(np.int64(seed))  # NumPy does not wrap a negative Python int.
    rng[0] = _generate_bits(rng) + np.uint64(stream)
    rng[0] = _generate_bits(rng)


@inline
def sample_uniform(rng: RngState) -> float:
    """A uniform float in [0, 1)."""
    return float(_generate_bits(rng) >> np.uint64(11)) * 2.0**-53


@inline
def sample_integer(rng: RngState, limit: int) -> int:
    """A uniform integer in [0, `limit`)."""
    return int(sample_uniform(rng) * limit)


@inline
def sample_move(rng: RngState, moves: int) -> int:
    """A uniformly chosen set bit of `moves`, which must not be 0."""
    for _ in range(sample_integer(rng, count_bits(moves))):
        moves &= moves - 1
    return moves & -moves
