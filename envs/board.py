"""`Board`: an immutable position with its move history."""

import functools
import operator
from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from envs import rules
from envs.game import STANDARD, UP, Game, validate_game
from envs.svg import render_svg

START = "start"
DIGITS = "123456789"
MAX_VISITED_POSITIONS = 200_000  # The search limit of `Board.from_grid`.
MARKS = "XO"  # The first player's and the second's.

# A move, whether it fills its column, and the other cells of each line that it can complete.
_Drop: TypeAlias = tuple[int, bool, list[int]]


class IllegalMoveError(ValueError):
    """An illegal move. The message names it, with columns counted from 1."""


class _MutableBoard:
    """The mutable base of `Board`. Assigning `__class__` freezes it, which is the fastest way."""

    __slots__ = ("game", "is_over", "legal_moves", "moves", "occupied", "own", "winner")
    game: Game
    own: int
    occupied: int
    moves: str
    legal_moves: tuple[int, ...]
    winner: int | None
    is_over: bool


class Board(_MutableBoard):
    """`Board("4453")` is the position after those columns, counted from 1; `play` counts from 0.

    `own` and `occupied` are the bitboards of `envs.rules`, and `legal_moves` the open columns, from
    0. `winner` is 0 for the first player, 1 for the second, and None in a draw or until the end.
    """

    __slots__ = ()

    def __new__(cls, moves: str = START, game: Game = STANDARD) -> "Board":
        board = _get_empty_board(validate_game(game))
        if not isinstance(moves, str):
            raise TypeError(f"moves are text such as '4453', not {moves!r}")
        if moves is START:
            return board
        fields = moves.replace(",", " ").split()
        if len(fields) > 1 and any(len(field) > 1 for field in fields):
            raise IllegalMoveError(
                f"{' '.join(fields)[:50]!r} is ambiguous: separate all of the moves, or none"
            )
        digits = "".join(fields)
        if digits.lower() == START:
            return board
        # `play_typed` applies the last move, which may end the game. If the fast path fails, it
        # applies every move, to report the illegal one.
        board = _replay_non_terminal(game, digits[:-1]) or board
        played_count = len(board.moves)
        for move_number, digit in enumerate(digits[played_count:], played_count + 1):
            try:
                board = board.play_typed(digit)
            except IllegalMoveError as error:
                raise IllegalMoveError(f"move {move_number} of {digits[:70]!r}: {error}") from None
        return board

    @classmethod
    def from_grid(cls, grid: ArrayLike, game: Game = STANDARD) -> "Board":
        """The inverse of `grid()`. The board's `moves` are one legal order that reaches it."""
        first, second = _parse_grid(game, grid)
        stack = [cls(game=game)]
        visited: set[Board] = set()
        while stack and len(visited) < MAX_VISITED_POSITIONS:
            board = stack.pop()
            if board.occupied == first | second:
                return board
            if board not in visited:
                visited.add(board)
                # Push the lowest column last, so that it is tried first: games fill bottom-up.
                columns = board.columns_of(second if board.player else first)
                columns.sort(key=lambda column: -board.moves.count(DIGITS[column]))
                stack += map(board.play, columns)
        raise ValueError("found no way to that grid" if stack else "no game leads to that grid")

    def play(self, column: int) -> "Board":
        """The board after a stone in a column, counted from 0."""
        column = operator.index(column)
        legal_moves = self.legal_moves
        if column not in legal_moves:
            raise IllegalMoveError(self._describe_illegal_move(column))
        game = self.game
        own = self.own
        digit = DIGITS[column]
        column_cells, drops = _tabulate_drops(game)[digit]
        move, fills_column, line_masks = drops[self.occupied & column_cells]
        if fills_column:
            index = legal_moves.index(column)
            legal_moves = legal_moves[:index] + legal_moves[index + 1 :]
        winner = None
        if len(self.moves) >= 2 * game.connect - 2:  # No earlier move can complete a line.
            for line_mask in line_masks:
                if own & line_mask == line_mask:
                    winner = self.player
                    legal_moves = ()
        own, occupied = rules.play(own, self.occupied, move)
        return _create_board(game, own, occupied, self.moves + digit, legal_moves, winner)

    def play_typed(self, text: str) -> "Board":
        """The board after a move given as a digit, counted from "1"."""
        if len(text) != 1 or not 0 <= (column := DIGITS.find(text)) < self.game.columns:
            raise IllegalMoveError(f"{text[:20]!r} is not a column from 1 to {self.game.columns}")
        return self.play(column)

    def mirrored(self) -> "Board":
        """The same game with left and right swapped."""
        game = self.game
        digits = DIGITS[: game.columns]
        own = rules.mirror(game, self.own)
        occupied = rules.mirror(game, self.occupied)
        moves = self.moves.translate(str.maketrans(digits, digits[::-1]))
        legal_moves = tuple(game.columns - 1 - column for column in reversed(self.legal_moves))
        return _create_board(game, own, occupied, moves, legal_moves, self.winner)

    def history(self) -> Iterator["Board"]:
        """Every board of the game, from the empty one to this."""
        board = Board(game=self.game)
        yield board
        for digit in self.moves:
            board = board.play_typed(digit)
            yield board

    @property
    def player(self) -> int:
        """The side to move: 0 for the first player, 1 for the second."""
        return len(self.moves) % 2

    @property
    def final_score(self) -> int | None:
        """A finished game's score for the side that would move next, so 0 or a loss."""
        if self.winner is None:
            return 0 if self.is_over else None
        return -rules.win_score(self.game, len(self.moves))

    @property
    def last_cell(self) -> tuple[int, int] | None:
        """Where the last stone landed, as (row from the top, column)."""
        if not self.moves:
            return None
        return self.game.rows - self.moves.count(self.moves[-1]), DIGITS.index(self.moves[-1])

    def stones(self, player: int) -> int:
        """A player's bitboard."""
        return self.own if player == len(self.moves) % 2 else self.own ^ self.occupied

    def columns_of(self, cells: int) -> list[int]:
        """The legal moves that land in a set of cells."""
        return [c for c in self.legal_moves if rules.landing(self.game, self.occupied, c) & cells]

    def grid(self) -> NDArray[np.int8]:
        """(rows, columns), row 0 on top: 0 is empty, 1 the first player's, 2 the second's."""
        return create_grid(self.game, self.stones(1), self.occupied)

    def winning_cells(self) -> set[tuple[int, int]]:
        """The (row from the top, column) of each stone in a winning line."""
        game = self.game
        stones = self.own ^ self.occupied
        cells = 0
        for step in UP, game.right, game.rising, game.falling:
            cells |= rules.line_cells(game, rules.lines(game, stones, step), step)
        return {(row, column) for row, column in np.argwhere(create_grid(game, 0, cells)).tolist()}

    def _describe_illegal_move(self, column: int) -> str:
        if self.is_over:
            return "the game is already over"
        if 0 <= column < self.game.columns:
            return f"column {column + 1} is full"
        return f"there is no column index {column}: they are 0 to {self.game.columns - 1}"

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("a Board is immutable: play() returns a new one")

    def __delattr__(self, name: str) -> None:
        self.__setattr__(name, None)

    def __eq__(self, other: object) -> bool:
        """Boards are equal when the games and stones are, in whatever order they were played."""
        if not isinstance(other, Board):
            return False
        return (self.own, self.occupied, self.game) == (other.own, other.occupied, other.game)

    def __hash__(self) -> int:
        return hash(self.own + self.occupied)

    def __reduce__(self) -> tuple[Any, ...]:
        return Board, (self.moves, self.game)

    def __repr__(self) -> str:
        game = "" if self.game is STANDARD else f", game={self.game!r}"
        return f"Board({self.moves or START!r}{game})"

    def __str__(self) -> str:
        return format_grid(self.grid())

    def _repr_svg_(self) -> str:
        last_cells = {self.last_cell} if self.last_cell else set()
        return render_svg(self.grid(), self.winning_cells() or last_cells)


@functools.cache
def _tabulate_drops(game: Game) -> dict[str, tuple[int, dict[int, _Drop]]]:
    """Map each column's digit to its cells, and to the drop for each set of stones in them.

    It is derived from `envs.rules`, whose shifts are slower in Python than a look-up.
    """
    all_lines = _list_lines(game)
    table = {}
    for column in range(game.columns):
        drops = {}
        occupied = 0
        while move := rules.landing(game, occupied, column):
            fills_column = not rules.landing(game, occupied | move, column)
            above = rules.and_above(game, move) ^ move  # These are empty, so they complete no line.
            line_masks = [line ^ move for line in all_lines if line & move and not line & above]
            drops[occupied] = move, fills_column, line_masks
            occupied |= move
        table[DIGITS[column]] = rules.column_cells(game, column), drops
    return table


def _list_lines(game: Game) -> list[int]:
    """The bitboard of every possible winning line."""
    cells = [1 << bit for bit in get_bit_indices(game).ravel().tolist()]
    lines = []
    for step in UP, game.right, game.rising, game.falling:
        first_cells = rules.lines(game, game.board, step)
        lines += [rules.line_cells(game, cell, step) for cell in cells if cell & first_cells]
    return lines


def _create_board(
    game: Game,
    own: int,
    occupied: int,
    moves: str,
    legal_moves: tuple[int, ...],
    winner: int | None,
) -> Board:
    board: Any = _MutableBoard()
    board.game = game
    board.own = own
    board.occupied = occupied
    board.moves = moves
    board.legal_moves = legal_moves
    board.winner = winner
    board.is_over = not legal_moves
    board.__class__ = Board
    return board  # type: ignore[no-any-return]


def _replay_non_terminal(game: Game, moves: str) -> Board | None:
    """The board after `moves`, or None if a move is illegal or a player has a line."""
    table = _tabulate_drops(game)
    own, occupied = 0, 0
    try:
        for digit in moves:
            column_cells, drops = table[digit]
            own ^= occupied  # `rules.play`, inlined: the call would dominate this loop.
            occupied |= drops[occupied & column_cells][0]
    except KeyError:  # An invalid digit, or a full column.
        return None
    can_have_line = len(moves) >= 2 * game.connect - 1
    if can_have_line and (rules.has_line(game, own) or rules.has_line(game, own ^ occupied)):
        return None
    legal_moves = [column for column, (cells, _) in enumerate(table.values()) if cells & ~occupied]
    return _create_board(game, own, occupied, moves, tuple(legal_moves), None)


def _parse_grid(game: Game, grid: ArrayLike) -> tuple[int, int]:
    """Validate a grid, and return the bitboards of the first and the second player."""
    cells = np.asarray(grid).reshape(game.rows, game.columns)
    first, second = (
        int(np.where(cells == mark, 1 << get_bit_indices(game), 0).sum()) for mark in (1, 2)
    )
    occupied = first | second
    if not np.isin(cells, (0, 1, 2)).all() or (occupied + game.bottom_row) & occupied:
        raise ValueError("no game leads to that grid: it has a floating or unknown disc")
    first_count = first.bit_count()
    second_count = second.bit_count()
    if first_count - second_count not in (0, 1):
        raise ValueError(
            f"no game leads to that grid: X starts, but has {first_count} to O's {second_count}"
        )
    return first, second


@functools.cache
def _get_empty_board(game: Game) -> Board:
    return _create_board(game, 0, 0, "", tuple(range(game.columns)), None)


def validate_board(board: object) -> Board:
    """Validate the type, because kernels rely on the invariants of `Board`."""
    if not isinstance(board, Board):
        raise TypeError(f"expected a Board, not {board!r}")
    return board


@functools.cache
def get_bit_indices(game: Game) -> NDArray[np.int64]:
    """(rows, columns), row 0 on top: each cell's bit index."""
    return np.arange(game.columns) * game.right + np.arange(game.rows)[::-1, None] * UP


def create_grid(game: Game, second_player: int, occupied: int) -> NDArray[np.int8]:
    bits = get_bit_indices(game)
    grid: NDArray[np.int8] = (((occupied >> bits) & 1) + ((second_player >> bits) & 1)).astype("i1")
    return grid


def format_grid(grid: NDArray[np.int8]) -> str:
    rows = [" ".join(f".{MARKS}"[cell] for cell in row) for row in grid]
    return "\n".join([*rows, " ".join(DIGITS[: grid.shape[1]])])
