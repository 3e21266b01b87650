"""Single machine instructions, for kernels. Those on ints work in plain Python too."""

from collections.abc import Callable
from typing import Any, TypeVar

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, type_callable

from dropfour_jit.interpreter import intrinsic_for

_WORD_MASK = 2**64 - 1

Function = TypeVar("Function", bound=Callable[..., Any])


def _compile_as(emit: Callable[..., Any]) -> Callable[[Function], Function]:
    """In compiled code, replace a function of one or two ints with one machine instruction."""

    def register(function: Function) -> Function:
        def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            typed_arguments = zip(arguments, signature.args, strict=True)
            return emit(
                builder, *(context.cast(builder, *each, types.int64) for each in typed_arguments)
            )

        type_callable(function)(lambda context: lambda a, b=None: types.int64)
        lower_builtin(function, types.VarArg(types.Integer))(lower)
        return function

    return register


@_compile_as(lambda builder, bits: builder.ctpop(bits))
def count_bits(bits: int) -> int:
    """The number of set bits."""
    return (int(bits) & _WORD_MASK).bit_count() if bits < 0 else bits.bit_count()


@_compile_as(lambda builder, bits: builder.cttz(bits, cgutils.true_bit))
def find_lowest_bit(bits: int) -> int:
    """The index of the lowest set bit; there must be one."""
    return int(bits & -bits).bit_length() - 1


@_compile_as(lambda builder, n: builder.sub(n.type(64), builder.ctlz(n, cgutils.false_bit)))
def bit_length(number: int) -> int:
    """Of a number that is not negative."""
    return int(number).bit_length()


@_compile_as(lambda builder, a, b: builder.add(a, b))
def wrapping_add(a: int, b: int) -> int:
    """A sum that may reach the sign bit. Numba lets LLVM assume that a plain one does not."""
    return a + b


@_compile_as(lambda builder, a, b: builder.mul(a, b))
def wrapping_multiply(a: int, b: int) -> int:
    """The same for a product."""
    return (int(a) * int(b) + 2**63) % 2**64 - 2**63


def _create_prefetch(to_write: bool) -> Any:
    """An intrinsic that prefetches array[index]. The index is a tuple, and may be out of bounds."""

    def prefetch(typing: Any, array: Any, index: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
            memory = context.make_array(array)(context, builder, arguments[0])
            indices = cgutils.unpack_tuple(builder, arguments[1])
            address = cgutils.get_item_pointer(context, builder, array, memory, indices)
            function_type = ir.FunctionType(
                ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3]
            )
            function = cgutils.get_or_insert_function(
                builder.module, function_type, "llvm.prefetch.p0"
            )
            is_write, locality, is_data = map(cgutils.int32_t, (int(to_write), 3, 1))
            pointer = builder.bitcast(address, cgutils.voidptr_t)
            builder.call(function, [pointer, is_write, locality, is_data])

        return types.void(array, types.UniTuple(types.intp, array.ndim)), emit

    return intrinsic_for(lambda array, index: None)(prefetch)


prefetch = _create_prefetch(to_write=False)
prefetch_to_write = _create_prefetch(to_write=True)
