"""The intrinsics of `nnet.vectors` in NumPy. They replace those under NUMBA_DISABLE_JIT=1."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

VECTOR_BYTES = 64


class NumpyVector(np.ndarray[Any, Any]):
    """A vector is a value, so `+=` must not change another variable that holds it."""

    def __iadd__(self, other: Any) -> Any:  # type: ignore[misc]
        return self + other


def count_lanes(like: NDArray[Any]) -> int:
    return VECTOR_BYTES // like.itemsize


def load(matrix: NDArray[Any], row: int, column: int, like: Any = None) -> NumpyVector:
    return matrix[row, column : column + count_lanes(matrix)].copy().view(NumpyVector)


def store(matrix: NDArray[Any], row: int, column: int, vector: NumpyVector) -> None:
    matrix[row, column : column + len(vector)] = vector


def load_element(matrix: NDArray[Any], row: int, column: int) -> Any:
    return matrix[row, column]


def zeros(array: NDArray[Any]) -> NumpyVector:
    return np.zeros(count_lanes(array), array.dtype).view(NumpyVector)


def sum_lanes(vector: NumpyVector) -> Any:
    return np.asarray(vector).sum()


def view_block(array: NDArray[Any], start: int, rows: int, columns: int) -> NDArray[Any]:
    return array.reshape(-1)[start : start + rows * columns].reshape(rows, columns)
