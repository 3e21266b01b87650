"""Calling a kernel's machine code directly, from Python or from another kernel."""

from collections.abc import Callable
from typing import Any, TypeVar

import numba
from numba import types
from numba.core import cgutils

from dropfour_jit.interpreter import IS_JIT_DISABLED, intrinsic_for

Result = TypeVar("Result")

_interpreted_kernels: list[Callable[..., None]] = []  # Without compiling, an address is an index.


def _compile(function: Any, example_arguments: tuple[Any, ...]) -> Any:
    signature = tuple(map(numba.typeof, example_arguments))
    function.compile(signature)
    return function.overloads[signature]


def specialise_kernel(
    function: Callable[..., Result], *example_arguments: Any
) -> Callable[..., Result]:
    """A kernel for arguments of just these types, which it does not check.

    Inferring the types of a few named tuples takes several microseconds in each ordinary call.
    """
    if IS_JIT_DISABLED:
        return function
    entry_point: Callable[..., Result] = _compile(function, example_arguments).entry_point
    return entry_point


def get_kernel_address(function: Any, *example_arguments: Any) -> int:
    """The address of a kernel that returns nothing, compiled for arguments of these types."""
    if IS_JIT_DISABLED:
        _interpreted_kernels.append(function)
        return len(_interpreted_kernels) - 1
    compiled = _compile(function, example_arguments)
    return int(compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name))


@intrinsic_for(lambda address, first, second: _interpreted_kernels[address](first, second))
def call_address(typing: Any, address: Any, first: Any, second: Any) -> Any:
    """Call such a kernel with two arguments, whose types are not checked. Exceptions propagate."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        convention = context.call_conv
        argument_types = signature.args[1:]
        pointer_type = convention.get_function_type(types.none, argument_types).as_pointer()
        function = builder.inttoptr(arguments[0], pointer_type)
        status, _ = convention.call_function(
            builder, function, types.none, argument_types, arguments[1:]
        )
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)

    return types.void(types.int64, first, second), emit
