"""The forward and backward passes, over a network laid out flat for kernels.

A layer's weights are an (inputs, width) block of one flat array, where `width` is the number of
units rounded up to a multiple of the lane count; the padding is zero and stays zero. The optimiser
state has the same layout. A pass takes up to `CHUNK_SIZE` samples.
"""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dropfour_jit import inline, kernel, subroutine, view
from nnet.activations import activate, differentiate
from nnet.matrices import dot_rows, fill_zeros, multiply
from nnet.vectors import Floats, allocate_aligned, view_block

CHUNK_SIZE = 64  # Samples per pass: few enough that their sums stay in the cache.
MIN_TRANSPOSE_SAMPLES = 8  # From this sample count, transposing a layer's weights is faster.

LAYER = np.dtype(
    [(name, np.int64) for name in ("inputs", "units", "width")]
    + [(name, np.int64) for name in ("weight_offset", "unit_offset", "code")]
    + [("slope", np.float64), ("amplify", np.float64)]
)


class Model(NamedTuple):
    """The kernel representation of a network."""

    weights: Floats
    layers: NDArray[Any]  # of LAYER


class Workspace(NamedTuple):
    """The buffers of a pass. The first three hold a (samples, width) block for each layer."""

    sums: Floats
    outputs: Floats
    deltas: Floats  # The negated derivative of the error with respect to each weighted sum.
    transposed: Floats  # Scratch space for one layer's transposed weights.


def create_workspace(model: Model, samples: int = CHUNK_SIZE) -> Workspace:
    """Allocate buffers for passes over up to `samples` samples. They are not thread-safe."""
    widths = model.layers["width"].tolist()
    dtype = model.weights.dtype
    max_weight_count = max((inputs * units for inputs, units in pairwise(widths)), default=0)
    sums, outputs, deltas = (allocate_aligned(samples * sum(widths), dtype) for _ in range(3))
    return Workspace(sums, outputs, deltas, allocate_aligned(max_weight_count, dtype))


@view
def get_layer_weights(flat: Floats, layer: Any) -> Floats:
    """A layer's (inputs, width) block of the weights, or of an array laid out like them."""
    matrix: Floats = view_block(flat, layer.weight_offset, layer.inputs, layer.width)
    return matrix


@view
def get_layer_block(flat: Floats, layer: Any, samples: int) -> Floats:
    """A layer's (samples, width) block of a workspace array."""
    matrix: Floats = view_block(flat, layer.unit_offset * samples, samples, layer.width)
    return matrix


@inline
def propagate(model: Model, workspace: Workspace, samples: int) -> None:
    """Complete a forward pass, given the first layer's weighted sums in `workspace`."""
    for depth in range(len(model.layers)):
        layer = model.layers[depth]
        sums = get_layer_block(workspace.sums, layer, samples)
        if depth > 0:
            inputs = get_layer_block(workspace.outputs, model.layers[depth - 1], samples)
            multiply(inputs, get_layer_weights(model.weights, layer), sums)
        outputs = get_layer_block(workspace.outputs, layer, samples)
        activate(layer.code, layer.slope, layer.amplify, sums, outputs)


@subroutine
def forward(model: Model, workspace: Workspace, inputs: Floats) -> None:
    """A forward pass over (samples, inputs)."""
    first_layer = model.layers[0]
    sums = get_layer_block(workspace.sums, first_layer, len(inputs))
    multiply(inputs, get_layer_weights(model.weights, first_layer), sums)
    propagate(model, workspace, len(inputs))


@subroutine
def backward(model: Model, workspace: Workspace, targets: Floats, cross_entropy: bool) -> float:
    """Fill in every layer's deltas after a forward pass. Returns half the squared error.

    With `cross_entropy` the error is taken at the output's weighted sum, which is the gradient of
    that loss for a sigmoid or tanh output.
    """
    sample_count = len(targets)
    output_depth = len(model.layers) - 1
    outputs = get_layer_block(workspace.outputs, model.layers[output_depth], sample_count)
    deltas = get_layer_block(workspace.deltas, model.layers[output_depth], sample_count)
    fill_zeros(deltas)
    error = 0.0
    for i in range(sample_count):
        for unit in range(targets.shape[1]):
            deltas[i, unit] = targets[i, unit] - outputs[i, unit]
            error += 0.5 * deltas[i, unit] * deltas[i, unit]
    for depth in range(output_depth, -1, -1):
        layer = model.layers[depth]
        deltas = get_layer_block(workspace.deltas, layer, sample_count)
        if depth < output_depth or not cross_entropy:
            sums = get_layer_block(workspace.sums, layer, sample_count)
            differentiate(layer.code, layer.slope, layer.amplify, sums, deltas)
        if depth > 0:
            input_deltas = get_layer_block(workspace.deltas, model.layers[depth - 1], sample_count)
            _backpropagate(
                deltas,
                get_layer_weights(model.weights, layer),
                layer.units,
                workspace,
                input_deltas,
            )
    return error


@inline
def _backpropagate(
    deltas: Floats, weights: Floats, units: int, workspace: Workspace, out: Floats
) -> None:
    """out = deltas @ weights.T"""
    if len(deltas) < MIN_TRANSPOSE_SAMPLES:
        fill_zeros(out)
        dot_rows(deltas, weights, out)
        return
    transposed = view_block(workspace.transposed, 0, units, out.shape[1])
    fill_zeros(transposed)
    for unit in range(units):
        for i in range(len(weights)):
            transposed[unit, i] = weights[i, unit]
    multiply(deltas, transposed, out)


@view
def slice_rows(matrix: NDArray[Any], start: int, end: int) -> NDArray[Any]:
    """matrix[start:end] of a contiguous matrix, without the cost of a slice."""
    width = matrix.shape[1]
    rows: NDArray[Any] = view_block(matrix, start * width, end - start, width)
    return rows


@kernel
def predict(model: Model, workspace: Workspace, inputs: Floats, out: Floats) -> None:
    """Write the outputs for (samples, inputs) `inputs` to (samples, outputs) `out`."""
    for start in range(0, len(inputs), CHUNK_SIZE):
        chunk = slice_rows(inputs, start, min(start + CHUNK_SIZE, len(inputs)))
        forward(model, workspace, chunk)
        outputs = get_layer_block(workspace.outputs, model.layers[-1], len(chunk))
        for i in range(len(outputs)):
            for unit in range(out.shape[1]):
                out[start + i, unit] = outputs[i, unit]
