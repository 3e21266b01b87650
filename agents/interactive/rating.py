"""A human player's Elo rating, from results against opponents with known ratings."""

from collections.abc import Iterable

from agents.utils.elo import compute_expected_score

# The champion's levels, from a round robin: see docs/benchmarks.md.
LEVEL_RATINGS = dict(enumerate((600, 710, 840, 910, 1040, 1200, 1310, 1460, 1550, 1560), 1))
INITIAL_RATING = 900
INITIAL_K_FACTOR = 240  # It decays, so that a new player's rating converges quickly.
MIN_K_FACTOR = 32


def compute_rating(results: Iterable[tuple[float, float]]) -> int:
    """`results` holds (opponent rating, points) pairs, oldest first."""
    rating = float(INITIAL_RATING)
    for index, (opponent_rating, points) in enumerate(results):
        k_factor = max(INITIAL_K_FACTOR / (1 + index / 4), MIN_K_FACTOR)
        rating += k_factor * (points - compute_expected_score(rating - opponent_rating))
    return round(rating)


def suggest_level(rating: int) -> int:
    return min(LEVEL_RATINGS, key=lambda level: abs(LEVEL_RATINGS[level] - rating))
