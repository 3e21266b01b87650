"""Declaring a setting's type and range, and parsing and formatting its values."""

import dataclasses
import os
import re
from collections.abc import Mapping
from typing import Any

from agents.utils.errors import UsageError
from agents.utils.numbers import parse_number

_BOOLEANS = {"true": True, "on": True, "yes": True, "false": False, "off": False, "no": False}
_LIST_ITEM = re.compile(r"(?:^-)?[^\s,-]+")  # As in 64,16 or 64-16.
# A number with thousands separators. No list item exceeds 4,096, so 5,000 can only be a list.
_THOUSANDS = re.compile(r"(?<!\d)(\d{1,3}(\.\d{3})+|[1-4][,\s]\d{3})(?![\deE])")
LEADING_ZERO = re.compile(r"0\d+")  # Either a list item or the last group of a number like 10,000.


def define_setting(
    default: Any, value_type: type, description: str, low: float = 0, high: float = 1
) -> Any:
    """A dataclass field. A tuple as `default` makes it a list of `value_type`."""
    metadata = {
        "kind": value_type,
        "meaning": description,
        "low": low,
        "high": high,
        "many": type(default) is tuple,
    }
    return dataclasses.field(default=default, metadata=metadata)


def normalise_keys(values: Mapping[str, Any]) -> dict[str, Any]:
    """Normalise the keys, which may be in any case, use - for _, or end in _ as `lambda_` does."""
    normalised = {
        name.strip().lower().replace("-", "_").rstrip("_"): value for name, value in values.items()
    }
    if len(normalised) < len(values):
        raise UsageError("a setting is given twice, in two spellings")
    return normalised


def format_setting(value: Any) -> str:
    """Format a setting's value in the syntax that a sweep accepts."""
    if value is None:
        return "none"
    if isinstance(value, tuple):
        return "-".join(map(str, value)) or "none"
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:.12g}" if isinstance(value, float) else str(value)


def parse_field_value(key: str, value: Any, metadata: Mapping[str, Any]) -> Any:
    """Validate a TOML value or command-line text, and convert it to the type in `metadata`."""
    is_integer_text = metadata["kind"] is int and isinstance(value, str)
    if is_integer_text and (match := _THOUSANDS.search(value)):
        digits = re.sub(r"\D", "", match[0])
        raise UsageError(f"{key} = {value!r} is ambiguous: write {digits} with no separator")
    if key == "data":
        return _parse_paths(key, value)
    if metadata["many"]:
        return _parse_list(key, value, metadata)
    return _parse_scalar(key, value, metadata)


def _parse_list(key: str, value: Any, metadata: Mapping[str, Any]) -> tuple[Any, ...]:
    items = value if isinstance(value, list | tuple) else _LIST_ITEM.findall(str(value))
    if metadata["kind"] is int and any(LEADING_ZERO.fullmatch(str(item)) for item in items):
        raise UsageError(f"{key} = {value!r} is ambiguous: write each number with no separator")
    if key == "hidden" and (value in ([], ()) or [str(item).lower() for item in items] == ["none"]):
        return ()
    if not items:
        raise UsageError(f"{key} needs at least one value")
    return tuple(_parse_scalar(key, item, metadata) for item in items)


def _parse_paths(key: str, value: Any) -> tuple[str, ...]:
    """A path is never split, as it may hold any separator."""
    items = value if isinstance(value, list | tuple) else [value]
    paths = (_parse_string(key, item) for item in items)
    return tuple(path for path in paths if path is not None)


def _parse_scalar(key: str, value: Any, metadata: Mapping[str, Any]) -> Any:
    value_type = metadata["kind"]
    if value_type is str:
        return _parse_string(key, value)
    if value_type is bool:
        return _parse_boolean(key, value)
    return parse_number(key, value, value_type, metadata["low"], metadata["high"])


def _parse_string(key: str, value: Any) -> str | None:
    """Names are converted to lower case. Paths keep their case, and `none` stands for no path."""
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if not isinstance(value, str):
        raise UsageError(f"{key} must be a string, not {value!r}")
    if key in ("teacher", "data") and value.lower() == "none":
        return None
    is_path = key in ("init", "teacher", "data") or value.lower().endswith(".py")
    return value if is_path else value.lower()


def _parse_boolean(key: str, value: Any) -> bool:
    text = str(value).lower()
    if text not in _BOOLEANS:
        raise UsageError(f"{key} must be true or false, not {value!r}")
    return _BOOLEANS[text]
