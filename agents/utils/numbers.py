"""Parsing and range validation of numeric input."""

import math

from agents.utils.errors import UsageError


def parse_number[Number: (int, float)](
    name: str, value: object, number_type: type[Number], low: float, high: float
) -> Number:
    """`value` as a `number_type` from `low` to `high`. An integer may be written as `1e6`."""
    text = str(value)
    try:
        number = int(text) if text.isdecimal() else float(text)
    except ValueError:
        number = math.nan
    if low <= number <= high and (number_type is not int or number == int(number)):
        return number_type(number)
    if number_type is int:
        expected = f"a whole number from {int(low)} to {int(high)}"
    else:
        expected = f"a number from {low:.12g} to {high:.12g}"
    raise UsageError(f"{name} must be {expected}, not {value!r}")
