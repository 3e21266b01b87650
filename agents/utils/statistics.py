"""Statistics that ratings and reports share."""

import functools
import math

import numpy as np


@functools.cache
def compute_t_quantile(degrees_of_freedom: int) -> float:
    """The quantile of Student's t for a two-sided 95% interval, with n degrees of freedom.

    If t = sqrt(n) tan(a), then a has a density proportional to cos(a)^(n - 1).
    """
    bin_edges = np.linspace(0, min(np.pi / 2, 10 / math.sqrt(degrees_of_freedom)), 20_001)
    midpoints = (bin_edges[1:] + bin_edges[:-1]) / 2
    cumulative_density = np.cumsum(np.cos(midpoints) ** (degrees_of_freedom - 1))
    angle = np.interp(0.95 * cumulative_density[-1], cumulative_density, bin_edges[1:])
    return math.sqrt(degrees_of_freedom) * math.tan(angle)
