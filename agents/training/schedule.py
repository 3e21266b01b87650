"""How a run's budget determines its validation points, period sizes and schedules.

Each function takes the run's total `games` and training `seconds` so far.
"""

import math

from agents.training.settings import Settings

POINTS = 25  # A run is validated at its start, and at this many evenly spaced points of its budget.


def compute_progress(settings: Settings, games: int, seconds: float) -> float:
    """The fraction of the budget that is used. It may exceed 1."""
    if settings.games:
        return games / settings.games
    return seconds / (60 * (settings.minutes or 1))


def compute_learning_rate(settings: Settings, games: int, seconds: float) -> float:
    progress = compute_progress(settings, games, seconds)
    return settings.learning_rate * compute_decay(settings.learning_rate_schedule, progress)


def compute_exploration(settings: Settings, games: int, seconds: float) -> float:
    """The factor for `temperature` and `random_moves`."""
    return compute_decay(settings.exploration_schedule, compute_progress(settings, games, seconds))


def compute_decay(schedule: str, progress: float) -> float:
    """A factor that is 1 at the start of the budget and, unless it is constant, 0 at its end."""
    progress = min(progress, 1.0)
    match schedule:
        case "linear":
            return 1 - progress
        case "cosine":
            return (1 + math.cos(math.pi * progress)) / 2
        case _:
            return 1.0


def count_validation_points(settings: Settings, games: int, seconds: float) -> int:
    """The number of validation points reached, excluding the start."""
    if settings.games:
        return games * POINTS // settings.games
    return int(compute_progress(settings, games, seconds) * POINTS)


def compute_period_size(settings: Settings, games: int, seconds: float) -> int:
    """The game count until the next average, limited so that no validation point is skipped."""
    if settings.games:
        next_point = count_validation_points(settings, games, seconds) + 1
        games_at_next_point = (next_point * settings.games + POINTS - 1) // POINTS  # Rounded up.
        game_count = games_at_next_point - games
    elif seconds:
        projected_games = games / compute_progress(settings, games, seconds)
        game_count = int(projected_games / POINTS / 2)  # Two periods per point, as speed varies.
    else:
        game_count = 1  # The speed is not yet known.
    round_count = settings.replicas * settings.averaging_rounds if settings.replicas > 1 else 1
    return min(max(game_count, 1), round_count * settings.round_games)
