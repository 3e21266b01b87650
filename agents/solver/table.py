"""The solver's transposition table: score bounds in a fixed amount of memory.

A bucket has two entries: the first is replaced by work (nodes searched), the second always. From
the highest bit, an entry packs a tag (the low 48 bits of the hash), log2 of the work, and the two
bounds. The bucket index determines the other bits of the hash, so there are no false matches.
"""

import numpy as np
from numpy.typing import NDArray

from dropfour_jit import bit_length, count_bits, inline, wrapping_add, wrapping_multiply
from envs import hashing, rules
from envs.game import Game

type Table = NDArray[np.int64]  # (buckets, 2)

# Greater than any score. Bounds are stored relative to it, so a zero entry means unbounded.
SCORE_LIMIT = 32
# Mirror images are merged up to this fraction of occupied cells. Later they rarely both occur.
MAX_MIRROR_FILL = 0.38
# Endgame positions are numerous and cheap, so they use a partition that fits in the CPU cache.
ENDGAME_EMPTY_CELLS = 18
ENDGAME_BUCKETS = 1 << 16

_BUCKET_BYTES = 16
_BOUND_BITS = 6
_BOUND_MASK = (1 << _BOUND_BITS) - 1
_WORK_BITS = 4
_MAX_WORK = (1 << _WORK_BITS) - 1
_WORK_SHIFT = 2 * _BOUND_BITS
_TAG_SHIFT = _WORK_SHIFT + _WORK_BITS


def create_table(megabytes: int) -> Table:
    """Allocate the endgame partition, plus the largest power of two of buckets in `megabytes`."""
    max_buckets = megabytes * 2**20 // _BUCKET_BYTES
    bucket_count = 1 << (max_buckets.bit_length() - 1)
    return np.zeros((ENDGAME_BUCKETS + bucket_count, 2), np.int64)


@inline
def locate_entry(game: Game, table: Table, own: int, occupied: int) -> tuple[int, int]:
    """Return a position's bucket index and tag."""
    stone_count = count_bits(occupied)
    key = wrapping_add(own, occupied)
    if stone_count <= int(MAX_MIRROR_FILL * game.cells):
        key = rules.position_key(game, own, occupied)
    position_hash = hashing.hash_key(key)
    if stone_count >= game.cells - ENDGAME_EMPTY_CELLS:
        first_bucket, bucket_count = 0, ENDGAME_BUCKETS
    else:
        first_bucket, bucket_count = ENDGAME_BUCKETS, len(table) - ENDGAME_BUCKETS
    bucket = first_bucket + hashing.get_slot_index(position_hash, bucket_count)
    tag = wrapping_multiply(position_hash, 1 << _TAG_SHIFT)  # A left shift that drops high bits.
    return bucket, tag


@inline
def _has_tag(entry: int, tag: int) -> bool:
    return (entry ^ tag) >> _TAG_SHIFT == 0


@inline
def probe_entry(table: Table, bucket: int, tag: int) -> tuple[int, int]:
    """Return the stored lower and upper bounds on a position's score."""
    first, second = table[bucket, 0], table[bucket, 1]
    entry = second if _has_tag(second, tag) else 0
    entry = first if _has_tag(first, tag) else entry
    low = ((entry >> _BOUND_BITS) & _BOUND_MASK) - SCORE_LIMIT
    high = SCORE_LIMIT - (entry & _BOUND_MASK)
    return low, high


@inline
def store_entry(
    table: Table, bucket: int, tag: int, target: int, is_reached: bool, node_count: int
) -> None:
    """Store whether score >= `target`, which took `node_count` nodes to prove."""
    low, high = probe_entry(table, bucket, tag)
    if is_reached:
        low = target
    else:
        high = target - 1
    work = min(bit_length(node_count) - 1, _MAX_WORK)
    first = table[bucket, 0]
    first_work = (first >> _WORK_SHIFT) & _MAX_WORK
    if _has_tag(first, tag):
        work = max(work, first_work)
    elif work >= first_work:
        table[bucket, 1] = first
    payload = (work << _WORK_SHIFT) | ((low + SCORE_LIMIT) << _BOUND_BITS) | (SCORE_LIMIT - high)
    table[bucket, 0 if work >= first_work else 1] = tag | payload
