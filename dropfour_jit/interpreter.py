"""Kernels as plain Python, under NUMBA_DISABLE_JIT=1, so that a debugger can step through them."""

import functools
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba.extending import intrinsic

IS_JIT_DISABLED = bool(numba.config.DISABLE_JIT)


def interpret_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """As in compiled code, a record's fields are attributes, and integers wrap around."""

    @functools.wraps(function)
    def call_kernel(*arguments: Any) -> Any:
        with np.errstate(all="ignore"):
            result = function(*map(_view_as_records, arguments))
        return result.item() if isinstance(result, np.generic) else result

    return call_kernel


def intrinsic_for(python_version: Callable[..., Any]) -> Callable[[Callable[..., Any]], Any]:
    """Numba's `intrinsic`, with the function that replaces it when nothing is compiled."""
    return lambda definition: python_version if IS_JIT_DISABLED else intrinsic(definition)


def _view_as_records(value: Any) -> Any:
    if isinstance(value, np.ndarray) and value.dtype.names:
        return value.view(np.dtype((np.record, value.dtype)))
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return type(value)(*map(_view_as_records, value))
    return value
