"""The defaults that depend on the budget and the machine."""

import math
import secrets
from collections.abc import Mapping
from typing import Any, NamedTuple

from agents.training.settings import LAMBDA_RETURN, Settings
from nnet.threads import count_cpus


class BudgetDefaults(NamedTuple):
    hidden: tuple[int, ...]
    learning_rate: float
    weight_decay: float
    batch_size: int
    replay: int


# A longer run can train a wider network. Each key is a minimum budget, in minutes on two cores.
DEFAULTS_BY_MINUTES = {
    30: BudgetDefaults((768, 32), 0.002, 0.03, 2048, 2_000_000),
    5: BudgetDefaults((384, 32), 0.003, 0.04, 1024, 1_000_000),
    2: BudgetDefaults((256, 32), 0.004, 0.05, 1024, 500_000),
}
FINE_TUNING_RATE_FACTOR = 0.2  # With `init`, the full rate would destroy what was learned.
CORE_SCALING_EXPONENT = 0.8  # Assumes speed ~ cores ** 0.8: 8 cores are 3 times as fast as 2.
THREADS_PER_REPLICA = 2  # One plays while the other learns, with no loss from averaging.
MIN_GAMES_PER_REPLICA = 250_000  # With fewer, a replica has too few updates.
MAX_DEFAULT_REPLICAS = 32
MIN_DEFAULT_REPLAY = 200_000  # A replica with a smaller buffer learns much less from each game.
GAMES_PER_MINUTE = 2_000_000  # Approximate, on two cores.


def add_machine_defaults(
    overrides: Mapping[str, Any], cores: int, remote_cores: int
) -> dict[str, Any]:
    """`cores` is the number in use here, and `remote_cores` that of a cluster, or 0."""
    requested = Settings().apply_overrides(overrides)
    defaults = {}
    if requested.games:  # The result must not depend on how many of the cores are in use.
        replicas = remote_cores or (requested.cores or count_cpus()) // THREADS_PER_REPLICA
        replicas = min(replicas, requested.games // MIN_GAMES_PER_REPLICA)
    else:
        defaults["cores"] = remote_cores or cores
        replicas = remote_cores or (requested.cores or cores) // THREADS_PER_REPLICA
    defaults["replicas"] = min(max(replicas, 1), MAX_DEFAULT_REPLICAS)
    return defaults | dict(overrides)


def create_run_settings(overrides: Mapping[str, Any]) -> Settings:
    """The settings of a new run: `overrides`, applied to the defaults for their budget."""
    requested = Settings().apply_overrides(overrides)
    defaults = Settings(minutes=1.0, seed=secrets.randbits(32))
    defaults = defaults.apply_overrides(_get_budget_defaults(requested))
    defaults = defaults.apply_overrides(_get_replica_defaults(requested.replicas, defaults.replay))
    if not requested.tactics or requested.targets != LAMBDA_RETURN:  # These expect whole games.
        defaults = defaults.apply_overrides({"takebacks": 0})
    if requested.init:
        learning_rate = round(defaults.learning_rate * FINE_TUNING_RATE_FACTOR, 6)
        defaults = defaults.apply_overrides({"learning_rate": learning_rate})
    return defaults.apply_overrides(overrides)


def _get_replica_defaults(replicas: int, total_replay: int) -> dict[str, Any]:
    """The mean of N replicas has 1 / sqrt(N) of the noise, so its steps can be sqrt(N) as long."""
    return {
        "outer_momentum": round(1 - 1 / math.sqrt(replicas), 2),
        "replay": max(total_replay // replicas, MIN_DEFAULT_REPLAY),
    }


def _get_budget_defaults(requested: Settings) -> dict[str, Any]:
    if requested.games:
        two_core_minutes = requested.games / GAMES_PER_MINUTE
    else:
        speedup = ((requested.cores or 2) / 2) ** CORE_SCALING_EXPONENT
        two_core_minutes = (requested.minutes or 1.0) * speedup
    for min_minutes, defaults in DEFAULTS_BY_MINUTES.items():
        if two_core_minutes >= min_minutes:
            return defaults._asdict()
    return {}
