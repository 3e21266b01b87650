"""The generalised sequential probability ratio test on pairs of games, as chess engines use it.

`counts[k]` is the number of pairs in which the new agent scored k half points, from 0 to 4.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from agents.utils.elo import compute_expected_score

UNDECIDED = "undecided"
PSEUDOCOUNT = 1e-3  # Keeps every score possible under either hypothesis. Fishtest uses the same.
_MAX_ITERATIONS = 100
_TOLERANCE = 1e-9


class Sprt(NamedTuple):
    """Tests whether the first agent is `elo1` Elo stronger than the second, or only `elo0`."""

    elo0: float = 0.0
    elo1: float = 20.0
    error_rate: float = 0.05  # For both type I and type II errors.

    @property
    def bound(self) -> float:
        return math.log((1 - self.error_rate) / self.error_rate)

    def compute_llr(self, counts: Sequence[float]) -> float:
        """The log-likelihood ratio of the best-fitting distributions under the two hypotheses."""
        pair_counts = [count or PSEUDOCOUNT for count in counts]
        null = _compute_log_likelihood(pair_counts, self.elo0)
        alternative = _compute_log_likelihood(pair_counts, self.elo1)
        return alternative - null

    def compute_verdict(self, counts: Sequence[float]) -> str:
        """Rejecting a negative `elo0` shows "not worse", and does not show "better"."""
        llr = self.compute_llr(counts)
        if llr >= self.bound:
            return "better" if self.elo0 >= 0 else "not worse"
        if llr <= -self.bound:
            return "not better" if self.elo1 > 0 else "worse"
        return UNDECIDED

    def describe_verdict(self, verdict: str, new: str, old: str) -> str:
        return {
            "better": f"{new} is better than {old}: it gains more than {self.elo0:g} Elo.",
            "not worse": f"{new} loses less than {-self.elo0:g} Elo to {old}, if any.",
            "not better": f"{new} gains less than {self.elo1:g} Elo on {old}, if any.",
            "worse": f"{new} is worse than {old}: it loses more than {-self.elo1:g} Elo.",
            UNDECIDED: f"Undecided: it takes more games to tell {self.elo0:g} Elo "
            f"from {self.elo1:g}.",
        }[verdict]


def _compute_log_likelihood(counts: Sequence[float], elo: float) -> float:
    """The maximum log-likelihood given the mean score of `elo`, minus the unconstrained maximum.

    A score's probability is proportional to count / (1 + multiplier * (score - mean)), where the
    Lagrange multiplier enforces the mean.
    """
    mean = compute_expected_score(elo)
    terms = [(count, half_points / 4 - mean) for half_points, count in enumerate(counts)]
    multiplier = 0.0
    low = -1 / (1 - mean)
    high = 1 / mean
    for _ in range(_MAX_ITERATIONS):  # Newton's method, with bisection outside (low, high).
        slope = sum(count * residual / (1 + multiplier * residual) for count, residual in terms)
        curvature = sum(
            count * (residual / (1 + multiplier * residual)) ** 2 for count, residual in terms
        )
        step = slope / curvature
        if abs(step * slope) < _TOLERANCE:
            break
        if slope > 0:
            low = multiplier
        else:
            high = multiplier
        multiplier += step
        if not low < multiplier < high:
            multiplier = (low + high) / 2
    return -sum(count * math.log1p(multiplier * residual) for count, residual in terms)
