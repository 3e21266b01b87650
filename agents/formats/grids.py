"""Boards as programs print them: a row of cells a line, top row first, or all cells on one line.

A grid has at most three symbols, with any separators, borders and labels. One is the empty cell.
X or 1 moves first; with other symbols, the numbers of stones or the rules decide who did.
"""

import contextlib
import itertools
import re
from typing import NamedTuple

import numpy as np

from agents.formats.notation import LETTERS
from agents.formats.position import ParsedPosition, StatedScores
from envs import Board, Game, rules
from envs.board import get_bit_indices

_EMPTY_SYMBOLS = ("", ".", "_", "-", "·", "*", "0")  # A grid's empty cell is the first that it has.
_BORDER_SYMBOLS = {"", "-", "_"}  # A row of one of these alone may be a border.
_NUMERIC_SYMBOLS = {"-1", "0", "1", "2"}
_UCI_CELLS = "bxo"
_UCI_RESULTS = {"win": 1, "draw": 0, "loss": -1}  # For x, who moves first.

_MAX_SYMBOLS = 3
_MAX_OFFSET = 26  # Of a grid in a spreadsheet. It bounds the time for a very wide row.
_BORDER_ONLY_SYMBOLS = set("=+~\u2500")
_COLUMN_LABELS = ("012345678", "123456789", "abcdefghi")

_ARRAY_SYNTAX = re.compile(r"array|tensor|dtype=[\w.]+|[\[\]()\"'\ufe0f]")
_DELIMITER = re.compile(r"[|,;\t\u2502\u2503\u2551]")
_BAR = re.compile(r"[|\u2502\u2503\u2551]")
_NOTE = re.compile(r"[^\W\d_]{2}")  # A cell has at most one letter.
_BORDER = re.compile(r"[-_=+~|\s\u2500-\u257f]+")
_DECIMAL_ZEROS = re.compile(r"(?<=\d)\.0*(?![^\s|,;])")
_MOVE_SYMBOLS = re.compile(r"[1-9a-i]")


class _Row(NamedTuple):
    """With blank cells at both ends, a row wider than the board can start at several offsets."""

    cells_by_offset: dict[int, list[str]]

    @property
    def cells(self) -> list[str]:
        """At the first offset. Every offset gives the same symbols."""
        return next(iter(self.cells_by_offset.values()))

    @property
    def may_be_border(self) -> bool:
        return len(set(self.cells)) == 1 and self.cells[0] in _BORDER_SYMBOLS


class GridParser:
    """Collects the lines of one grid after another."""

    def __init__(self, game: Game) -> None:
        self._game = game
        self._rows: list[_Row] = []

    @property
    def is_within_grid(self) -> bool:
        return not all(row.may_be_border for row in self._rows)

    @property
    def is_complete(self) -> bool:
        if len(self._rows) < self._game.rows:
            return False
        symbols = {cell for row in self._rows[-self._game.rows :] for cell in row.cells}
        is_empty_board = symbols in ({"-"}, {"_"})  # Blank rows are not a grid.
        return self.is_within_grid or is_empty_board

    def add_line(self, line: str) -> bool:
        """Whether the line belongs to a grid."""
        game = self._game
        row = _split_row(line, game.columns)
        cells = row.cells
        if self._is_row(cells):
            self._add_row(row)
            return True
        if not line or _BORDER.fullmatch(line) or _BORDER.fullmatch("".join(cells)):
            return True
        is_malformed_row = bool(cells) and set(cells) <= set(".xo")
        if self.is_within_grid or is_malformed_row:
            raise ValueError(
                f"a {game.size} grid has {game.rows} rows of {game.columns} cells, with 3 symbols"
            )
        self._rows.clear()
        return False

    def is_continued_by(self, line: str) -> bool:
        """Whether `line` is one more row of the complete grid, whose blank top row was spacing."""
        if any(self._rows[-self._game.rows].cells):
            return False
        row = _split_row(line, self._game.columns)
        has_other_empty_symbol = any(cell and cell in _EMPTY_SYMBOLS for cell in row.cells)
        if has_other_empty_symbol or not self._is_row(row.cells):
            return False
        upper_rows = self._rows[-1].cells_by_offset
        return any(
            all(itertools.compress(cells, upper_rows[offset]))  # No stone is above a blank cell.
            for offset, cells in row.cells_by_offset.items()
            if offset in upper_rows
        )

    def take_board(self) -> Board:
        """Remove the complete grid and return its board."""
        rows = self._rows[-self._game.rows :]
        self._rows = []
        offset, *other_offsets = rows[-1].cells_by_offset  # The bottom row has the most stones.
        if other_offsets:
            raise ValueError(
                f"the rows have more than {self._game.columns} cells, so the grid's first column "
                "is ambiguous: write empty cells as ."
            )
        cells = [cell for row in rows for cell in row.cells_by_offset.get(offset, row.cells)]
        return _create_board(cells, self._game)

    def validate_label_row(self, line: str) -> bool:
        """Whether `line` is the columns' numbers or letters. Raises if they are out of order."""
        labels = "".join(_split_row(line, self._game.columns).cells)
        sorted_labels = "".join(sorted(labels))
        if sorted_labels not in (alphabet[: self._game.columns] for alphabet in _COLUMN_LABELS):
            return False
        if labels != sorted_labels:
            raise ValueError(
                f"the grid's columns are labelled {labels}: order them {sorted_labels}"
            )
        return True

    def finish(self) -> None:
        if self.is_within_grid:
            raise ValueError(
                f"the grid has {len(self._rows)} rows, not {self._game.rows}: see --board"
            )

    def _is_row(self, cells: list[str]) -> bool:
        symbols = set(cells)
        if len(cells) != self._game.columns or len(symbols) > _MAX_SYMBOLS:
            return False
        if not all(map(_is_cell_symbol, symbols)):
            return False
        return self.is_within_grid or not all(map(_MOVE_SYMBOLS.fullmatch, symbols))

    def _add_row(self, new_row: _Row) -> None:
        self._rows.append(new_row)
        empty_symbols = {cell for row in self._rows if not row.may_be_border for cell in row.cells}
        empty_symbols &= set(_EMPTY_SYMBOLS)
        if empty_symbols:  # So a row of another such symbol is a border.
            self._rows = [
                row for row in self._rows if not row.may_be_border or row.cells[0] in empty_symbols
            ]


def parse_flat_grid(line: str, game: Game) -> ParsedPosition | None:
    """All cells on one line, with or without a last field for the result; None for other lines."""
    if len(line) < game.cells:
        return None
    fields = [field for field in _DELIMITER.split(_normalise_line(line)) if field.strip()]
    fields = _remove_note(fields, game.cells + 1)
    cells = " ".join(fields).split()
    if len(cells) == 1:
        cells = list(cells[0])
    labels = cells[game.cells :]
    cells = cells[: game.cells]
    if _is_uci_row(cells, game):
        return _parse_uci_row(cells, labels, game)
    if len(cells) < game.cells or len(labels) > 1:
        return None
    if not (set(cells) <= _NUMERIC_SYMBOLS or set(cells) <= set(".-_xo")):
        return None
    if labels and _is_finished(cells, game):
        raise ValueError(
            "the row is the last board of a finished game, so there is nothing to solve"
        )
    return ParsedPosition(_create_board(cells, game), is_grid=True)


def find_uci_columns(header: list[str], game: Game) -> list[int]:
    """The indices of the cells a1, a2 and so on, and of the result. Empty for another header."""
    names = [name.lower() for name in header]
    cells = [f"{letter}{row + 1}" for letter in LETTERS[: game.columns] for row in range(game.rows)]
    if not set(cells) <= set(names):
        return []
    results = [name for name in ("class", "result", "outcome") if name in names]
    return [names.index(name) for name in cells + results[:1]]


def _is_uci_row(cells: list[str], game: Game) -> bool:
    """Only a prefix is tested, so that a malformed row gets the error of `_parse_uci_row`."""
    prefix_length = game.columns + 2
    has_uci_prefix = len(cells) > prefix_length and set(cells[:prefix_length]) <= set(_UCI_CELLS)
    return has_uci_prefix and "b" in cells and "x" in cells


def _parse_uci_row(cells: list[str], labels: list[str], game: Game) -> ParsedPosition:
    """Its cells go column by column from the bottom left."""
    is_labelled = len(labels) == 1 and labels[0] in _UCI_RESULTS
    has_valid_cells = len(cells) == game.cells and set(cells) <= set(_UCI_CELLS)
    if not has_valid_cells or (labels and not is_labelled):
        raise ValueError(f"a UCI row is {game.cells} cells of x, o or b, then win, draw or loss")
    by_columns = np.reshape([_UCI_CELLS.index(cell) for cell in cells], (game.columns, game.rows))
    board = Board.from_grid(by_columns.T[::-1], game)
    if not is_labelled:
        return ParsedPosition(board, is_grid=True)
    outcome = _UCI_RESULTS[labels[0]]
    return ParsedPosition(board, True, StatedScores(-outcome if board.player else outcome))


def _normalise_line(line: str) -> str:
    return _DECIMAL_ZEROS.sub("", _ARRAY_SYNTAX.sub(" ", line.lower()))


def _split_row(line: str, column_count: int) -> _Row:
    text = _normalise_line(line).strip(" ")
    if _DELIMITER.search(text):
        cells = _remove_note([cell.strip() for cell in _DELIMITER.split(text)], column_count)
        if len(cells) > column_count:
            has_left_border = not cells[0] and _BAR.search(text)
            if has_left_border or _is_row_label(cells[0], cells[1:]):
                del cells[0]
        max_offset = 0 if _BAR.search(text) else len(cells) - column_count
        cells_by_offset = {
            offset: cells[offset : offset + column_count]
            for offset in range(min(max_offset, _MAX_OFFSET) + 1)
            if not any(cells[:offset]) and not any(cells[offset + column_count :])
        }
        if cells_by_offset and len(cells) >= column_count:
            return _Row(cells_by_offset)
        text = " ".join(cells)
    cells = _remove_note(text.split(), column_count)
    if len(cells) in (2, column_count + 1) and _is_row_label(cells[0], cells[1:]):
        del cells[0]
    return _Row({0: list(cells[0]) if len(cells) == 1 else cells})


def _remove_note(cells: list[str], start: int) -> list[str]:
    """Cut `cells` before the first one that has a word, searching from the index `start`."""
    for index in range(start, len(cells)):
        if _NOTE.search(cells[index]):
            return cells[:index]
    return cells


def _is_cell_symbol(symbol: str) -> bool:
    if symbol in _NUMERIC_SYMBOLS:
        return True
    return len(symbol) < 2 and not symbol.isdecimal() and symbol not in _BORDER_ONLY_SYMBOLS


def _is_row_label(first_cell: str, other_cells: list[str]) -> bool:
    """A short number is a label only if the rest of the row is non-blank and has no digit."""
    is_short_number = first_cell.rstrip(":").isdecimal() and len(first_cell) < 3
    if not is_short_number:
        return False
    return any(other_cells) and not any(map(str.isdecimal, "".join(other_cells)))


def _find_symbols(cells: list[str], game: Game) -> tuple[str, list[str]]:
    """The symbol of an empty cell, and those of the stones."""
    symbols = sorted(set(cells))
    if len(symbols) > _MAX_SYMBOLS:
        raise ValueError(f"a grid has 3 symbols, but this one has {' '.join(map(repr, symbols))}")
    empty_candidates = [symbol for symbol in _EMPTY_SYMBOLS if symbol in symbols]
    top_row = cells[: game.columns]
    if empty_candidates:
        empty_symbol = empty_candidates[0]
    elif len(symbols) == 2 and set(top_row) == set(symbols):  # The board is full.
        empty_symbol = ""
    else:
        empty_symbol = max(symbols, key=top_row.count)
    return empty_symbol, [symbol for symbol in symbols if symbol != empty_symbol]


def _is_finished(cells: list[str], game: Game) -> bool:
    empty_symbol, stone_symbols = _find_symbols(cells, game)
    grid = np.reshape(cells, (game.rows, game.columns))
    bitboards = (int(((grid == symbol) << get_bit_indices(game)).sum()) for symbol in stone_symbols)
    return empty_symbol not in cells or any(
        rules.has_line(game, bitboard) for bitboard in bitboards
    )


def _create_board(cells: list[str], game: Game) -> Board:
    empty_symbol, stone_symbols = _find_symbols(cells, game)
    if len(stone_symbols) > 2:
        raise ValueError(f"the grid has three kinds of stone: {' '.join(stone_symbols)}")

    def create_board(first_symbol: str) -> Board:
        marks = {first_symbol: 1, empty_symbol: 0}
        return Board.from_grid([marks.get(cell, 2) for cell in cells], game)

    if "x" in stone_symbols or not stone_symbols or stone_symbols == ["o"]:
        return create_board("x")
    if set(stone_symbols) <= {"1", "2", "-1"}:
        return create_board("1")
    boards = []
    for first_symbol in stone_symbols:
        with contextlib.suppress(ValueError):
            boards.append(create_board(first_symbol))
    if len(boards) > 1:
        raise ValueError(
            f"either of {' and '.join(stone_symbols)} may have moved first: write that one as X"
        )
    return boards[0] if boards else create_board(max(stone_symbols, key=cells.count))
