"""Round discs of any size, from block characters.

Each character is the block whose shape is nearest to the part of the circle that it covers.
"""

import functools
from typing import NamedTuple

import numpy as np

SAMPLES_PER_AXIS = 8  # Within one character.
RADIUS = 0.44  # As a fraction of the cell's height.
INNER_RADIUS = 0.56  # Of a ring, as a fraction of RADIUS.


class Block(NamedTuple):
    character: str
    is_inverted: bool  # The disc is then the character's background.


def _create_block_masks() -> dict[str, np.ndarray]:
    y, x = np.mgrid[:SAMPLES_PER_AXIS, :SAMPLES_PER_AXIS]
    top = y < SAMPLES_PER_AXIS // 2
    left = x < SAMPLES_PER_AXIS // 2
    masks = {" ": y < 0, "▘": top & left, "▝": top & ~left, "▖": ~top & left, "▗": ~top & ~left}
    masks |= {block: y >= SAMPLES_PER_AXIS - eighths for eighths, block in enumerate("▁▂▃▄▅▆▇", 1)}
    return masks | {block: x < eighths for eighths, block in enumerate("▏▎▍▌▋▊▉", 1)}


@functools.cache
def rasterise_disc(width: int, height: int, is_hollow: bool = False) -> list[list[Block]]:
    """Return the disc's rows of blocks. A character is about twice as high as it is wide."""
    y, x = (
        np.mgrid[: height * SAMPLES_PER_AXIS, : width * SAMPLES_PER_AXIS] + 0.5
    ) / SAMPLES_PER_AXIS
    distance = np.hypot((x - width / 2) / 2, y - height / 2) / (RADIUS * height)
    disc_mask = distance < 1
    if is_hollow:
        disc_mask &= distance >= INNER_RADIUS
    # Shape: (height, width, SAMPLES_PER_AXIS, SAMPLES_PER_AXIS).
    tiles = disc_mask.reshape(height, SAMPLES_PER_AXIS, width, SAMPLES_PER_AXIS).swapaxes(1, 2)
    masks = _create_block_masks()
    blocks = [Block(character, is_inverted) for is_inverted in (False, True) for character in masks]
    block_masks = np.array([*masks.values(), *(~mask for mask in masks.values())])
    block_indices = (tiles[:, :, None] != block_masks).sum(axis=(3, 4)).argmin(axis=2)
    return [[blocks[index] for index in row] for row in block_indices]
