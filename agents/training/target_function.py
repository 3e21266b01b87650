"""A user's callable or file as a run's target rule."""

import pickle
from dataclasses import dataclass
from typing import Any

from numpy.typing import ArrayLike

from agents.algorithm.targets import TargetRule
from agents.training.settings import BUILT_IN_TARGETS
from agents.utils.errors import create_unknown_name_error
from agents.utils.object_digest import compute_object_digest
from agents.utils.pickling import pickle_by_value
from agents.utils.user_code import UserFunction

CALLABLE_TARGETS_NAME = "function"  # The stored value of `targets` when a callable was given.


@dataclass(frozen=True)
class TargetFunction:
    """A callable as a target rule. `name` represents it in the settings."""

    function: TargetRule
    name: str
    digest: str | None  # Computed once, as calling the function may change its state.

    @classmethod
    def create(cls, function: TargetRule, name: str = CALLABLE_TARGETS_NAME) -> TargetFunction:
        if isinstance(function, cls):
            return function
        return cls(function, name, compute_object_digest(function))

    def __call__(self, steps: Any) -> ArrayLike:
        return self.function(steps)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle_function, (pickle_by_value(self.function), self.name, self.digest)


def extract_target_function(overrides: dict[str, Any]) -> TargetFunction | None:
    """If `targets` is a callable, replace it in `overrides` with its name, and return it."""
    if not callable(overrides.get("targets")):
        return None
    target_function = TargetFunction.create(overrides["targets"])
    overrides["targets"] = target_function.name
    return target_function


def load_target_rule(name: str) -> UserFunction | None:
    """None for a built-in rule."""
    if name in BUILT_IN_TARGETS:
        return None
    if not name.lower().endswith(".py"):
        raise create_unknown_name_error("target rule", name, [*BUILT_IN_TARGETS, "FILE.py"])
    rule = UserFunction.read(name, "targets")
    rule.load()  # Reports errors in the file before training starts.
    return rule


def _unpickle_function(pickled: bytes, name: str, digest: str | None) -> TargetFunction:
    return TargetFunction(pickle.loads(pickled), name, digest)
