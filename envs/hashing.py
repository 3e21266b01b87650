"""Hash functions from position keys to table indices."""

from dropfour_jit import count_bits, inline, wrapping_multiply
from envs.game import WORD_BITS

_GOLDEN_RATIO = 0x9E3779B97F4A7C15 - 2**WORD_BITS  # Odd, so multiplying by it is a bijection.


@inline
def hash_key(key: int) -> int:
    """Fibonacci hashing: a bijection on 64-bit keys, whose high bits are well distributed."""
    return wrapping_multiply(key, _GOLDEN_RATIO)


@inline
def get_slot_index(hashed_key: int, slot_count: int) -> int:
    """The table index of a scrambled key. `slot_count` is a power of two, at least 2."""
    return (hashed_key >> (WORD_BITS - count_bits(slot_count - 1))) & (slot_count - 1)
