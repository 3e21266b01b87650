"""Which settings have no effect on a run's training, given its other settings."""

from collections.abc import Callable, Mapping
from typing import Any

from agents.training.defaults import add_machine_defaults, create_run_settings
from agents.training.settings import MONTE_CARLO, ON_POLICY_TD, Settings
from agents.training.target_function import CALLABLE_TARGETS_NAME


def _has_user_targets(run: Settings) -> bool:
    return run.targets.lower().endswith(".py") or run.targets.startswith(CALLABLE_TARGETS_NAME)


_ON_POLICY_KEYS = ("takebacks", "regret", "decided_value", "trace_tolerance")
_SELF_PLAY_KEYS = (
    *_ON_POLICY_KEYS,
    *("targets", "lambda", "discount", "views", "opening_moves"),
    *("temperature", "random_moves", "exploration_schedule"),
)

# Each rule has the keys that are ignored, and the condition under which they are.
_RULES: list[tuple[tuple[str, ...], Callable[[Settings], bool]]] = [
    (("checkpoints",), lambda run: True),  # It only selects the files to keep.
    (("cores",), lambda run: run.games is not None),
    (("averaging_rounds", "outer_momentum"), lambda run: run.replicas == 1),
    (("activation", "slope", "amplify"), lambda run: not run.hidden),
    (("lambda", "trace_tolerance"), _has_user_targets),
    (("trace_tolerance",), lambda run: run.lambda_ == 0),
    (
        ("trace_tolerance", "exploration_schedule"),
        lambda run: run.temperature == 0 and run.random_moves == 0,
    ),
    (
        ("temperature",),
        lambda run: run.random_moves == 1 and run.exploration_schedule == "constant",
    ),
    (_ON_POLICY_KEYS, lambda run: run.targets in (ON_POLICY_TD, MONTE_CARLO)),
    (("lambda",), lambda run: run.targets == MONTE_CARLO),
    (("views",), lambda run: run.search_nodes > 1),
    (_SELF_PLAY_KEYS, lambda run: bool(run.data)),
    (("teacher_weight",), lambda run: not run.teacher),
    (("lambda", "trace_tolerance"), lambda run: bool(run.teacher) and run.teacher_weight == 1),
    (("held_out",), lambda run: not run.data),
    (("regret",), lambda run: run.takebacks == 0),
]


def find_irrelevant_keys(settings: Settings) -> set[str]:
    return {key for keys, condition in _RULES if condition(settings) for key in keys}


def resolve_relevant_settings(overrides: Mapping[str, Any]) -> dict[str, Any]:
    """The settings that a new run on one core would depend on, with defaults but no seed."""
    overrides = {"replicas": 1} | dict(overrides)
    settings = create_run_settings(add_machine_defaults(overrides, cores=1, remote_cores=0))
    excluded_keys = find_irrelevant_keys(settings) | {"seed"}
    values = settings.to_dict() | {"teacher": settings.teacher or "none"}  # None would mean n/a.
    return {key: value for key, value in values.items() if key not in excluded_keys}
