"""Supervised training over epochs, with early stopping, rate decay and a history."""

import math
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from nnet.trainer import Trainer
from nnet.vectors import Floats

SNAPSHOT_SAMPLES = 8


@dataclass(frozen=True)
class Snapshot:
    """The first `SNAPSHOT_SAMPLES` samples, and the network's outputs for them after an epoch."""

    epoch: int
    learning_rate: float
    inputs: Floats
    outputs: Floats
    targets: Floats


@dataclass
class History:
    """One entry per epoch. Training errors accumulate during the epoch, before each update."""

    total_errors: list[float] = field(default_factory=list)
    rms_errors: list[float] = field(default_factory=list)
    validation_errors: list[float] = field(default_factory=list)  # RMS, after the epoch.
    snapshots: list[Snapshot] = field(default_factory=list)
    stopped_by: Literal["epoch limit", "target error", "stalled validation"] = "epoch limit"


def fit(
    trainer: Trainer,
    inputs: ArrayLike,
    targets: ArrayLike,
    *,
    epochs: int = 1000,
    batch_size: int | None = 1,
    target_error: float | None = None,
    validation: tuple[ArrayLike, ArrayLike] | None = None,
    patience: int = 20,
    rate_decay: float = 1.0,
    momentum_decay: float = 1.0,
    snapshot_every: int | None = None,
    seed: int | None = None,
) -> History:
    """Train in shuffled epochs, multiplying the rate and the momentum by their decay after each.

    Stops after `epochs`, once the network's total error is at most `target_error`, or when the
    error on `validation` (inputs, targets) has not improved for `patience` epochs; in that last
    case the best weights are restored. If training diverges, restores the weights from before that
    epoch and raises FloatingPointError.
    """
    network = trainer.network
    rng = np.random.default_rng(seed)
    history = History()
    input_rows, target_rows = network.validate_samples(inputs, targets)
    validation_set = None if validation is None else network.validate_samples(*validation)
    if not len(input_rows) or (validation_set is not None and not len(validation_set[0])):
        raise ValueError("fitting needs at least one sample")
    for name, count in (
        ("epochs", epochs),
        ("patience", patience),
        ("snapshot_every", snapshot_every),
    ):
        if count is not None and count < 1:
            raise ValueError(f"{name} must be 1 or more, not {count}")

    weights = network.model.weights
    best_weights = weights.copy()
    best_error = math.inf
    best_epoch = 0
    for epoch in range(1, epochs + 1):
        previous_weights = weights.copy()
        error = trainer.epoch(input_rows, target_rows, batch_size, shuffle=rng)
        if not (math.isfinite(error) and np.isfinite(weights).all()):
            weights[:] = previous_weights
            trainer.reset()
            raise FloatingPointError(f"training diverged in epoch {epoch}: lower the learning rate")
        history.total_errors.append(error)
        history.rms_errors.append(math.sqrt(2 * error / target_rows.size))
        if snapshot_every and epoch % snapshot_every == 0:
            history.snapshots.append(_take_snapshot(trainer, epoch, input_rows, target_rows))
        if validation_set is not None:
            history.validation_errors.append(network.rms_error(*validation_set))
            if history.validation_errors[-1] < best_error:
                best_weights[:] = weights
                best_error = history.validation_errors[-1]
                best_epoch = epoch
            elif epoch - best_epoch >= patience:
                weights[:] = best_weights
                history.stopped_by = "stalled validation"
                break
        # The running error was measured before each update, so recompute it before stopping.
        near_target = target_error is not None and error <= target_error
        if near_target and network.total_error(input_rows, target_rows) <= (target_error or 0):
            history.stopped_by = "target error"
            break
        trainer.learning_rate *= rate_decay
        trainer.momentum *= momentum_decay
    return history


def _take_snapshot(trainer: Trainer, epoch: int, inputs: Floats, targets: Floats) -> Snapshot:
    inputs = inputs[:SNAPSHOT_SAMPLES].copy()
    targets = targets[:SNAPSHOT_SAMPLES].copy()
    return Snapshot(epoch, trainer.learning_rate, inputs, trainer.network.predict(inputs), targets)
