"""A sweep's arms, which are named sets of settings: their syntax, names and validation."""

import contextlib
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from agents.training.setting_fields import normalise_keys
from agents.training.settings import SETTING_FIELDS, parse_setting
from agents.utils.digests import compute_digest
from agents.utils.errors import UsageError, suggest_names

ARM_KEY = "arm"  # The column of the summary, and the prefix of a run's directory.
MAX_NAME_LENGTH = 50
_ASSIGNMENT = re.compile(r"\s*([\w-]+)\s*=(.*)", re.DOTALL)

type Arms = dict[str, dict[str, Any]]  # Setting overrides, by the arm's name.


def parse_arm_options(texts: Iterable[str]) -> Arms:
    """Split each NAME:KEY=VALUE,KEY=VALUE. The values remain strings."""
    arms: Arms = {}
    for text in texts:
        name, separator, assignments = text.partition(":")
        name = name.strip()
        if "=" in name and not separator:
            raise UsageError(f"an arm needs a name: write NAME:KEY=VALUE, not {text!r}")
        if name in arms:
            raise UsageError(f"two arms are named {name!r}")
        with name_arm_in_errors(name):
            arms[name] = _split_assignments(assignments)
    return arms


def validate_arms(arms: Mapping[str, Mapping[str, Any]]) -> Arms:
    """A copy with normalised keys. The values are not parsed."""
    if not isinstance(arms, Mapping):
        raise UsageError(f"arms must be a dictionary of settings by name, not {arms!r}")
    validated = {}
    for name, overrides in arms.items():
        is_text = isinstance(name, str) and name.isprintable()
        if not (is_text and name.strip() and len(name) <= MAX_NAME_LENGTH):
            raise UsageError(
                f"an arm's name must be 1 to {MAX_NAME_LENGTH} printable characters, not {name!r}"
            )
        with name_arm_in_errors(name):
            if not isinstance(overrides, Mapping):
                raise UsageError(f"its settings must be a dictionary, not {overrides!r}")
            validated[name] = normalise_keys(overrides)
    return validated


def parse_arm_settings(name: str, overrides: Mapping[str, Any]) -> dict[str, Any]:
    with name_arm_in_errors(name):
        if "seed" in overrides:
            raise UsageError("all arms share their seeds: use --seed and --seeds")
        return {key: parse_setting(key, value) for key, value in overrides.items()}


def format_arm_slug(name: str) -> str:
    """A portable path component. A digest distinguishes names that differ in other characters."""
    slug = re.sub(r"[^a-z0-9._-]+", "-", name.lower())
    if slug == name:
        return name
    return f"{slug.strip('-')}-{compute_digest(name.encode())[:8]}".lstrip("-")


@contextlib.contextmanager
def name_arm_in_errors(name: str | None) -> Iterator[None]:
    """Prefix the message of a UsageError with the arm's `name`, if there is one."""
    try:
        yield
    except UsageError as error:
        if name is None:
            raise
        raise UsageError(f"arm {name!r}: {error}") from None


def _split_assignments(text: str) -> dict[str, str]:
    """A comma that does not start a setting belongs to the value: a list, a path or a spec."""
    values: dict[str, str] = {}
    key = None
    for part in filter(str.strip, text.split(",")):
        match = _ASSIGNMENT.fullmatch(part)
        if match and _starts_setting(_normalise_key(match[1]), key):
            key = _normalise_key(match[1])
            if key in values:
                raise UsageError(f"{key} is given twice")
            values[key] = match[2].strip()
        elif key:
            values[key] += f",{part}"
        else:
            raise UsageError(f"write KEY=VALUE, not {part!r}")
    return values


def _normalise_key(word: str) -> str:
    (key,) = normalise_keys({word: None})
    return key


def _starts_setting(word: str, previous_key: str | None) -> bool:
    """Also true for a probable typo, which is then reported as an unknown setting."""
    if word in SETTING_FIELDS or previous_key not in SETTING_FIELDS:
        return True
    is_in_text_value = SETTING_FIELDS[previous_key].metadata["kind"] is str
    return not is_in_text_value or bool(suggest_names(word, SETTING_FIELDS))
