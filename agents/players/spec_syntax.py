"""The syntax of an agent spec, `NAME_OR_PATH[,key=value]...`. docs/agents.md specifies it."""

import errno
import math
import os
import re
from pathlib import Path
from typing import Any

from agents.players.agent_spec import COMMAND, NETWORK, ONNX, PYTHON_FILE, AgentType
from agents.players.external.submissions import ARCHIVE_SUFFIXES
from agents.players.onnx_model import ONNX_SUFFIX
from agents.players.registry import AGENT_TYPES
from agents.utils.errors import UsageError, create_unknown_name_error

COMMAND_PREFIX = "cmd:"
_LAST_OPTION = re.compile(r"(.+),\s*(\w+)\s*=(.*)", re.DOTALL)


def split_spec(text: str) -> tuple[str, dict[str, str]]:
    """The name or path, and the raw options. Parsed from the right, as a path may have commas."""
    base = text
    raw_options = {}
    while (match := _LAST_OPTION.fullmatch(base)) and not os.path.exists(base):  # noqa: PTH110
        if base.startswith(COMMAND_PREFIX) and match[2] != "name":
            break  # The option belongs to the command.
        base = match[1]
        key = match[2].lower()
        if key in raw_options:
            raise UsageError(f"{text}: {key} is given twice")
        raw_options[key] = match[3].strip()
    return base, raw_options


def expand_path(text: str) -> Path:
    """`Path.expanduser` would also expand ./~x to a home directory."""
    return Path(os.path.expanduser(text))  # noqa: PTH111


def resolve_agent_type(base: str) -> AgentType:
    """The type that `base`, a spec without its options, refers to."""
    path = expand_path(base)
    if base.lower() in AGENT_TYPES:
        return AGENT_TYPES[base.lower()]
    if base.startswith(COMMAND_PREFIX):
        return COMMAND
    if base and path.is_dir():
        return NETWORK
    if base and path.exists():
        if path.suffix.lower() == ONNX_SUFFIX:
            return ONNX
        return PYTHON_FILE if path.name.lower().endswith((".py", *ARCHIVE_SUFFIXES)) else NETWORK
    if "," in base and base.partition(",")[0].lower() in AGENT_TYPES:
        raise UsageError(f"{base}: options are written as ,key=value")
    if path.suffix or len(path.parts) > 1:
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), base)
    raise create_unknown_name_error("agent", base, AGENT_TYPES)


def parse_options(text: str, agent_type: AgentType, raw_options: dict[str, str]) -> dict[str, Any]:
    """Validate the numeric options of the spec `text` against the limits of `agent_type`."""
    limits = agent_type.option_limits
    options = {}
    for key, raw_value in raw_options.items():
        if key not in limits:
            raise UsageError(
                f"{text}: {create_unknown_name_error('option', key, [*limits, 'name'])}"
            )
        try:
            value = float(raw_value) if key == "ms" else int(raw_value)
        except ValueError:
            value = math.nan
        if not 0 < value <= limits[key]:
            expected = "a number above 0" if key == "ms" else "a whole number from 1"
            raise UsageError(
                f"{text}: {key} must be {expected}, up to {limits[key]:,}, not {raw_value!r}"
            )
        options[key] = value
    budget_keys = sorted(options.keys() - {"ms"})
    if len(budget_keys) > 1:
        raise UsageError(f"{text}: give only one of {' and '.join(budget_keys)}")
    return options
