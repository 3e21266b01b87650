"""Sampling from a softmax distribution, without allocation."""

import math
from typing import Any

from dropfour_jit import inline

MIN_TEMPERATURE = 1e-9


@inline
def sample_softmax(values: Any, temperature: float, uniform: float) -> int:
    """Sample an index with weights exp(value / temperature), given a `uniform` in [0, 1)."""
    scale = 1 / max(temperature, MIN_TEMPERATURE)
    max_value = -math.inf
    for value in values:
        max_value = max(max_value, value)
    weight_sum = 0.0
    selected_index = 0
    for i in range(len(values)):
        weight = math.exp((values[i] - max_value) * scale)
        weight_sum += weight
        # Reservoir sampling. Rescaling after each decision makes `uniform` uniform again.
        if uniform * weight_sum < weight:
            selected_index = i
            uniform = uniform * weight_sum / weight
        elif weight < weight_sum:
            uniform = (uniform * weight_sum - weight) / (weight_sum - weight)
    return selected_index
