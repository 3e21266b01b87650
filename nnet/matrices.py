"""SIMD matrix products. The widths of `right` and `out` are multiples of the lane count."""

import numpy as np

from dropfour_jit import inline, subroutine
from nnet.lanewise import flush_denormals
from nnet.register_tiles import (
    TILE_SIZE,
    Tile,
    add_column_product,
    add_row_product,
    get_tile_indices,
    load_tile,
    repeat_four,
    store_tile,
)
from nnet.vectors import (
    Floats,
    Vector,
    count_lanes,
    load,
    load_element,
    load_like,
    store,
    sum_lanes,
    view_as_row,
    view_block,
    wide_zeros,
    zeros,
)


@subroutine
def fill_zeros(array: Floats) -> None:
    """Set a contiguous array to zero."""
    row = view_as_row(array)
    for i in range(0, row.size, count_lanes(row)):
        store(row, 0, i, zeros(row))


@inline
def _init_sums(out: Floats, rows: Tile, columns: Tile, zero: Vector, accumulate: np.bool_) -> Tile:
    """The initial accumulators for the four vectors of `out` at `rows` and `columns`."""
    return load_tile(out, rows, columns, zero) if accumulate else repeat_four(zero)


@inline
def _multiply_strip(
    zero: Vector, left: Floats, right: Floats, out: Floats, j: int, accumulate: np.bool_
) -> None:
    """Compute the vector that starts at column `j`, for every row of `out`."""
    row = 0
    columns = repeat_four(j)
    fits_two_tiles = count_lanes(wide_zeros(out)) > count_lanes(out)
    while fits_two_tiles and row + TILE_SIZE < len(out):
        upper = get_tile_indices(row, 1, len(out))
        lower = get_tile_indices(row + TILE_SIZE, 1, len(out))
        upper_sums = _init_sums(out, upper, columns, zero, accumulate)
        lower_sums = _init_sums(out, lower, columns, zero, accumulate)
        for k in range(len(right)):
            factor = load_like(right, k, j, zero)
            upper_sums = add_column_product(upper_sums, left, upper, k, factor)
            lower_sums = add_column_product(lower_sums, left, lower, k, factor)
        store_tile(out, upper, columns, upper_sums)
        store_tile(out, lower, columns, lower_sums)
        row += 2 * TILE_SIZE
    for first in range(row, len(out), TILE_SIZE):
        rows = get_tile_indices(first, 1, len(out))
        sums = _init_sums(out, rows, columns, zero, accumulate)
        for k in range(len(right)):
            sums = add_column_product(sums, left, rows, k, load_like(right, k, j, zero))
        store_tile(out, rows, columns, sums)


@inline
def _multiply_row(
    zero: Vector, left: Floats, right: Floats, out: Floats, i: int, accumulate: np.bool_
) -> None:
    """Compute row `i` of `out`."""
    width = out.shape[1]
    step = count_lanes(zero)
    for column in range(0, width, TILE_SIZE * step):
        columns = get_tile_indices(column, step, width)
        sums = _init_sums(out, repeat_four(i), columns, zero, accumulate)
        for k in range(len(right)):
            sums = add_row_product(sums, load_element(left, i, k), right, k, columns)
        store_tile(out, repeat_four(i), columns, sums)


@subroutine
def _compute_product(left: Floats, right: Floats, out: Floats, accumulate: np.bool_) -> None:
    rows, width = out.shape
    narrow = zeros(out)
    wide = wide_zeros(out)
    strip_rows = rows if width < TILE_SIZE * count_lanes(narrow) else rows - rows % TILE_SIZE
    upper = view_block(out, 0, strip_rows, width)
    wide_end = width - width % count_lanes(wide)
    for j in range(0, wide_end, count_lanes(wide)):
        _multiply_strip(wide, left, right, upper, j, accumulate)
    if wide_end < width:
        _multiply_strip(narrow, left, right, upper, wide_end, accumulate)
    for i in range(strip_rows, rows):
        if wide_end == width and width >= TILE_SIZE * count_lanes(wide):
            _multiply_row(wide, left, right, out, i, accumulate)
        else:
            _multiply_row(narrow, left, right, out, i, accumulate)


@inline
def multiply(left: Floats, right: Floats, out: Floats) -> None:
    """out = left @ right. `left` may be transposed, and larger than the product needs."""
    _compute_product(left, right, out, np.bool_(False))


@inline
def add_product(left: Floats, right: Floats, out: Floats) -> None:
    """out += left @ right, with the same operands as in `multiply`."""
    _compute_product(left, right, out, np.bool_(True))


@subroutine
def dot_rows(left: Floats, right: Floats, out: Floats) -> None:
    """out = left @ right.T. Faster than transposing `right` when `left` has few rows."""
    for i in range(len(left)):
        for k in range(len(right)):
            products = zeros(out)
            for j in range(0, right.shape[1], count_lanes(out)):
                products += load(left, i, j) * load(right, k, j)
            out[i, k] = sum_lanes(products)


@inline
def axpby(out: Floats, row: int, a: float, x: Floats, b: float, y: Floats, source: int) -> None:
    """out[row] = a * x[source] + b * y[source]"""
    for j in range(0, out.shape[1], count_lanes(out)):
        store(out, row, j, flush_denormals(a * load(x, source, j) + b * load(y, source, j)))
