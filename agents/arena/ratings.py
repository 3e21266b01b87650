"""Elo ratings from pairs of games.

A pair is one opening played from both seats, and scores 0 to 4 half points for a pairing's first
agent. All pairings play the same openings, so results are correlated and an opening is one sample.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from agents.utils.elo import ELO_PER_LOGIT, compute_expected_score
from agents.utils.statistics import compute_t_quantile

type FloatArray = NDArray[np.float64]
type IndexArray = NDArray[np.intp]

Z_95 = 1.959964
UNPLAYED = 255
PAIR_SCORES = np.linspace(0, 1, 5)
# Each agent gets one prior pair, half won and half lost. It keeps the rating of a perfect score
# finite, and the variance of a series of draws above zero.
PRIOR_PAIR = np.array([0.5, 0, 0, 0, 0.5])
_MAX_ITERATIONS = 200
_MAX_STEP = 1.0
_TOLERANCE = 1e-9


class Ratings(NamedTuple):
    elo: FloatArray
    margin: FloatArray  # The 95% interval is elo - margin to elo + margin.


def fit_ratings(
    pairings: ArrayLike,
    half_points: ArrayLike,
    anchor: int | None = None,
    prior: float = 1.0,
    distinct_counts: ArrayLike | None = None,
) -> Ratings:
    """Fit a Bradley-Terry model. Agent `anchor` is rated 0, or else the mean rating is 0.

    `pairings` holds agent indices, with shape (pairings, 2). `half_points` has each pairing's pair
    for the first opening, then for the next. It may end anywhere, and have gaps of UNPLAYED.
    Margins come from the sandwich estimator clustered by opening (Liang and Zeger, 1986).

    Where games repeat, `distinct_counts` has each pairing's number of distinct pairs. Its pairs are
    weighted to that total, which preserves their mean score.
    """
    first, second = np.asarray(pairings).T
    agent_count = 1 + max(first.max(), second.max())
    results = np.asarray(half_points, np.uint8)
    played_indices = np.flatnonzero(results != UNPLAYED)
    results = results[played_indices]
    opening_indices, pairing_indices = np.divmod(played_indices, len(first))
    played_openings, cluster_indices = np.unique(opening_indices, return_inverse=True)
    cluster_count = len(played_openings)

    # Pair counts, with shape (pairings, 5).
    opponent_counts = np.bincount(np.concatenate([first, second]))
    prior_weights = prior / np.minimum(opponent_counts[first], opponent_counts[second])
    prior_counts = prior_weights[:, None] * PRIOR_PAIR
    flat_counts = np.bincount(5 * pairing_indices + results, minlength=prior_counts.size)
    observed_counts = flat_counts.reshape(-1, 5).astype(float)
    weights = np.ones(len(first))
    sample_count = cluster_count
    if distinct_counts is not None:
        played_counts = observed_counts.sum(axis=1)
        sample_counts = np.minimum(distinct_counts, played_counts)
        weights = sample_counts / np.maximum(played_counts, 1)
        observed_counts *= weights[:, None]
        sample_count = int(sample_counts.max())
    pair_counts = observed_counts + prior_counts
    total_pairs = pair_counts.sum(axis=1)
    total_scores = pair_counts @ PAIR_SCORES

    def build_laplacian(pairing_weights: FloatArray) -> FloatArray:
        adjacency = np.zeros((agent_count, agent_count))
        np.add.at(adjacency, (first, second), pairing_weights)
        adjacency = adjacency + adjacency.T
        laplacian: FloatArray = np.diag(adjacency.sum(axis=1)) - adjacency
        return laplacian

    logits = np.zeros(agent_count)
    for _ in range(_MAX_ITERATIONS):  # Newton's method.
        expected = compute_expected_score(ELO_PER_LOGIT * (logits[first] - logits[second]))
        hessian = build_laplacian(total_pairs * expected * (1 - expected))
        inverse_hessian = np.linalg.inv(hessian + 1 / agent_count)  # The constant fixes the mean.
        gradient = _sum_signed(total_scores - total_pairs * expected, first, second, agent_count)
        step = inverse_hessian @ gradient
        step_size = np.abs(step).max()
        logits += step / max(1, step_size / _MAX_STEP)
        if step_size < _TOLERANCE:
            break

    # The gradient's covariance, with each term scaled by the square of its 95% quantile.
    squared_residuals = (PAIR_SCORES - expected[:, None]) ** 2
    covariance = Z_95**2 * build_laplacian((prior_counts * squared_residuals).sum(axis=1))
    if sample_count > 1:
        residuals = PAIR_SCORES[results] - expected[pairing_indices]
        residuals *= np.sqrt(weights[pairing_indices])  # So that their squares are weighted.
        offsets = cluster_indices * agent_count
        cluster_residuals = _sum_signed(
            residuals,
            offsets + first[pairing_indices],
            offsets + second[pairing_indices],
            cluster_count * agent_count,
        ).reshape(cluster_count, agent_count)
        scale = compute_t_quantile(sample_count - 1) ** 2 * sample_count / (sample_count - 1)
        covariance += scale * cluster_residuals.T @ cluster_residuals
    else:  # One cluster gives no variance estimate, so assume that its opening decided every game.
        covariance += Z_95**2 * agent_count * build_laplacian(observed_counts.sum(axis=1) / 4)

    identity = np.eye(agent_count)
    contrast = identity - (1 / agent_count if anchor is None else identity[anchor])
    squared_margin = np.diag(contrast @ inverse_hessian @ covariance @ inverse_hessian @ contrast.T)
    margin = np.sqrt(np.maximum(squared_margin, 0))
    return Ratings(ELO_PER_LOGIT * (contrast @ logits), ELO_PER_LOGIT * margin)


def _sum_signed(
    values: FloatArray, plus_indices: IndexArray, minus_indices: IndexArray, size: int
) -> FloatArray:
    """Add each value to one of `size` bins, and subtract it from another."""
    added = np.bincount(plus_indices, values, size)
    subtracted = np.bincount(minus_indices, values, size)
    return np.subtract(added, subtracted)
