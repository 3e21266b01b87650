"""The logistic Elo model."""

import math
from typing import Any

ELO_PER_LOGIT = 400 / math.log(10)


def compute_expected_score(elo_difference: Any) -> Any:
    """For the player who is stronger by `elo_difference`, which may be an array."""
    return 1 / (1 + 10 ** (-elo_difference / 400))
