"""Register tiles: four independent vector accumulators, which hide the multiply-add latency.

Each accumulator has a row and a column index. Where fewer than four rows or vectors remain, the
last one is computed more than once.
"""

from typing import Any, TypeAlias

from dropfour_jit import inline
from nnet.vectors import Floats, Vector, load_element, load_like, store

TILE_SIZE = 4

Tile: TypeAlias = tuple[Any, Any, Any, Any]


@inline
def repeat_four(value: Any) -> Tile:
    return value, value, value, value


@inline
def get_tile_indices(first: int, step: int, end: int) -> Tile:
    """Four indices from `first`, `step` apart, clamped to `end - step`."""
    last = end - step
    return first, min(first + step, last), min(first + 2 * step, last), min(first + 3 * step, last)


@inline
def load_tile(out: Floats, rows: Tile, columns: Tile, like: Vector) -> Tile:
    return (
        load_like(out, rows[0], columns[0], like),
        load_like(out, rows[1], columns[1], like),
        load_like(out, rows[2], columns[2], like),
        load_like(out, rows[3], columns[3], like),
    )


@inline
def store_tile(out: Floats, rows: Tile, columns: Tile, sums: Tile) -> None:
    store(out, rows[0], columns[0], sums[0])
    store(out, rows[1], columns[1], sums[1])
    store(out, rows[2], columns[2], sums[2])
    store(out, rows[3], columns[3], sums[3])


@inline
def add_column_product(sums: Tile, left: Floats, rows: Tile, k: int, factor: Vector) -> Tile:
    """sums + left[rows, k] * factor"""
    a, b, c, d = sums
    a += load_element(left, rows[0], k) * factor
    b += load_element(left, rows[1], k) * factor
    c += load_element(left, rows[2], k) * factor
    d += load_element(left, rows[3], k) * factor
    return a, b, c, d


@inline
def add_row_product(sums: Tile, factor: float, right: Floats, k: int, columns: Tile) -> Tile:
    """sums + factor * right[k, columns]"""
    a, b, c, d = sums
    a += factor * load_like(right, k, columns[0], a)
    b += factor * load_like(right, k, columns[1], b)
    c += factor * load_like(right, k, columns[2], c)
    d += factor * load_like(right, k, columns[3], d)
    return a, b, c, d
