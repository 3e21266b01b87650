"""A line of moves, alone or followed by scores, and the header of a table of such lines.

After the moves may come SCORE; a score for each column; both; or SCORE NODES MICROSECONDS.
"""

import csv
import itertools
import re
from typing import NamedTuple

from agents.formats.notation import expand_leading_float, parse_moves
from agents.formats.position import ParsedPosition, StatedScores, validate_scores
from agents.formats.results import POINTS
from envs import Game, rules

FULL_COLUMN_MARKS = ("", "-", "-99", "-1000")
WIN_OFFSET = 31_000  # Some solvers add it to a win, and subtract it from a loss.

_DELIMITERS = ("\t", ";", "|", ",")
_TO_SPACES = str.maketrans(dict.fromkeys(',;|"', " "))
_BRACKETED_MOVES = re.compile(r"^[\[(]([^\])]*)[\])]")  # As Python prints a list.
_INTEGER = re.compile(r"[-+]?\d{1,9}(\.0+)?", re.ASCII)
_GROUPED_DIGITS = re.compile(r"[1-9]{1,3}([,.' ][1-9]{3})+")  # With thousands separators.
_MOVES_HEADER = re.compile(r"(move|position|opening|sequence)s?|pos|history")
_SCORE_HEADER = re.compile(r"score|value")
_COLUMN_HEADER = re.compile(r"(s|c|col|column|score)?[ _]?\d")


class MoveLine(NamedTuple):
    """Its moves are still text, as the whole source decides whether columns count from 0."""

    moves: str
    scores: StatedScores | None = None

    def create_position(self, game: Game, first_column: int, location: str = "") -> ParsedPosition:
        board = parse_moves(self.moves, game, first_column)
        if self.scores:
            validate_scores(board, self.scores)
        return ParsedPosition(board, False, self.scores, None, location)


class MoveLineParser:
    """Parses one source's lines. `7 2` is two moves, unless the lines before it had scores."""

    def __init__(self, game: Game, expects_scores: bool = False) -> None:
        self._game = game
        self._has_scores = expects_scores
        # If scores are expected, only their signs matter, so any scale will do.
        self._max_score = (
            WIN_OFFSET if expects_scores else rules.win_score(game, 2 * game.connect - 1)
        )
        self._header_names: list[str] = []
        self._selected_indices: list[int] = []

    def read_header(self, line: str) -> bool:
        """Whether the line is a row of a header that names a column of moves.

        Other lines are then read by those names. A blank cell keeps the name in the row above.
        """
        cells = [cell.lower().strip("-") for cell in split_cells(line)]
        if not any(cells):  # A row of dashes belongs to the header only if it has the same width.
            return len(cells) == len(self._header_names)
        pairs = itertools.zip_longest(cells, self._header_names, fillvalue="")
        names = [cell or upper_name for cell, upper_name in pairs]
        move_indices, score_indices, column_indices = (
            [index for index, name in enumerate(names) if pattern.fullmatch(name)]
            for pattern in (_MOVES_HEADER, _SCORE_HEADER, _COLUMN_HEADER)
        )
        has_delimiter = any(delimiter in line for delimiter in _DELIMITERS)
        has_unknown_names = len(move_indices + score_indices + column_indices) < len(names)
        is_prose = has_unknown_names and not has_delimiter
        if is_prose or not move_indices:
            return False
        if self._selected_indices and self._selected_indices[0] not in move_indices:
            return False  # It is a data row, with a value such as `opening` in another column.
        indices = move_indices[:1] + score_indices[:1]
        if len(column_indices) == self._game.columns:
            indices += sorted(column_indices, key=lambda index: names[index][-1])
        has_new_names = len(indices) > len(self._selected_indices)
        if not (has_new_names or any(map(_MOVES_HEADER.fullmatch, cells))):
            return False  # It is a data row whose moves are missing.
        self._header_names = names
        self._selected_indices = indices if len(names) > 1 else []
        return True

    def parse(self, line: str) -> MoveLine:
        if self._selected_indices:
            return self._parse_selected(split_cells(line))
        line = expand_leading_float(_BRACKETED_MOVES.sub(r"\1", line))
        words = _split_words(line)
        if words[1:] and words[-1] in POINTS:
            words.pop()
        if len(words) > 1 and not self._is_separated_moves(words):
            layouts = [words]
            has_full_column = max(map(words[0].count, "0123456789")) == self._game.rows
            if has_full_column:
                layouts.insert(0, split_cells(line))  # A full column may have a blank cell.
            for moves, *fields in layouts:
                if moves and (scores := self._parse_scores(fields)):
                    self._has_scores = True
                    return MoveLine(moves, scores)
        return MoveLine(" ".join(words))

    def _parse_selected(self, cells: list[str]) -> MoveLine:
        if len(cells) <= max(self._selected_indices):
            raise ValueError(f"the row has {len(cells)} cells, fewer than the header names")
        moves, *fields = (cells[index] for index in self._selected_indices)
        scores = self._parse_scores(fields) if any(fields) else None
        if any(fields) and not scores:
            raise ValueError(f"expected scores, found {' '.join(fields)[:40]!r}")
        if not moves:
            raise ValueError("the row has no moves: write the empty board as start")
        if _GROUPED_DIGITS.fullmatch(moves):
            moves = re.sub(r"\D", "", moves)
        moves = expand_leading_float(_BRACKETED_MOVES.sub(r"\1", moves))
        return MoveLine(" ".join(_split_words(moves)), scores)

    def _is_separated_moves(self, words: list[str]) -> bool:
        """`1,12` counts too, so that it is rejected as ambiguous."""
        if self._has_scores and len(words) in (2, 2 + self._game.columns):
            return False
        single_digits = words[:1] if len(words) == 2 else words
        return all(map(str.isdecimal, words)) and all(len(word) == 1 for word in single_digits)

    def _parse_scores(self, fields: list[str]) -> StatedScores | None:
        column_count = self._game.columns
        has_search_statistics = len(fields) == 3 and fields[1].isdecimal() and fields[2].isdecimal()
        if has_search_statistics:
            fields = fields[:1]
        if len(fields) not in (1, column_count, 1 + column_count):
            return None
        column_fields = fields[-column_count:] if len(fields) > 1 else []
        try:
            by_column = {
                column: self._parse_score(field)
                for column, field in enumerate(column_fields)
                if field not in FULL_COLUMN_MARKS
            }
            if len(fields) == column_count:
                return StatedScores(max(by_column.values()), by_column)
            return StatedScores(self._parse_score(fields[0]), by_column or None)
        except ValueError:
            return None

    def _parse_score(self, field: str) -> int:
        field = field.replace("\N{MINUS SIGN}", "-")
        if not _INTEGER.fullmatch(field):
            raise ValueError(field)
        score = int(field.partition(".")[0])
        if abs(score) > WIN_OFFSET:
            score -= WIN_OFFSET if score > 0 else -WIN_OFFSET
        if abs(score) > self._max_score:
            raise ValueError(field)
        return score


def _split_words(text: str) -> list[str]:
    return [word.removesuffix(".0") for word in text.translate(_TO_SPACES).split()]


def split_cells(line: str) -> list[str]:
    """The cells of a table's row, whichever of the usual delimiters it has."""
    unquoted = re.sub(r'"[^"]*"', "", line)
    delimiter = next((candidate for candidate in _DELIMITERS if candidate in unquoted), " ")
    try:
        (cells,) = csv.reader([line], delimiter=delimiter, skipinitialspace=True)
    except csv.Error as error:
        raise ValueError(str(error)) from None
    return [cell.strip() for cell in cells]
