"""Element-wise vector arithmetic. Importing this module registers the operators with Numba."""

import functools
import itertools
import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, type_callable

from dropfour_jit import inline
from nnet.numpy_vectors import NumpyVector
from nnet.vectors import Vector, VectorType

Emitter: TypeAlias = Callable[..., Any]

_FIT_POINTS = 256
_FMA_FLAGS = ("contract",)  # Allows fused multiply-add, and no other fast-math transformation.


def _splat(builder: Any, vector_type: Any, scalar: Any) -> Any:
    first = builder.insert_element(vector_type(ir.Undefined), scalar, cgutils.int32_t(0))
    shuffle_mask = ir.VectorType(cgutils.int32_t, vector_type.count)(None)
    return builder.shuffle_vector(first, first, shuffle_mask)


def _create_constant(like: Any, scalar: float) -> Any:
    return like.type([like.type.element(scalar)] * like.type.count)


def _is_float32(vector: Any) -> bool:
    return isinstance(vector.type.element, ir.FloatType)


def _define(arity: int, numpy_version: Callable[..., Any], emit: Emitter) -> Callable[..., Vector]:
    """A new vector function. `numpy_version` is its body when nothing is compiled."""

    def apply_to_lanes(*arguments: Vector) -> Vector:
        return np.asarray(numpy_version(*arguments)).view(NumpyVector)

    _register(arity, emit, apply_to_lanes)
    return apply_to_lanes


def _register(arity: int, emit: Emitter, function: Callable[..., Any]) -> None:
    """Register with Numba a function of vectors and scalars that takes at least one vector."""

    def get_result_type(a: Any, b: Any = None, c: Any = None, d: Any = None) -> Any:
        return next(
            (numba_type for numba_type in (a, b, c, d) if isinstance(numba_type, VectorType)), None
        )

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        result = signature.return_type
        vectors = []
        for value, numba_type in zip(arguments, signature.args, strict=True):
            if numba_type == result:
                vectors.append(value)
            else:
                scalar = context.cast(builder, value, numba_type, result.dtype)
                vectors.append(_splat(builder, result.llvm, scalar))
        return emit(builder, *vectors)

    type_callable(function)(lambda context: get_result_type)
    for numba_types in itertools.product((VectorType, types.Number), repeat=arity):
        if VectorType in numba_types:
            lower_builtin(function, *numba_types)(lower)


def _wrap_intrinsic(name: str) -> Emitter:
    def emit(builder: Any, x: Any) -> Any:
        symbol = f"llvm.{name}.v{x.type.count}{x.type.element.intrinsic_name}"
        signature = ir.FunctionType(x.type, [x.type])
        return builder.call(cgutils.get_or_insert_function(builder.module, signature, symbol), [x])

    return emit


def _emit_atan(builder: Any, x: Any) -> Any:
    """Call libm for each lane, because the LLVM in Numba 0.60 (Kaggle) has no `llvm.atan`."""
    signature = ir.FunctionType(x.type.element, [x.type.element])
    name = "atanf" if _is_float32(x) else "atan"
    function = cgutils.get_or_insert_function(builder.module, signature, name)
    for lane in map(cgutils.int32_t, range(x.type.count)):
        angle = builder.call(function, [builder.extract_element(x, lane)])
        x = builder.insert_element(x, angle, lane)
    return x


def _emit_power_of_two(builder: Any, exponent: Any) -> Any:
    """Adding 2 ** mantissa + bias puts the biased exponent in the low bits, ready to shift."""
    width, mantissa, bias = (32, 23, 127) if _is_float32(exponent) else (64, 52, 1023)
    biased = builder.fadd(exponent, _create_constant(exponent, 2.0**mantissa + bias))
    bits = builder.bitcast(biased, ir.VectorType(ir.IntType(width), exponent.type.count))
    return builder.bitcast(builder.shl(bits, _create_constant(bits, mantissa)), exponent.type)


_register(2, lambda builder, a, b: builder.fadd(a, b, flags=_FMA_FLAGS), operator.add)
_register(2, lambda builder, a, b: builder.fadd(a, b, flags=_FMA_FLAGS), operator.iadd)
_register(2, lambda builder, a, b: builder.fsub(a, b, flags=_FMA_FLAGS), operator.sub)
_register(2, lambda builder, a, b: builder.fmul(a, b, flags=_FMA_FLAGS), operator.mul)
_register(2, lambda builder, a, b: builder.fdiv(a, b), operator.truediv)
_register(1, lambda builder, a: builder.fneg(a), operator.neg)
_register(1, _wrap_intrinsic("fabs"), abs)
cos = _define(1, np.cos, _wrap_intrinsic("cos"))
sin = _define(1, np.sin, _wrap_intrinsic("sin"))
sqrt = _define(1, np.sqrt, _wrap_intrinsic("sqrt"))
rint = _define(1, np.rint, _wrap_intrinsic("rint"))
atan = _define(1, np.arctan, _emit_atan)
# 2 ** n, for an integer n in the dtype's normal exponent range.
exp2 = _define(1, np.exp2, _emit_power_of_two)
# select_if_less(a, b, x, y) is x where a < b, and y elsewhere.
select_if_less = _define(
    4,
    lambda a, b, x, y: np.where(a < b, x, y),
    lambda builder, a, b, x, y: builder.select(builder.fcmp_ordered("<", a, b), x, y),
)
# select_by_dtype(like, single, double) is `single` if `like` is float32, and otherwise `double`.
select_by_dtype = _define(
    3,
    lambda x, single, double: np.full_like(x, single if x.dtype == np.float32 else double),
    lambda builder, x, single, double: single if _is_float32(x) else double,
)


def fit_polynomial(
    function: Callable[[Any], Any],
    low: float,
    high: float,
    degrees: tuple[int, int],
    weight: Callable[[Any], Any] = np.ones_like,
) -> Callable[[Vector], Vector]:
    """Approximate `function` on [low, high]. `degrees` is (for float32, for float64)."""

    @functools.cache
    def fit_coefficients(is_float32: bool) -> list[float]:
        """In order of increasing power."""
        points = low + (high - low) * (np.polynomial.chebyshev.chebpts1(_FIT_POINTS) + 1) / 2
        degree = degrees[0 if is_float32 else 1]
        fit = np.polynomial.Chebyshev.fit(points, function(points), degree, w=weight(points))
        return list(map(float, fit.convert(kind=np.polynomial.Polynomial).coef))

    def evaluate_polynomial(x: NumpyVector) -> Any:
        return np.polyval(fit_coefficients(x.dtype == np.float32)[::-1], x).astype(x.dtype)

    def emit(builder: Any, x: Any) -> Any:
        terms = [_create_constant(x, term) for term in fit_coefficients(_is_float32(x))]
        # Horner's rule in x squared halves the length of the dependency chain.
        square = builder.fmul(x, x)
        result = None
        for low_term, high_term in reversed([*itertools.zip_longest(terms[::2], terms[1::2])]):
            pair = low_term
            for factor, multiplier in ((high_term, x), (result, square)):
                if factor is not None:
                    pair = builder.fadd(
                        builder.fmul(factor, multiplier, flags=_FMA_FLAGS), pair, flags=_FMA_FLAGS
                    )
            result = pair
        return result

    return _define(1, evaluate_polynomial, emit)


@inline
def flush_denormals(average: Vector) -> Vector:
    """Zero the lanes that have decayed below 1e-30, before they become slow denormals."""
    return select_if_less(abs(average), 1e-30, 0.0, average)
