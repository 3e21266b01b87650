"""The settings of a run, as options."""

from collections.abc import Callable, Mapping
from dataclasses import Field
from pathlib import Path
from typing import Any

import click

from agents.training.settings import (
    SETTING_FIELDS,
    Settings,
    merge_overrides,
    parse_setting,
    read_settings_file,
)

_METAVARS = {
    int: "N",
    float: "X",
    str: "NAME",
    bool: "",
    "init": "FILE",
    "board": "COLUMNSxROWS",
    "teacher": "AGENT",
}


def add_training_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add an option for each setting, plus `--config` and `--tensorboard`."""
    for key, field in reversed(SETTING_FIELDS.items()):
        command = _create_setting_option(key, field)(command)
    config_option = click.option(
        "--config", type=click.Path(path_type=Path), help="Settings, in TOML."
    )
    tensorboard_option = click.option(
        "--tensorboard", is_flag=True, help="Also write TensorBoard's events."
    )
    return tensorboard_option(config_option(command))


def _create_setting_option(
    key: str, field: Field[Any]
) -> Callable[[Callable[..., None]], Callable[..., None]]:
    metadata = field.metadata
    name = key.replace("_", "-")
    if key == "data":
        return click.option("--data", multiple=True, metavar="FILE", help=metadata["meaning"])
    declaration = f"--{name}/--no-{name}" if metadata["kind"] is bool else f"--{name}"
    metavar = _METAVARS.get(key) or _METAVARS[metadata["kind"]]
    default = getattr(Settings, field.name)
    if metadata["many"]:
        metavar += ",..."
        default = ",".join(map(str, default))
    help_text = metadata["meaning"]
    if default is not None:
        help_text += f"  [default: {default}]"
    return click.option(declaration, field.name, default=None, metavar=metavar, help=help_text)


def collect_overrides(config: Path | None, options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the settings in `config`, overridden by the command-line `options`."""
    values = {key: options[field.name] for key, field in SETTING_FIELDS.items()}
    overrides = {
        key: parse_setting(key, text) for key, text in values.items() if text not in (None, ())
    }
    return merge_overrides(read_settings_file(config) if config else {}, overrides)
