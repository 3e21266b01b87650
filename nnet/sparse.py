"""A sparse first layer for binary inputs, which sums the weight rows of the set bits.

A sample is a row of int64 words, and a `BitLayout` defines which bits are inputs. Each pass sums
one reference sample in full, and the others by their differences from it, so a batch of similar
samples, such as the children of one position, is cheap.
"""

import functools
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from dropfour_jit import count_bits, find_lowest_bit, inline, subroutine, view
from dropfour_jit.guards import validate_integer
from nnet.passes import CHUNK_SIZE, Model, Workspace, get_layer_block, get_layer_weights, propagate
from nnet.sparse_matmul import decode_entry, sum_rows
from nnet.vectors import Floats

WORD_BITS = 64
_SIGN_BIT = -(2**63)
_UNROLL_FACTOR = 2  # Most words differ from the reference in at most this many bits.

Words: TypeAlias = NDArray[np.int64]


@dataclass(frozen=True)
class BitLayout:
    """The mapping from bits to network inputs. `bit_layout` validates and creates one."""

    masks: tuple[int, ...]
    input_numbers: tuple[int, ...] = field(repr=False)

    @functools.cached_property
    def inputs(self) -> int:
        if self.input_numbers:
            return max(map(abs, self.input_numbers))
        return sum(mask.bit_count() for mask in self.masks)

    def to_dense(self, words: Words) -> Floats:
        """Expand (samples, words) bits to (samples, inputs) float32."""
        masks, entry_by_bit = _build_tables(self)
        inputs = np.zeros((self.inputs, len(words)), np.float32)
        for word, bit in np.argwhere((masks[:, None] >> np.arange(WORD_BITS)) & 1):
            row, sign = decode_entry(int(entry_by_bit[word, bit]))
            inputs[row] += sign * ((words[:, word] >> bit) & 1)
        return np.ascontiguousarray(inputs.T)


def bit_layout(masks: Iterable[int], input_numbers: Iterable[int] = ()) -> BitLayout:
    """Create the layout whose inputs 1, 2, 3... are the set bits of `masks`, lowest bit first.

    `input_numbers` overrides that order with a 1-based input number for each set bit. A negative
    number makes the bit contribute -1 to that input.
    """
    masks = tuple(validate_integer("a mask", mask, 0, 2**WORD_BITS - 1) for mask in masks)
    bit_count = sum(mask.bit_count() for mask in masks)
    numbers = tuple(
        validate_integer("an input number", number, -bit_count, bit_count)
        for number in input_numbers
    )
    if not masks:
        raise ValueError("a layout needs at least one mask")
    if 0 in numbers or len(numbers) not in (0, bit_count):
        raise ValueError(f"input_numbers must be {bit_count} non-zero integers, one per set bit")
    return BitLayout(masks, numbers)


class SparseBuffers(NamedTuple):
    """The kernel representation of a layout, with buffers for sparse entries. Not thread-safe."""

    masks: Words  # (words,)
    entry_by_bit: NDArray[np.int32]  # (words, 64) See `decode_entry`.
    reference: Words  # (words,)
    entries: NDArray[np.int32]  # The reference sample's inputs, then each sample's differences.
    ends: Words  # (1 + CHUNK_SIZE,) The end offset of each of those lists in `entries`.


def create_sparse_buffers(layout: BitLayout, pass_count: int = 1) -> SparseBuffers:
    """Allocate buffers for `pass_count` passes. `get_pass_buffers` selects those of one pass."""
    masks, entry_by_bit = _build_tables(layout)
    entries_per_pass = (1 + CHUNK_SIZE) * WORD_BITS * len(masks) + _UNROLL_FACTOR
    reference = np.empty(pass_count * len(masks), np.int64)
    entries = np.empty(pass_count * entries_per_pass, np.int32)
    ends = np.empty(pass_count * (1 + CHUNK_SIZE), np.int64)
    return SparseBuffers(masks, entry_by_bit, reference, entries, ends)


@view
def get_pass_buffers(lists: SparseBuffers, pass_index: int) -> SparseBuffers:
    masks, entry_by_bit, reference, entries, ends = lists
    pass_count = len(reference) // len(masks)
    entries_per_pass = len(entries) // pass_count
    return SparseBuffers(
        masks,
        entry_by_bit,
        reference[pass_index * len(masks) :],
        entries[pass_index * entries_per_pass :],
        ends[pass_index * (1 + CHUNK_SIZE) :],
    )


@functools.lru_cache(maxsize=8)
def _build_tables(layout: BitLayout) -> tuple[Words, NDArray[np.int32]]:
    """The `masks` and `entry_by_bit` arrays of `SparseBuffers`."""
    masks = np.array(layout.masks, np.uint64).view(np.int64)
    used = (masks[:, None] >> np.arange(WORD_BITS)) & 1
    numbers = np.array(layout.input_numbers or range(1, used.sum() + 1))
    entry_by_bit = np.zeros(used.shape, np.int32)
    entry_by_bit[used == 1] = 2 * (abs(numbers) - 1) + np.where(numbers < 0, 1, 0)
    return masks, entry_by_bit


@inline
def _append_changes(lists: SparseBuffers, word: int, old: int, new: int, start: int) -> int:
    """Write the entries that turn word `old` into `new`, from `start`. Returns the end offset.

    Writing surplus entries, which the next call overwrites, is cheaper than mispredicted branches.
    """
    bits = (old ^ new) & lists.masks[word]
    offset = start
    end = start + count_bits(bits)
    while True:
        for _ in range(_UNROLL_FACTOR):
            bit = find_lowest_bit(bits | _SIGN_BIT)
            lists.entries[np.uint64(offset)] = lists.entry_by_bit[word, bit] ^ ((old >> bit) & 1)
            bits &= bits - 1
            offset += 1
        if offset >= end:
            return end


@subroutine
def forward_bits(model: Model, workspace: Workspace, lists: SparseBuffers, samples: Words) -> None:
    """A forward pass over (samples, words)."""
    last = len(samples) - 1
    end = 0
    for word in range(len(lists.masks)):
        a, b, c = samples[0, word], samples[last // 2, word], samples[last, word]
        lists.reference[word] = (a & b) | (c & (a | b))  # The bitwise majority of three samples.
        end = _append_changes(lists, word, 0, lists.reference[word], end)
    lists.ends[0] = end
    for i in range(len(samples)):
        for word in range(len(lists.masks)):
            end = _append_changes(lists, word, lists.reference[word], samples[i, word], end)
        lists.ends[i + 1] = end

    weights = get_layer_weights(model.weights, model.layers[0])
    sums = get_layer_block(workspace.sums, model.layers[0], len(samples))
    sum_rows(weights, lists.entries, lists.ends, sums)
    propagate(model, workspace, len(samples))
