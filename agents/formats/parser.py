"""One source's lines, in any mixture of the forms, as positions."""

import logging
import re
import unicodedata
from typing import NamedTuple

from agents.formats import pgn
from agents.formats.column_numbering import CountMismatches, find_first_column
from agents.formats.grids import GridParser, find_uci_columns, parse_flat_grid
from agents.formats.json_records import parse_json_record
from agents.formats.move_lines import MoveLine, MoveLineParser, split_cells
from agents.formats.position import ParsedPosition
from agents.utils.textfiles import MAX_BYTES, parse_json
from envs import Game

MAX_TITLE_LINES = 5
_BLANK_ROW_CHARACTERS = ' \t,;"'
_SPREADSHEET_ERROR = re.compile(
    r"#(N/A|DIV/0!|NAME\?|NULL!|NUM!|REF!|VALUE!)|#+(?=[,;\t]\s*-?\d)", re.IGNORECASE
)
_JSON_START = re.compile(r"\[?\s*\{|\[$")
_WRAPPER = re.compile(r"```\w*|sep=.", re.IGNORECASE)  # A Markdown fence, or Excel's first line.
_POSITION_WORD = re.compile(r"\d.*|[a-i]+|start|.*=.*")
_WORD = re.compile(r"[^\W\d_]{3}")

logger = logging.getLogger("dropfour")


class ReadOptions(NamedTuple):
    game: Game
    accepts_any_game: bool = False  # Whether a record that names another game is accepted.
    expects_scores: bool = False  # Whether `7 2` on the first line is a move and its score.
    count_mismatches: CountMismatches | None = None


class PositionParser:
    """An incremental parser: `add_line` consumes lines, and `take_positions` returns results."""

    def __init__(self, source: str, options: ReadOptions) -> None:
        self._source = source
        self._options = options
        self._grids = GridParser(options.game)
        self._move_lines = MoveLineParser(options.game, options.expects_scores)
        self._pgn = pgn.PgnParser(options.game)
        self._json_lines: list[str] = []  # Of a document that spans the rest of the source.
        self._json_size = 0
        self._entries: list[tuple[int, ParsedPosition | MoveLine]] = []  # With line numbers.
        self._line_number = 0
        self._first_column: int | None = None
        self._skipped_titles: list[tuple[int, str]] = []
        # Such as `Week 3`: titles above a header, grid or record, and otherwise invalid moves.
        self._possible_titles: list[tuple[int, str]] = []
        self._uci_columns: list[int] = []
        self._has_header = False
        self._has_entries = False
        self._is_after_grid = False
        self._last_move_line = ""  # It may be the column labels of the next grid.

    def add_line(self, line: str) -> None:
        line = line.strip(" \r\n\ufeff\xa0")
        if self._grids.is_complete and not self._grids.is_continued_by(line):
            self._add_complete_grid()
        self._line_number += 1
        try:
            self._parse_line(line)
        except ValueError as error:
            raise ValueError(f"{self._format_location(self._line_number)}: {error}") from None

    def finish(self) -> None:
        """Call it after the last line."""
        self._add_complete_grid()
        try:
            self._grids.finish()
            if self._pgn.is_within_game:
                raise ValueError("the last PGN game does not end with a result")
            if self._json_lines:
                self._add_json(parse_json("\n".join(self._json_lines)))
        except ValueError as error:
            raise ValueError(f"{self._source}: {error}") from None
        if not self._has_entries:  # Then what looked like a title gets its own error.
            self._entries += [
                (line_number, MoveLine(line)) for line_number, line in self._skipped_titles
            ]

    def take_positions(self) -> list[ParsedPosition]:
        """Remove and return the positions completed since the last call."""
        self._add_complete_grid()
        game = self._options.game
        entries: list[tuple[int, ParsedPosition | MoveLine]] = [
            (line_number, MoveLineParser(game).parse(line))
            for line_number, line in self._possible_titles
        ]
        entries += self._entries
        self._entries = []
        move_lines = [
            (line_number, entry) for line_number, entry in entries if isinstance(entry, MoveLine)
        ]
        if self._first_column is None and move_lines:
            self._first_column = find_first_column(
                move_lines, game, self._source, self._options.count_mismatches
            )
        first_column = 0 if self._first_column == 0 else 1
        positions = []
        for line_number, entry in entries:
            location = self._format_location(line_number)
            try:
                if isinstance(entry, MoveLine):
                    positions.append(entry.create_position(game, first_column, location))
                elif entry.board.game is game or self._options.accepts_any_game:
                    positions.append(entry._replace(location=location))
                else:
                    raise ValueError(f"the game is of {entry.board.game}, not {game}: see --board")
            except ValueError as error:
                raise ValueError(f"{location}: {error}") from None
        while positions and self._skipped_titles:
            line_number, title = self._skipped_titles.pop(0)
            logger.warning(
                "%s: skipped as a title: %s", self._format_location(line_number), title[:60]
            )
        return positions

    def _parse_line(self, line: str) -> None:
        if self._json_lines:
            self._add_json_line(line)
        elif self._is_plain_move_line(line):
            self._add_move_line(line)  # The most common form needs none of the other tests.
        elif not line.strip():
            self._grids.add_line(line)  # Tabs alone may be a row of blank cells.
        elif _WRAPPER.fullmatch(line):
            return
        elif self._pgn.is_within_game or pgn.TAG.fullmatch(line):
            if position := self._pgn.add_line(line.strip()):
                self._add_entry(position)
        elif _JSON_START.match(line.lstrip()):
            self._start_json(line)
        elif text := _remove_comment(unicodedata.normalize("NFKC", line)):
            self._parse_text(text)

    def _is_plain_move_line(self, line: str) -> bool:
        """Whether `line` is only digits, and cannot be a grid's row or its column labels."""
        if not (line.isascii() and line.isdecimal()) or not line.strip("012"):
            return False
        return not (self._is_after_grid or self._grids.is_within_grid)

    def _parse_text(self, line: str) -> None:
        if self._uci_columns and line.strip(_BLANK_ROW_CHARACTERS):
            cells = split_cells(line)
            line = ",".join(cells[index] for index in self._uci_columns if index < len(cells))
        if self._read_header(line):
            self._has_header = True
            self._confirm_titles()
        elif self._is_after_grid and self._grids.validate_label_row(line):
            self._is_after_grid = False
        elif self._grids.add_line(line):
            if self._grids.is_within_grid or self._grids.is_complete:
                if self._entries and self._grids.validate_label_row(self._last_move_line):
                    self._entries.pop()  # It was this grid's column labels, not a list of moves.
                self._last_move_line = ""
        elif position := parse_flat_grid(line, self._options.game):
            self._add_entry(position)
        elif line.strip(_BLANK_ROW_CHARACTERS) and not self._skip_title(line):
            self._add_move_line(line)

    def _add_move_line(self, line: str) -> None:
        self._add_entry(self._move_lines.parse(line))
        self._last_move_line = line

    def _add_complete_grid(self) -> None:
        if not self._grids.is_complete:
            return
        try:
            board = self._grids.take_board()
        except ValueError as error:
            raise ValueError(f"{self._format_location(self._line_number)}: {error}") from None
        self._add_entry(ParsedPosition(board, is_grid=True))
        self._is_after_grid = True

    def _read_header(self, line: str) -> bool:
        """Whether the line is a row of a table's header, which precedes all positions."""
        if self._has_entries or self._uci_columns or self._grids.is_within_grid:
            return False
        self._uci_columns = find_uci_columns(split_cells(line), self._options.game)
        return bool(self._uci_columns) or self._move_lines.read_header(line)

    def _skip_title(self, line: str) -> bool:
        """Whether the line may be a title, which only the first lines can be."""
        title_count = len(self._skipped_titles) + len(self._possible_titles)
        if self._has_entries or self._has_header or title_count == MAX_TITLE_LINES:
            return False
        entry = MoveLineParser(self._options.game).parse(line)
        first_word, *other_words = entry.moves.lower().split() or [""]
        if _POSITION_WORD.fullmatch(first_word) or not _WORD.search(line):
            return False
        number_count = sum(word.lstrip("-").isdecimal() for word in other_words)
        is_prose = other_words and not entry.scores and number_count < 2
        titles = self._skipped_titles if is_prose else self._possible_titles
        titles.append((self._line_number, line))
        return True

    def _confirm_titles(self) -> None:
        self._skipped_titles = sorted(self._skipped_titles + self._possible_titles)
        self._possible_titles = []

    def _start_json(self, line: str) -> None:
        try:
            document = parse_json(line)
        except ValueError:
            if self._has_entries:
                raise
            self._add_json_line(line)
        else:
            self._add_json(document)

    def _add_json_line(self, line: str) -> None:
        self._json_lines.append(line)
        self._json_size += len(line) + 1
        if self._json_size > MAX_BYTES:
            raise ValueError(f"the JSON document is past the limit of {MAX_BYTES:,} characters")

    def _add_json(self, document: object) -> None:
        for record in document if isinstance(document, list) else [document]:
            self._add_entry(parse_json_record(record, self._options.game))

    def _add_entry(self, entry: ParsedPosition | MoveLine) -> None:
        if not self._entries and isinstance(entry, ParsedPosition):
            self._confirm_titles()
        line_number = 0 if self._json_lines else self._line_number
        self._entries.append((line_number, entry))
        self._has_entries = True
        self._is_after_grid = False
        self._last_move_line = ""

    def _format_location(self, line_number: int) -> str:
        return f"{self._source}, line {line_number}" if line_number else self._source


def _remove_comment(line: str) -> str:
    if (start := line.find("#")) < 0:
        return line
    if error := _SPREADSHEET_ERROR.match(line, start):
        raise ValueError(f"{error[0]} is a spreadsheet's error value: correct or delete the row")
    return line[:start].strip(" ")
