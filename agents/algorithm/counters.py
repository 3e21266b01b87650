"""The cumulative statistics of a training run."""

from dataclasses import dataclass


@dataclass
class TrainingCounters:
    """`games` and `learned` also index the random streams, so they are the run's random state."""

    games: int = 0
    positions: int = 0  # Samples added to the replay buffer.
    learned: int = 0  # Samples drawn from the replay buffer.
    pending_sample_count: float = 0.0  # Samples still to draw, to reach the `reuse` ratio.
    seconds: float = 0.0  # Training time. The caller of the learner measures both times.
    checking_seconds: float = 0.0  # Time for validation and the save that follows it.
    error: float = 0.0  # RMS difference between values and targets in the last round.
