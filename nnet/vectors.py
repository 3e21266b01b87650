"""A SIMD vector type for kernels: one cache line of float32 or float64.

Scalar operands are cast to the vector's dtype, so one source serves both dtypes, and hot loops do
not depend on LLVM's auto-vectoriser. The intrinsics exist only in kernels and do not check bounds.
"""

from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import models, register_model
from numpy.typing import DTypeLike, NDArray

from dropfour_jit import view
from dropfour_jit.interpreter import intrinsic_for
from nnet import numpy_vectors

VECTOR_BYTES = numpy_vectors.VECTOR_BYTES

Floats: TypeAlias = NDArray[np.floating[Any]]
Vector: TypeAlias = Any


def allocate_aligned(size: int, dtype: DTypeLike) -> Floats:
    """Zeros that start on a cache line, so that no vector straddles two."""
    size_in_bytes = size * np.dtype(dtype).itemsize
    memory = np.zeros(size_in_bytes + VECTOR_BYTES, np.uint8)
    start = -memory.ctypes.data % VECTOR_BYTES
    return memory[start : start + size_in_bytes].view(dtype)


class VectorType(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, cache_lines: int = 1) -> None:
        self.dtype = dtype
        element = ir.FloatType() if dtype == types.float32 else ir.DoubleType()
        self.llvm = ir.VectorType(element, cache_lines * VECTOR_BYTES * 8 // dtype.bitwidth)
        super().__init__(f"Vector({dtype} x {self.llvm.count})")


register_model(VectorType)(
    lambda manager, numba_type: models.PrimitiveModel(manager, numba_type, numba_type.llvm)
)


def _emit_address(context: Any, builder: Any, argument_types: Any, arguments: Any) -> Any:
    array = context.make_array(argument_types[0])(context, builder, arguments[0])
    indices = [context.cast(builder, arguments[i], argument_types[i], types.intp) for i in (1, 2)]
    return cgutils.get_item_pointer(context, builder, argument_types[0], array, indices)


def _emit_load(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    address = _emit_address(context, builder, signature.args, arguments)
    return builder.load(builder.bitcast(address, signature.return_type.llvm.as_pointer()), align=4)


@intrinsic_for(numpy_vectors.load)
def load(typing: Any, matrix: Any, row: Any, column: Any) -> Any:
    """The vector that starts at matrix[row, column]."""
    return VectorType(matrix.dtype)(matrix, row, column), _emit_load


@intrinsic_for(numpy_vectors.load)
def load_like(typing: Any, matrix: Any, row: Any, column: Any, like: Any) -> Any:
    """Like `load`, with the lane count of the vector `like`."""
    return like(matrix, row, column, like), _emit_load


@intrinsic_for(numpy_vectors.store)
def store(typing: Any, matrix: Any, row: Any, column: Any, vector: Any) -> Any:
    """Write `vector` starting at matrix[row, column]."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _emit_address(context, builder, signature.args, arguments)
        builder.store(arguments[3], builder.bitcast(address, vector.llvm.as_pointer()), align=4)

    return types.void(matrix, row, column, vector), emit


@intrinsic_for(numpy_vectors.load_element)
def load_element(typing: Any, matrix: Any, row: Any, column: Any) -> Any:
    """matrix[row, column], without the cost of allowing negative indices."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_emit_address(context, builder, signature.args, arguments))

    return matrix.dtype(matrix, row, column), emit


@intrinsic_for(numpy_vectors.zeros)
def zeros(typing: Any, array: Any) -> Any:
    """A vector of zeros in the array's dtype."""
    vector = VectorType(array.dtype)
    return vector(array), lambda context, builder, signature, arguments: vector.llvm(None)


@intrinsic_for(numpy_vectors.zeros)
def wide_zeros(typing: Any, array: Any) -> Any:
    """A zero vector that fills two registers: two cache lines with AVX-512, otherwise one."""
    *_, features = cpu_target.target_context.codegen().magic_tuple()
    vector = VectorType(array.dtype, 2 if "+avx512f" in features else 1)
    return vector(array), lambda context, builder, signature, arguments: vector.llvm(None)


@intrinsic_for(numpy_vectors.sum_lanes)
def sum_lanes(typing: Any, vector: Any) -> Any:
    """The sum of the lanes."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        terms = [
            builder.extract_element(arguments[0], cgutils.int32_t(lane))
            for lane in range(vector.llvm.count)
        ]
        while half := len(terms) // 2:
            terms = [builder.fadd(terms[i], terms[half + i]) for i in range(half)]
        return terms[0]

    return vector.dtype(vector), emit


@intrinsic_for(numpy_vectors.view_block)
def view_block(typing: Any, array: Any, start: Any, rows: Any, columns: Any) -> Any:
    """A (rows, columns) view of a contiguous array's memory, starting at element `start`."""
    matrix = types.Array(array.dtype, 2, "C")

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        source = context.make_array(array)(context, builder, arguments[0])
        view = context.make_array(matrix)(context, builder)
        size = cgutils.intp_t(array.dtype.bitwidth // 8)
        context.populate_array(
            view,
            data=builder.gep(source.data, [arguments[1]]),
            shape=arguments[2:],
            strides=[builder.mul(arguments[3], size), size],
            itemsize=size,
            meminfo=None,
        )
        return view._getvalue()

    return matrix(array, types.intp, types.intp, types.intp), emit


@intrinsic_for(numpy_vectors.count_lanes)
def count_lanes(typing: Any, like: Any) -> Any:
    """The lane count of a vector, or of a one-cache-line vector of an array's dtype."""
    vector = like if isinstance(like, VectorType) else VectorType(like.dtype)
    count = cgutils.intp_t(vector.llvm.count)
    return types.intp(like), lambda context, builder, signature, arguments: count


@view
def view_as_row(array: Floats) -> Floats:
    """View a contiguous array as a (1, size) matrix, for element-wise operations."""
    row: Floats = view_block(array, 0, 1, array.size)
    return row
