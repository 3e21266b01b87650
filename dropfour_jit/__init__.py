"""How dropfour uses Numba: the options, in one place.

Compiled code allocates nothing: callers pass it every array. That lets it run without reference
counts, which would cost an atomic operation for each array in each call.
"""

import contextlib
import functools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar, cast

from numba import njit
from numba.core import event
from numba.extending import register_jitable

from dropfour_jit.cache import KernelCache
from dropfour_jit.helper_compiler import HelperCompiler
from dropfour_jit.instructions import (
    bit_length,
    count_bits,
    find_lowest_bit,
    prefetch,
    prefetch_to_write,
    wrapping_add,
    wrapping_multiply,
)
from dropfour_jit.interpreter import IS_JIT_DISABLED, interpret_kernel

__all__ = [
    "IS_JIT_DISABLED",
    "bit_length",
    "compile_user_function",
    "count_bits",
    "find_lowest_bit",
    "inline",
    "kernel",
    "notify_on_compile",
    "prefetch",
    "prefetch_to_write",
    "subroutine",
    "user_kernel",
    "view",
    "wrapping_add",
    "wrapping_multiply",
]

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile an entry point for Python. It is cached on disk and releases the GIL."""
    if IS_JIT_DISABLED:
        return cast(Function, interpret_kernel(function))
    options = _OPTIONS | {"nogil": True}
    vars(function)["jit_options"] = options
    dispatcher = njit(**options)(function)
    with contextlib.suppress(RuntimeError):  # No writable cache directory: run uncached.
        dispatcher._cache = KernelCache(function)
    return cast(Function, dispatcher)


def user_kernel(function: Function) -> Function:
    """An entry point that calls a user's function. It may allocate, and is never cached."""
    return cast(Function, njit(nogil=True, no_cfunc_wrapper=True)(function))


def compile_user_function(function: Function, helpers: Iterable[Callable[..., Any]]) -> Function:
    """Compile a user's function, with checked indices, and let it call `helpers`."""
    function = getattr(function, "py_func", function)
    for helper in helpers:
        register_jitable(boundscheck=True)(helper)
    return cast(Function, njit(boundscheck=True)(function))


@contextlib.contextmanager
def notify_on_compile(notify: Callable[[], object]) -> Iterator[None]:
    """Call `notify` once if anything in the block has to be compiled."""
    notify_once = functools.cache(notify)

    class Listener(event.Listener):  # type: ignore[misc]
        def on_start(self, _: Any) -> None:
            notify_once()

        def on_end(self, _: Any) -> None:
            pass

    with event.install_listener("numba:compile", Listener()):
        yield


def subroutine(function: Function) -> Function:
    """Let compiled code call a function. Called from Python, it stays plain Python."""
    return _register(function, forceinline=False)  # The default is that of the caller.


def inline(function: Function) -> Function:
    """A subroutine so small or so hot that its body is copied into each caller."""
    return _register(function, forceinline=True)


def view(function: Function) -> Function:
    """An inline function that returns an array view, which Numba allows only with `_nrt`."""
    return _register(function, forceinline=True, _nrt=True)


def _register(function: Function, **overrides: bool) -> Function:
    options = _OPTIONS | overrides
    vars(function)["jit_options"] = options  # The cache's key includes them.
    return cast(Function, register_jitable(pipeline_class=HelperCompiler, **options)(function))
