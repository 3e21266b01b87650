"""A board's size and the length of a winning line, with the masks that follow from them.

A set of cells is an int64 with one bit per cell. The padding row on top is always empty, so that no
shift carries a line from one column into the next. On the standard board:

     6 13 20 27 34 41 48
    ---------------------
     5 12 19 26 33 40 47
     4 11 18 25 32 39 46
     3 10 17 24 31 38 45
     2  9 16 23 30 37 44
     1  8 15 22 29 36 43
     0  7 14 21 28 35 42

On the largest boards the last padding cell is the sign bit. No set of real cells is negative.
"""

import re
from typing import Any

from dropfour_jit.constants import Constants
from dropfour_jit.guards import validate_integer

WORD_BITS = 64
UP = 1  # The bit index offset from a cell to the one above it.


class Game(Constants):
    """Instances are interned. Kernels take one as an argument, and are specialised for each."""

    columns: int
    rows: int
    connect: int
    cells: int

    right: int  # Bit index offsets, like UP.
    rising: int
    falling: int
    bottom_row: int
    left_column: int
    board: int
    # The rows that the first player gets by zugzwang: 1, 3 and 5 on the standard board. Rows
    # alternate downwards from the top one, which belongs to the player with the last move.
    first_players_rows: int
    centre_first: tuple[int, ...]

    def __new__(cls, columns: int = 7, rows: int = 6, connect: int = 4) -> "Game":
        columns = validate_integer("columns", columns, 4, 9)
        rows = validate_integer(f"with {columns} columns, rows", rows, 4, WORD_BITS // columns - 1)
        connect = validate_integer("connect", connect, 3, 6)
        key = columns, rows, connect
        return _GAMES.get(key) or _GAMES.setdefault(key, _create_game(*key))

    @classmethod
    def parse(cls, board: str, connect: int = 4) -> "Game":
        """Create a game from a COLUMNSxROWS string, such as "8x7"."""
        if not (size := re.fullmatch(r"\s*(\d{1,9})\s*[xX\u00d7]\s*(\d{1,9})\s*", board)):
            raise ValueError(f"a board is written COLUMNSxROWS, such as 7x6, not {board[:20]!r}")
        return cls(int(size[1]), int(size[2]), connect)

    @property
    def size(self) -> str:
        return f"{self.columns}x{self.rows}"

    def __reduce__(self) -> tuple[Any, ...]:
        return Game, (self.columns, self.rows, self.connect)

    def __repr__(self) -> str:
        return f"Game(columns={self.columns}, rows={self.rows}, connect={self.connect})"

    def __str__(self) -> str:
        return f"{self.size} connect {self.connect}"


_GAMES: dict[tuple[int, int, int], Game] = {}


def _create_game(columns: int, rows: int, connect: int) -> Game:
    game = object.__new__(Game)
    right = rows + 1
    cells = columns * rows
    bottom_row = sum(1 << (column * right) for column in range(columns))
    first_players_cells = sum(1 << row for row in range(rows) if (cells + rows - row) % 2 == 0)
    game._define(
        columns=columns,
        rows=rows,
        connect=connect,
        cells=cells,
        right=right,
        rising=right + UP,
        falling=right - UP,
        bottom_row=bottom_row,
        left_column=(1 << rows) - 1,
        board=bottom_row * ((1 << rows) - 1),
        first_players_rows=bottom_row * first_players_cells,
        centre_first=tuple(sorted(range(columns), key=lambda c: abs(2 * c + 1 - columns))),
    )
    return game


def validate_game(game: object) -> Game:
    if not isinstance(game, Game):
        raise TypeError(f"expected an envs.Game, not {game!r}")
    return game


STANDARD = Game()
