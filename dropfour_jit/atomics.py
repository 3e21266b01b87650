"""Counters that threads share within kernels. Each is an element of an int64 array."""

import operator
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from dropfour_jit import inline
from dropfour_jit.interpreter import intrinsic_for

_YIELD_FUNCTION = "SwitchToThread" if sys.platform == "win32" else "sched_yield"
_SPINS_PER_YIELD = 2000  # About a microsecond. The awaited thread may need this core.

_interpreter_lock = threading.Lock()


def _emit_address(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> Any:
    return builder.gep(context.make_array(array_type)(context, builder, array).data, [index])


def _create_update(instruction: str, operation: Callable[[int, int], int]) -> Any:
    """A read-modify-write that returns the previous value, with acquire and release ordering."""

    def update_in_python(counters: Any, index: int, value: int) -> int:
        with _interpreter_lock:
            previous = int(counters[index])
            counters[index] = operation(previous, value)
        return previous

    @intrinsic_for(update_in_python)
    def update(typing: Any, counters: Any, index: Any, value: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            address = _emit_address(context, builder, counters, *arguments[:2])
            return builder.atomic_rmw(instruction, address, arguments[2], "acq_rel")

        return types.int64(counters, types.intp, types.int64), emit

    return update


fetch_add = _create_update("add", operator.add)
_fetch_max = _create_update("max", max)


@intrinsic_for(operator.getitem)
def _load_acquire(typing: Any, counters: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _emit_address(context, builder, counters, *arguments)
        return builder.load_atomic(address, "acquire", 8)

    return types.int64(counters, types.intp), emit


@intrinsic_for(lambda: time.sleep(0))
def _yield_core(typing: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        function_type = ir.FunctionType(cgutils.int32_t, [])
        builder.call(
            cgutils.get_or_insert_function(builder.module, function_type, _YIELD_FUNCTION), []
        )

    return types.void(), emit


@inline
def wait_until(counters: Any, index: int, value: int) -> None:
    spin_count = 0
    while _load_acquire(counters, index) < value:
        spin_count += 1
        if spin_count % _SPINS_PER_YIELD == 0:
            _yield_core()


@inline
def claim_counter(counters: Any, index: int, value: int) -> bool:
    """Raise a counter to `value`. True for the one thread that does."""
    return bool(
        _load_acquire(counters, index) < value and _fetch_max(counters, index, value) < value
    )
