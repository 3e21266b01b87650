"""Weight updates: SGD with momentum, and Adam. Gradients are negated, so steps are added."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dropfour_jit import inline, prefetch_to_write, subroutine
from nnet.lanewise import flush_denormals, sqrt
from nnet.vectors import Floats, Vector, count_lanes, load, load_element, store, view_as_row, zeros

ADAM_BETA_2 = 0.99
ADAM_EPSILON = 1e-8
_PREFETCH_ROWS = 12


class UpdateRule(NamedTuple):
    """The hyperparameters of an update."""

    rate: float
    momentum: float
    weight_decay: float
    adam: bool
    cross_entropy: bool


class OptimiserState(NamedTuple):
    """State kept between updates. The float arrays have the same size as the weights."""

    gradient: Floats  # Summed over the batch in progress, tile by tile; zero between batches.
    velocity: Floats  # The previous step, or Adam's mean gradient.
    squares: Floats  # Adam's mean squared gradient.
    steps: NDArray[np.int64]  # (1,)


def check_rates(rate: float, momentum: float, weight_decay: float = 0.0) -> None:
    if not 0 <= rate < math.inf:
        raise ValueError(f"learning_rate must be finite and 0 or more, not {rate}")
    if not 0 <= momentum < 1:
        raise ValueError(f"momentum must be at least 0 and below 1, not {momentum}")
    if not 0 <= weight_decay < math.inf:
        raise ValueError(f"weight_decay must be finite and 0 or more, not {weight_decay}")


@inline
def compute_momentum_step(descent: Vector, momentum: float, previous: Vector) -> Vector:
    """The format's update rule, for scalars or vectors: `descent` is rate * delta * input."""
    return descent + momentum * previous


@inline
def _apply_momentum(
    rule: UpdateRule, weights: Floats, velocity: Floats, i: int, j: int, descent: Vector
) -> None:
    step = flush_denormals(compute_momentum_step(descent, rule.momentum, load(velocity, i, j)))
    store(velocity, i, j, step)
    store(weights, i, j, load(weights, i, j) * (1.0 - rule.rate * rule.weight_decay) + step)


@subroutine
def update_online(
    rule: UpdateRule, inputs: Floats, deltas: Floats, weights: Floats, velocity: Floats
) -> None:
    """A momentum step for one layer and one sample, without ever storing its gradient."""
    for i in range(len(weights)):
        scaled_input = rule.rate * load_element(inputs, 0, i)
        for j in range(0, weights.shape[1], count_lanes(weights)):
            _apply_momentum(rule, weights, velocity, i, j, scaled_input * load(deltas, 0, j))


@subroutine
def update_tile(
    rule: UpdateRule,
    state: OptimiserState,
    weights: Floats,
    tile: Any,
    gradient: Floats,
    sample_count: int,
    step_count: int,
) -> None:
    """Update a tile with its `gradient` divided by `sample_count`, and zero that gradient.

    `step_count` is the number of updates so far, including this one.
    """
    matrix = view_as_row(weights)
    velocity = view_as_row(state.velocity)
    squares = view_as_row(state.squares)
    bias_correction = math.sqrt(1.0 - ADAM_BETA_2 ** float(step_count))
    adam_rate = rule.rate * bias_correction / (1.0 - rule.momentum ** float(step_count))
    for row in range(len(gradient)):
        row_offset = tile.weight_offset + (tile.row + row) * tile.width + tile.column
        for column in range(0, gradient.shape[1], count_lanes(matrix)):
            j = row_offset + column
            mean = load(gradient, row, column) * (1.0 / sample_count)
            store(gradient, row, column, zeros(gradient))
            # Other cores have these weights cached, so request exclusive ownership early.
            prefetch_to_write(matrix, (0, j + _PREFETCH_ROWS * tile.width))
            if not rule.adam:
                _apply_momentum(rule, matrix, velocity, 0, j, rule.rate * mean)
                continue
            moment_1 = flush_denormals(mean + rule.momentum * (load(velocity, 0, j) - mean))
            square = mean * mean
            moment_2 = flush_denormals(square + ADAM_BETA_2 * (load(squares, 0, j) - square))
            store(velocity, 0, j, moment_1)
            store(squares, 0, j, moment_2)
            step = adam_rate * moment_1 / (sqrt(moment_2) + ADAM_EPSILON)
            store(matrix, 0, j, load(matrix, 0, j) * (1.0 - rule.rate * rule.weight_decay) + step)
