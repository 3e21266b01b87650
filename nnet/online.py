"""Per-sample training by the format's update rule, with deferred first-layer updates.

An update adds a multiple of (input x delta) to the first layer's weights and velocity. So within a
block of samples that layer can stay unchanged: a sample's sums are those of the old weights and
velocity, plus each earlier sample's delta times the dot product of their inputs. The block's
updates are then applied together. The result is the same, and most work is in matrix products.
"""

from typing import NamedTuple

import numpy as np

from dropfour_jit import inline, kernel
from nnet.matrices import add_product, axpby, multiply
from nnet.optimisers import OptimiserState, UpdateRule, update_online
from nnet.passes import (
    Model,
    Workspace,
    backward,
    get_layer_block,
    get_layer_weights,
    propagate,
    slice_rows,
)
from nnet.vectors import Floats, allocate_aligned

BLOCK_SIZE = 16  # Samples. A multiple of the lane count in both dtypes.

# After n further updates: the fraction of the initial weights that is retained, and the
# coefficients of one gradient step in the velocity and in the weights.
_DECAY = np.dtype([("retained", "f8"), ("in_velocity", "f8"), ("in_weights", "f8")])


class DeferredUpdates(NamedTuple):
    """Buffers for one block. `width` is that of the first layer."""

    weight_sums: Floats  # (BLOCK_SIZE, width) inputs @ weights
    velocity_sums: Floats  # (BLOCK_SIZE, width) inputs @ velocity
    deltas: Floats  # (BLOCK_SIZE, width)
    transposed_inputs: Floats  # (inputs, BLOCK_SIZE)
    gram_matrix: Floats  # (BLOCK_SIZE, BLOCK_SIZE) inputs @ inputs.T
    decay: np.ndarray  # (BLOCK_SIZE + 1,) of _DECAY, indexed by n


def create_deferred_updates(model: Model) -> DeferredUpdates:
    def allocate_matrix(rows: int, columns: int) -> Floats:
        return allocate_aligned(rows * columns, model.weights.dtype).reshape(rows, columns)

    input_count = int(model.layers[0]["inputs"])
    width = int(model.layers[0]["width"])
    return DeferredUpdates(
        weight_sums=allocate_matrix(BLOCK_SIZE, width),
        velocity_sums=allocate_matrix(BLOCK_SIZE, width),
        deltas=allocate_matrix(BLOCK_SIZE, width),
        transposed_inputs=allocate_matrix(input_count, BLOCK_SIZE),
        gram_matrix=allocate_matrix(BLOCK_SIZE, BLOCK_SIZE),
        decay=np.zeros(BLOCK_SIZE + 1, _DECAY),
    )


@inline
def _begin_block(
    deferred: DeferredUpdates, inputs: Floats, weights: Floats, velocity: Floats
) -> None:
    for t in range(len(inputs)):
        for i in range(inputs.shape[1]):
            deferred.transposed_inputs[i, t] = inputs[t, i]
    for right, out in (
        (weights, deferred.weight_sums),
        (velocity, deferred.velocity_sums),
        (deferred.transposed_inputs, deferred.gram_matrix),
    ):
        multiply(inputs, right, slice_rows(out, 0, len(inputs)))


@inline
def _compute_first_sums(deferred: DeferredUpdates, rate: float, t: int, sums: Floats) -> None:
    """The first-layer sums of sample `t`, as if the block's earlier updates had been applied."""
    decay = deferred.decay[t]
    velocity_scale = decay.in_weights - decay.retained
    axpby(sums, 0, decay.retained, deferred.weight_sums, velocity_scale, deferred.velocity_sums, t)
    for earlier in range(t):
        deferred.gram_matrix[t, earlier] *= rate * deferred.decay[t - 1 - earlier].in_weights
    add_product(slice_rows(deferred.gram_matrix, t, t + 1), slice_rows(deferred.deltas, 0, t), sums)


@inline
def _apply_updates(
    deferred: DeferredUpdates, rate: float, inputs: Floats, weights: Floats, velocity: Floats
) -> None:
    """Apply all of the block's deferred updates to the first layer."""
    count = len(inputs)
    deltas = deferred.deltas
    decay = deferred.decay[count]
    for i in range(len(weights)):
        axpby(weights, i, decay.retained, weights, decay.in_weights - decay.retained, velocity, i)
        axpby(velocity, i, decay.in_velocity, velocity, 0.0, velocity, i)
    for t in range(count):
        decay = deferred.decay[count - 1 - t]
        axpby(deferred.weight_sums, t, rate * decay.in_weights, deltas, 0.0, deltas, t)
        axpby(deferred.velocity_sums, t, rate * decay.in_velocity, deltas, 0.0, deltas, t)
    add_product(inputs.T, slice_rows(deferred.weight_sums, 0, count), weights)
    add_product(inputs.T, slice_rows(deferred.velocity_sums, 0, count), velocity)


@kernel
def train_online(
    model: Model,
    workspace: Workspace,
    state: OptimiserState,
    rule: UpdateRule,
    deferred: DeferredUpdates,
    inputs: Floats,
    targets: Floats,
) -> float:
    """A momentum step for each sample in turn. Returns the summed error."""
    retained, in_velocity, in_weights = 1.0, 1.0, 1.0
    shrink_factor = 1 - rule.rate * rule.weight_decay
    for decay in deferred.decay:
        decay.retained = retained
        decay.in_velocity = in_velocity
        decay.in_weights = in_weights
        retained = shrink_factor * retained
        in_velocity = rule.momentum * in_velocity
        in_weights = shrink_factor * in_weights + in_velocity

    error = 0.0
    first_layer = model.layers[0]
    weights = get_layer_weights(model.weights, first_layer)
    velocity = get_layer_weights(state.velocity, first_layer)
    for start in range(0, len(inputs), BLOCK_SIZE):
        samples = slice_rows(inputs, start, min(start + BLOCK_SIZE, len(inputs)))
        _begin_block(deferred, samples, weights, velocity)
        for t in range(len(samples)):
            _compute_first_sums(
                deferred, rule.rate, t, get_layer_block(workspace.sums, first_layer, 1)
            )
            propagate(model, workspace, 1)
            target = slice_rows(targets, start + t, start + t + 1)
            error += backward(model, workspace, target, rule.cross_entropy)
            deltas = get_layer_block(workspace.deltas, first_layer, 1)
            axpby(deferred.deltas, t, 1.0, deltas, 0.0, deltas, 0)
            for depth in range(1, len(model.layers)):
                layer = model.layers[depth]
                update_online(
                    rule,
                    get_layer_block(workspace.outputs, model.layers[depth - 1], 1),
                    get_layer_block(workspace.deltas, layer, 1),
                    get_layer_weights(model.weights, layer),
                    get_layer_weights(state.velocity, layer),
                )
        _apply_updates(deferred, rule.rate, samples, weights, velocity)
    return error
