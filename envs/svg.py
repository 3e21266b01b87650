"""SVG rendering of a board, for notebooks."""

import numpy as np
from numpy.typing import NDArray

# RGB for an empty cell, the first player, the second player and the frame.
COLOURS = ((245, 245, 245), (215, 40, 40), (250, 205, 40), (25, 75, 175))
FRAME_COLOUR_INDEX = 3
DISC_RADIUS = 0.42  # As a fraction of the cell size.
CELL_PIXELS = 36


def render_svg(grid: NDArray[np.int8], marked: set[tuple[int, int]]) -> str:
    """Render `grid`, with a dot on each (row, column) in `marked` and column numbers below."""
    rows, columns = grid.shape
    elements = [
        f'<rect width="{columns}" height="{rows}" rx=".2" fill="rgb{COLOURS[FRAME_COLOUR_INDEX]}"/>'
    ]
    for (row, column), cell in np.ndenumerate(grid):
        centre = f'cx="{column}.5" cy="{row}.5"'
        elements.append(f'<circle {centre} r="{DISC_RADIUS}" fill="rgb{COLOURS[cell]}"/>')
        if (row, column) in marked:
            elements.append(f'<circle {centre} r=".1" fill="black"/>')
    elements += (f'<text x="{c}.5" y="{rows}.45">{c + 1}</text>' for c in range(columns))
    size = f'width="{columns * CELL_PIXELS}" viewBox="0 0 {columns} {rows}.6"'
    font = 'font-family="sans-serif" font-size=".4" text-anchor="middle" fill="gray"'
    return f'<svg xmlns="http://www.w3.org/2000/svg" {size} {font}>{"".join(elements)}</svg>'
