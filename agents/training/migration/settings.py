"""Settings stored in an earlier run format."""

from collections.abc import Mapping
from typing import Any

FORMAT_1_IMPLIED_SETTINGS = {"takebacks": 0}  # Format 1 predates takebacks.
FORMAT_2_IMPLIED_SETTINGS = {"replicas": 1}  # The default would follow the machine.


def migrate_config_settings(values: Mapping[str, Any], run_format: int) -> dict[str, Any]:
    """The settings of a TOML file, with those that its `run_format` implies."""
    implied: dict[str, Any] = {}
    if run_format <= 1:
        implied |= FORMAT_1_IMPLIED_SETTINGS
    if run_format <= 2:
        implied |= FORMAT_2_IMPLIED_SETTINGS
    return implied | dict(values)


def migrate_state_settings(values: Mapping[str, Any]) -> dict[str, Any]:
    """`state.npz` has no format number, but stores every setting that its version had."""
    return FORMAT_1_IMPLIED_SETTINGS | dict(values)
