"""The format's 14 activations, our own `relu`, and their derivatives.

A unit with weighted sum x, slope s and amplify factor a outputs a * f(x).
"""

import math

import numpy as np

from dropfour_jit import inline, kernel, subroutine
from nnet.lanewise import (
    atan,
    cos,
    exp2,
    fit_polynomial,
    rint,
    select_by_dtype,
    select_if_less,
    sin,
    sqrt,
)
from nnet.vectors import VECTOR_BYTES, Floats, Vector, count_lanes, load, store, view_as_row, zeros

# An activation's index is its code in kernels, and for these also in the text format.
FORMAT_ACTIVATIONS = (
    *("threshold", "unipolar", "bipolar", "tanh", "gauss", "arctan", "sin"),
    *("cos", "sinc", "elliot", "linear", "isru", "softsign", "softplus"),
)
ACTIVATIONS = (*FORMAT_ACTIVATIONS, "relu")
THRESHOLD, UNIPOLAR, BIPOLAR, TANH, GAUSS, ARCTAN, SIN = range(7)
COS, SINC, ELLIOT, LINEAR, ISRU, SOFTSIGN, SOFTPLUS, RELU = range(7, 15)

SINC_EPSILON = 1e-5  # The format defines sinc as constant for abs(x) below this.
SOFTPLUS_CUTOFF = 12.5  # The float32 approximation of ln(1 + e^-x) clamps x to this.
LOG2_E = 1 / math.log(2)

_exp2m1_over_x = fit_polynomial(lambda x: np.expm1(x / LOG2_E) / x, -0.5, 0.5, (4, 11))
_log1p_over_x = fit_polynomial(lambda x: np.log1p(x) / x, 0.0, 1.0, (6, 19))
# The 16th root of ln(1 + e^-x) is nearly linear, so a low-degree polynomial approximates it.
_softplus_residual_root = fit_polynomial(
    lambda x: np.logaddexp(0, -x) ** (1 / 16),
    0.0,
    SOFTPLUS_CUTOFF,
    (8, 8),
    lambda x: np.exp(-0.9 * x),
)


@inline
def _exp(x: Vector) -> Vector:
    """e ** x, with the exponent clamped to avoid denormals and overflow."""
    exponent = x * LOG2_E
    limit = select_by_dtype(x, 50.0, 500.0)
    exponent = select_if_less(exponent, -limit, -limit, exponent)
    exponent = select_if_less(limit, exponent, limit, exponent)
    integer_part = rint(exponent)
    fraction = exponent - integer_part
    scale = exp2(integer_part)
    return (fraction * scale) * _exp2m1_over_x(fraction) + scale


@inline
def _logistic(x: Vector) -> Vector:
    return 1.0 / (1.0 + _exp(-x))


@inline
def _logistic_derivative(x: Vector) -> Vector:
    decay = _exp(-x)
    return decay / ((1.0 + decay) * (1.0 + decay))


@inline
def _tanh(x: Vector) -> Vector:
    return 1.0 - 2.0 / (_exp(x + x) + 1.0)


@inline
def _relu(x: Vector) -> Vector:
    return select_if_less(x, 0.0, 0.0, x)


@inline
def _softplus(x: Vector) -> Vector:
    """max(x, 0) + ln(1 + e^-|x|). In float32 the second term is approximated to within 1e-5."""
    root = _softplus_residual_root(select_if_less(SOFTPLUS_CUTOFF, abs(x), SOFTPLUS_CUTOFF, abs(x)))
    for _ in range(3):
        root = root * root
    decay = _exp(-abs(x))
    return select_by_dtype(x, root * root, decay * _log1p_over_x(decay)) + _relu(x)


@inline
def _compute_value(code: int, x: Vector, s: Vector) -> Vector:
    sx = s * x
    if code == THRESHOLD:
        return select_if_less(x, 0.0, 0.0, s)
    if code == UNIPOLAR:
        return _logistic(sx)
    if code == BIPOLAR:
        return _tanh(0.5 * sx)
    if code == TANH:
        return _tanh(sx)
    if code == GAUSS:
        return _exp(-sx * x)
    if code == ARCTAN:
        return atan(sx)
    if code == SIN:
        return sin(sx)
    if code == COS:
        return cos(sx)
    if code == SINC:
        return select_if_less(abs(x), SINC_EPSILON, 1.0, sin(sx) / sx)
    if code == ELLIOT:
        return 0.5 * sx / (1.0 + abs(sx)) + 0.5
    if code == LINEAR:
        return sx
    if code == ISRU:
        return x / sqrt(1.0 + sx * x)
    if code == SOFTSIGN:
        return sx / (1.0 + abs(sx))
    if code == RELU:
        return _relu(sx)
    return _softplus(sx)


@inline
def _compute_derivative(code: int, x: Vector, s: Vector) -> Vector:
    sx = s * x
    if code == THRESHOLD:
        return select_if_less(0.0, abs(x), 0.0, s)
    if code == UNIPOLAR:
        return s * _logistic_derivative(sx)
    if code == BIPOLAR:
        return 2.0 * s * _logistic_derivative(sx)
    if code == TANH:
        return 4.0 * s * _logistic_derivative(sx + sx)
    if code == GAUSS:
        return -2.0 * sx * _exp(-sx * x)
    if code == ARCTAN:
        return s / (1.0 + sx * sx)
    if code == SIN:
        return s * cos(sx)
    if code == COS:
        return -s * sin(sx)
    if code == SINC:
        return select_if_less(abs(x), SINC_EPSILON, 0.0, (cos(sx) - sin(sx) / sx) / x)
    if code == ELLIOT:
        return 0.5 * s / ((1.0 + abs(sx)) * (1.0 + abs(sx)))
    if code == LINEAR:
        return s
    if code == ISRU:
        return 1.0 / ((1.0 + sx * x) * sqrt(1.0 + sx * x))
    if code == SOFTSIGN:
        return s / ((1.0 + abs(sx)) * (1.0 + abs(sx)))
    if code == RELU:
        return select_if_less(0.0, x, s, 0.0)
    return s * _logistic(sx)


@subroutine
def activate(code: int, slope: float, amplify: float, sums: Floats, outputs: Floats) -> None:
    """outputs = a * f(sums). Both are contiguous, and their size is a multiple of the lanes."""
    x, y = view_as_row(sums), view_as_row(outputs)
    s = zeros(x) + slope
    a = zeros(x) + amplify
    if code == SOFTPLUS:  # It takes a quarter of self-play's time, so it has a branch-free loop.
        for i in range(0, x.size, count_lanes(x)):
            store(y, 0, i, a * _softplus(s * load(x, 0, i)))
    else:
        for i in range(0, x.size, count_lanes(x)):
            store(y, 0, i, a * _compute_value(code, load(x, 0, i), s))


@subroutine
def differentiate(code: int, slope: float, amplify: float, sums: Floats, deltas: Floats) -> None:
    """deltas *= a * f'(sums), with the same layout as in `activate`."""
    x, y = view_as_row(sums), view_as_row(deltas)
    s = zeros(x) + slope
    a = zeros(x) + amplify
    for i in range(0, x.size, count_lanes(x)):
        store(y, 0, i, load(y, 0, i) * a * _compute_derivative(code, load(x, 0, i), s))


def evaluate_activation(name: str, slope: float, amplify: float, x: float) -> tuple[float, float]:
    """One unit's output for the weighted sum x, and its derivative with respect to x."""
    vectors = np.ones((3, VECTOR_BYTES // 8))
    vectors[0] = x
    _evaluate_vector(ACTIVATIONS.index(name), float(slope), float(amplify), *vectors)
    return float(vectors[1, 0]), float(vectors[2, 0])


@kernel
def _evaluate_vector(
    code: int, s: float, a: float, sums: Floats, outputs: Floats, deltas: Floats
) -> None:
    activate(code, s, a, sums, outputs)
    differentiate(code, s, a, sums, deltas)
