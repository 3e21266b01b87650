"""Validation in front of kernels, which check nothing themselves."""

import operator
from typing import Any, ClassVar


def validate_integer(name: str, value: Any, low: int, high: int | None = None) -> int:
    """`value` as an int from `low` to `high`. The error names the parameter by `name`."""
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be a whole number, not {value!r}")
    number = operator.index(value)
    if number < low or (high is not None and number > high):
        limits = f"{low:,} or more" if high is None else f"from {low:,} to {high:,}"
        raise ValueError(f"{name} must be {limits}, not {number}")
    return number


class SetOnce:
    """Public attributes size the arrays that kernels get, so only `SETTABLE` ones can change."""

    SETTABLE: ClassVar[tuple[str, ...]] = ()

    def __setattr__(self, name: str, value: Any) -> None:
        is_read_only = not name.startswith("_") and name not in type(self).SETTABLE
        if is_read_only and name in self.__dict__:
            raise AttributeError(f"{name} is fixed: create a new {type(self).__name__}")
        super().__setattr__(name, value)

    def __delattr__(self, name: str) -> None:
        raise AttributeError(f"{name} cannot be deleted")
