"""The environments' render modes."""

import numpy as np
from numpy.typing import NDArray

from envs.board import format_grid
from envs.svg import COLOURS, DISC_RADIUS, FRAME_COLOUR_INDEX

RENDER_MODES = ["ansi", "human", "rgb_array"]
DEFAULT_SCALING = 9

_PALETTE = np.array(COLOURS, np.uint8)


def validate_render_mode(mode: str | None) -> str | None:
    if mode is not None and mode not in RENDER_MODES:
        raise ValueError(f"unknown render mode {mode!r}: choose from {', '.join(RENDER_MODES)}")
    return mode


def render(
    grid: NDArray[np.int8], mode: str | None, scaling: int = DEFAULT_SCALING
) -> str | NDArray[np.uint8] | None:
    """Text for "ansi" and pixels for "rgb_array"; "human" prints the text."""
    if mode == "human":
        print(format_grid(grid), end="\n\n")
    if mode == "ansi":
        return format_grid(grid)
    return render_rgb(grid, scaling) if mode == "rgb_array" else None


def render_rgb(grid: NDArray[np.int8], scaling: int = DEFAULT_SCALING) -> NDArray[np.uint8]:
    """RGB pixels. The standard board gives (86 * scaling, 99 * scaling, 3), as in PettingZoo."""
    cell_size = 13 * scaling
    margin = 4 * scaling
    offsets = (np.arange(cell_size) + 0.5) / cell_size - 0.5
    disc_mask = np.hypot(offsets[:, None], offsets) < DISC_RADIUS
    cells = grid.repeat(cell_size, axis=0).repeat(cell_size, axis=1)
    palette_indices = np.where(np.tile(disc_mask, grid.shape), cells, FRAME_COLOUR_INDEX)
    return _PALETTE.take(
        np.pad(palette_indices, margin, constant_values=FRAME_COLOUR_INDEX), axis=0
    )
