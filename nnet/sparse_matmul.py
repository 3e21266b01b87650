"""Products with a sparse matrix of 1 and -1, stored as a list of entries for each sample."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dropfour_jit import inline, prefetch, subroutine
from nnet.register_tiles import (
    TILE_SIZE,
    Tile,
    add_row_product,
    get_tile_indices,
    load_tile,
    repeat_four,
    store_tile,
)
from nnet.vectors import Floats, Vector, count_lanes, wide_zeros, zeros

_PREFETCH_ROWS = 2
_SIGNS = np.array([[1, -1]], np.float32)


@inline
def decode_entry(entry: int) -> tuple[int, float]:
    """Return (row, sign). An entry is twice the row index, plus 1 if the sign is negative."""
    return entry >> 1, _SIGNS[0, entry & 1]


@inline
def _sum_rows_like(
    zero: Vector, right: Floats, entries: NDArray[Any], ends: NDArray[Any], out: Floats
) -> None:
    width = out.shape[1]
    step = count_lanes(zero)
    for column in range(
        0, width, TILE_SIZE * step
    ):  # Outermost, so that the rows stay in the cache.
        columns = get_tile_indices(column, step, width)
        shared_sums = repeat_four(zero)
        start = 0
        for row in range(-1, len(out)):  # Row -1 is the list that all samples share.
            sums = shared_sums
            for i in range(start, ends[row + 1]):
                k, sign = decode_entry(entries[np.uint64(i)])
                sums = add_row_product(sums, sign, right, k, columns)
            start = ends[row + 1]
            if row < 0:
                shared_sums = sums
            else:
                store_tile(out, repeat_four(row), columns, sums)


@inline
def sum_rows(right: Floats, entries: NDArray[Any], ends: NDArray[Any], out: Floats) -> None:
    """out[i] = the signed sum of rows of `right` in entries[:ends[0]] and [ends[i]:ends[i + 1]]."""
    if out.shape[1] % (TILE_SIZE * count_lanes(wide_zeros(out))) == 0:
        _sum_rows_like(wide_zeros(out), right, entries, ends, out)
    else:
        _sum_rows_like(zeros(out), right, entries, ends, out)


@subroutine
def scatter_rows(
    source: Floats, column: int, entries: NDArray[Any], ends: NDArray[Any], out: Floats
) -> None:
    """The transpose of `sum_rows`: add each row of `source` to the rows of `out` in its entries.

    `out` is one tile wide, and corresponds to the columns of `source` that start at `column`.
    """
    columns = get_tile_indices(0, count_lanes(out), out.shape[1])
    source_columns = get_tile_indices(column, count_lanes(out), column + out.shape[1])
    shared_sums = repeat_four(zeros(out))
    for row in range(len(source)):
        for j in source_columns:  # Another core may have written them.
            prefetch(source, (row + _PREFETCH_ROWS, j))
        terms = load_tile(source, repeat_four(row), source_columns, zeros(out))
        _scatter_terms(terms, entries, ends[row], ends[row + 1], out, columns)
        shared_sums = add_row_product(shared_sums, 1.0, source, row, source_columns)
    _scatter_terms(shared_sums, entries, 0, ends[0], out, columns)


@inline
def _scatter_terms(
    terms: Tile, entries: NDArray[Any], start: int, end: int, out: Floats, columns: Tile
) -> None:
    for i in range(start, end):
        k, sign = decode_entry(entries[np.uint64(i)])
        a, b, c, d = load_tile(out, repeat_four(k), columns, terms[0])
        sums = a + sign * terms[0], b + sign * terms[1], c + sign * terms[2], d + sign * terms[3]
        store_tile(out, repeat_four(k), columns, sums)
