"""Figures and their files. Names are drawn as text, never as maths."""

import io
import warnings
from pathlib import Path
from typing import Any

import matplotlib as mpl
import matplotlib.figure

from agents.utils import outputs
from agents.utils.errors import UsageError
from agents.utils.manifest import is_in_manifest

_PLAIN_TEXT_PARAMS: Any = {"text.parse_math": False}
disable_math_text = mpl.rc_context(_PLAIN_TEXT_PARAMS)  # Decorates the functions that draw.
_CREATOR = "dropfour figure"
_CREATOR_KEYS = {"png": "Software", "svg": "Creator", "pdf": "Creator"}
OUTPUT_TYPE = "figure"


class Figure(matplotlib.figure.Figure):
    """A figure that a notebook can display without pyplot."""

    def _repr_png_(self) -> bytes:
        return render_figure(self, "png")


def require_replaceable(path: Path) -> None:
    _get_format(path)
    if not is_in_manifest(path):  # As the figures of sweeps and tournaments are.
        outputs.require_replaceable(path, OUTPUT_TYPE)


def save_figure(figure: Figure, path: Path, force: bool = False) -> None:
    content = render_figure(figure, _get_format(path))
    outputs.write_output(path, content, OUTPUT_TYPE, force or is_in_manifest(path))


@disable_math_text
def render_figure(figure: Figure, file_format: str) -> bytes:
    with warnings.catch_warnings(), io.BytesIO() as file:
        warnings.filterwarnings("ignore", "Glyph")  # A name in a script that the font lacks.
        figure.savefig(
            file, format=file_format, dpi=110, metadata={_CREATOR_KEYS[file_format]: _CREATOR}
        )
        return file.getvalue()


def _get_format(path: Path) -> str:
    file_format = path.suffix.lower().removeprefix(".")
    if file_format not in _CREATOR_KEYS:
        raise UsageError(f"{path}: a figure's name must end in .png, .svg or .pdf")
    return file_format
