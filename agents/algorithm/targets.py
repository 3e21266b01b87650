"""The learning rule: TD(lambda) targets for the positions of one episode.

It is Sutton's TD(lambda) (Learning to Predict by the Methods of Temporal Differences, 1988), by
default with the off-policy correction of Harutyunyan and others (Q(lambda) with Off-Policy
Corrections, 2016).
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dropfour_jit import subroutine
from nnet.vectors import Floats

# A position, with the values of the best move and the played move for the side to move. A move's
# value is the result if it decides the game, and otherwise the discounted value of the position
# reached. `side` is 1 if the same player moves at the next step, after forced replies, else -1.
STEP = np.dtype(
    [("own", "i8"), ("occupied", "i8"), ("best", "f8"), ("played", "f8"), ("side", "f8")]
)
type Steps = NDArray[Any]
type TargetRule = Callable[[Any], ArrayLike]  # Maps an episode's steps to one target per step.


@subroutine
def compute_lambda_returns(
    steps: Steps,
    lambda_: float,
    tolerance: float,
    targets: Floats,
    discount: float = 1.0,
    is_on_policy: bool = False,
) -> None:
    """targets[t] = estimate[t] + lambda * (discount * side[t] * targets[t + 1] - played[t])

    `estimate` is `played` on-policy, and `best` off-policy. The second term corrects it by the
    error in the played move's value. That is omitted at the last step, and after a move more than
    `tolerance` below the estimate. Targets are clipped to [-1, 1].
    """
    for t in range(len(steps) - 1, -1, -1):
        step = steps[t]
        target = step["played"] if is_on_policy else step["best"]
        if t + 1 < len(steps) and target - step["played"] <= tolerance:
            target += lambda_ * (discount * step["side"] * targets[t + 1] - step["played"])
        targets[t] = min(max(target, -1.0), 1.0)


def apply_target_rule(rule: TargetRule, steps: Steps) -> Floats:
    """Call a user's `rule` on one episode, and validate the shape and range of its result."""
    targets = np.asarray(rule(steps.view(np.recarray)), np.float64)
    if targets.shape != steps.shape:
        raise ValueError(f"the target rule returned shape {targets.shape}; expected {steps.shape}")
    if not np.abs(targets).max() <= 1:  # Catches NaN.
        raise ValueError(
            f"the target rule returned {targets.tolist()}; targets must be from -1 to 1"
        )
    return targets
