"""Observation planes, action masks, and validation of the environments' arguments."""

import functools
import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from dropfour_jit import inline, kernel
from dropfour_jit.pointers import specialise_kernel
from envs.board import START, Board
from envs.game import STANDARD, Game

if TYPE_CHECKING:
    from gymnasium import spaces

type Int8Array = NDArray[np.int8]
_BYTE = np.dtype(np.int8)


def create_observation_space(game: Game) -> spaces.Space[Any]:
    from gymnasium import spaces  # An agent that only observes does not need it.

    return spaces.Box(0, 1, (game.rows, game.columns, 2), np.int8)


@inline
def fill_observation(
    game: Game, viewer: int, occupied: int, planes: Int8Array, mask: Int8Array
) -> None:
    """Row 0 is on top, and plane 0 has the viewer's stones. The mask is 1 for each open column."""
    other = viewer ^ occupied
    top = game.rows - 1
    for row in range(game.rows):
        for column in range(game.columns):
            bit = column * game.right + top - row
            offset = 2 * (row * game.columns + column)
            planes.flat[offset] = (viewer >> bit) & 1
            planes.flat[offset + 1] = (other >> bit) & 1
    for column in range(game.columns):
        mask[column] = (~occupied >> (column * game.right + top)) & 1


@kernel
def _fill_kernel(
    game: Game, viewer: int, occupied: int, planes: Int8Array, mask: Int8Array
) -> None:
    fill_observation(game, viewer, occupied, planes, mask)


def observe(board: Board, player: int) -> tuple[Int8Array, Int8Array]:
    """Return new arrays: `player`'s (rows, columns, 2) planes, and the (columns,) action mask."""
    game = board.game
    shape, compiled_fill = _specialise_fill(game)
    planes = np.empty(shape, _BYTE)
    mask = np.empty(game.columns, _BYTE)
    compiled_fill(game, board.stones(player), board.occupied, planes, mask)
    return planes, mask


def observe_positions(
    game: Game, own: NDArray[np.int64], occupied: NDArray[np.int64]
) -> NDArray[np.float32]:
    """The mover's planes of each bitboard pair, as a (positions, rows, columns, 2) array."""
    planes = np.empty((len(own), game.rows, game.columns, 2), np.float32)
    bitboards = np.ascontiguousarray(own), np.ascontiguousarray(occupied)
    _fill_observations(game, *bitboards, planes, np.empty(game.columns, _BYTE))
    return planes


@kernel
def _fill_observations(game: Game, own: Any, occupied: Any, planes: Any, mask: Int8Array) -> None:
    for index in range(len(planes)):
        fill_observation(game, own[index], occupied[index], planes[index], mask)


@functools.cache
def _specialise_fill(game: Game) -> tuple[tuple[int, ...], Callable[..., None]]:
    shape = game.rows, game.columns, 2
    return shape, specialise_kernel(
        _fill_kernel, game, 0, 0, np.empty(shape, _BYTE), np.empty(1, _BYTE)
    )


def validate_action(game: Game, action: Any) -> int:
    if type(action) is not int:
        try:
            action = operator.index(None if isinstance(action, bool) else action)  # type: ignore[arg-type]
        except TypeError:
            raise TypeError(_describe_invalid_action(game, action)) from None
    if not 0 <= action < game.columns:
        raise ValueError(_describe_invalid_action(game, action))
    return action  # type: ignore[no-any-return]


def _describe_invalid_action(game: Game, action: Any) -> str:
    return f"an action is an integer from 0 to {game.columns - 1}, not {action!r}"


def create_game(board: str | None, columns: int | None, rows: int | None, connect: int) -> Game:
    """Create the game from an environment's arguments: either `board`, or `columns` and `rows`."""
    if board is None:
        return Game(
            STANDARD.columns if columns is None else columns,
            STANDARD.rows if rows is None else rows,
            connect,
        )
    if columns is not None or rows is not None:
        raise ValueError("give either board, or columns and rows")
    return Game.parse(str(board), connect)


def get_start_position(game: Game, options: dict[str, Any] | None) -> Board:
    """The board for `reset(options={"position": ...})`, which is a move string or a Board."""
    position = (options or {}).get("position", START)
    board = position if isinstance(position, Board) else Board(str(position), game)
    if board.game is not game:
        raise ValueError(f"cannot start from a board of {board.game}: this is {game}")
    if board.is_over:
        raise ValueError(f"cannot start from {board.moves}: that game is over")
    return board
