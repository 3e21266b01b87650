"""The board as a widget. The second player's discs are rings, so it works without colour."""

import functools
import itertools
from typing import NamedTuple

from rich.style import Style
from rich.text import Text
from textual import events
from textual.message import Message
from textual.reactive import reactive
from textual.widget import Widget

from agents.agent import Verdict
from agents.cli.screen.discs import rasterise_disc
from agents.interactive.coach import Hints, find_best_columns
from agents.interactive.wording import grade_verdict
from envs import Board, Game

FRAME_COLOUR = "#1d4fa8"
EMPTY_COLOUR = "#0b1630"
MARK_COLOUR = "#101010"
DISC_COLOURS = "#f4633f", "#ffd23f"
WINNING_DISC_COLOURS = "#ffb39e", "#fff6cf"
DISC_SYMBOLS = "●○"
LAST_MOVE_MARK = "◆"
WINNING_MARK = "★"
ESTIMATE_SIGNS = "--", "-", "≈", "+", "++"
RESULT_COLOURS = {1: "#56d3ff", 0: "#d0d0d0", -1: "#ff9d5c"}


class CellSize(NamedTuple):
    """In characters."""

    width: int
    height: int

    @property
    def hint_line_count(self) -> int:
        return 1 if self.width >= 7 else 2

    def compute_board_size(self, game: Game) -> tuple[int, int]:
        return game.columns * self.width, 1 + game.rows * self.height + self.hint_line_count


CELL_SIZES = [
    *(CellSize(2 * height + 1, height) for height in (9, 7, 5, 3)),
    CellSize(5, 1),
    CellSize(3, 1),
]


def create_disc_label(player: int, text: str) -> Text:
    return Text.assemble((DISC_SYMBOLS[player], DISC_COLOURS[player]), text)


class BoardView(Widget):
    ALLOW_SELECT = False

    board = reactive(Board(), always_update=True)
    hints: reactive[Hints] = reactive(dict)
    cursor_column: reactive[int | None] = reactive(None)
    falling_row: reactive[int | None] = reactive(None)  # Set during the drop animation.
    cell_size = reactive(CELL_SIZES[-1])

    def __init__(self, board: Board) -> None:
        super().__init__()
        self.set_reactive(BoardView.board, board)

    class ColumnPointed(Message):
        def __init__(self, column: int, is_click: bool) -> None:
            super().__init__()
            self.column = column
            self.is_click = is_click

    def watch_cell_size(self, cell_size: CellSize) -> None:
        self.styles.width, self.styles.height = cell_size.compute_board_size(self.board.game)

    def on_mouse_move(self, event: events.MouseMove) -> None:
        self.post_message(self.ColumnPointed(self._get_column_at(event.x), is_click=False))

    def on_click(self, event: events.Click) -> None:
        self.post_message(self.ColumnPointed(self._get_column_at(event.x), is_click=True))

    def render(self) -> Text:
        columns = range(self.board.game.columns)
        grid = self.board.grid().tolist()
        marks = {}
        last_cell = self.board.last_cell
        if last_cell and self.falling_row is not None:
            row, column = last_cell
            owner = grid[row][column]
            grid[row][column] = 0
            grid[self.falling_row][column] = owner
            marks[self.falling_row, column] = LAST_MOVE_MARK
        elif last_cell:
            marks[last_cell] = LAST_MOVE_MARK
            marks.update(dict.fromkeys(self.board.winning_cells(), WINNING_MARK))
        render_cell = functools.partial(_render_cell, self.cell_size, self.app.no_color)
        # Each row is a list of cells, and each cell a list of text lines.
        rows = [[[self._render_heading(column)] for column in columns]]
        for row, owners in enumerate(grid):
            rows.append(
                [render_cell(owners[column], marks.get((row, column), "")) for column in columns]
            )
        rows.append([self._render_hint(column) for column in columns])
        lines = (Text().join(parts) for cells in rows for parts in zip(*cells, strict=True))
        return Text("\n", no_wrap=True).join(lines)

    def _render_heading(self, column: int) -> Text:
        if column == self.cursor_column:
            pointer = f"▼{column + 1}▼".center(self.cell_size.width)
            return Text(pointer, f"bold {DISC_COLOURS[self.board.player]}")
        return Text(str(column + 1).center(self.cell_size.width))

    def _render_hint(self, column: int) -> list[Text]:
        width = self.cell_size.width
        verdict = self.hints.get(column)
        if verdict is None:
            return [Text(" " * width)] * self.cell_size.hint_line_count
        words = format_hint(verdict, self.board)
        lines = [" ".join(words).strip()] if self.cell_size.hint_line_count == 1 else list(words)
        style = "italic dim" if verdict.score is None else RESULT_COLOURS[int(verdict.value)]
        if column in find_best_columns(self.hints):
            style += " bold reverse"
        return [Text(line.center(width), style) for line in lines]

    def _get_column_at(self, x: int) -> int:
        return min(max(x // self.cell_size.width, 0), self.board.game.columns - 1)


def format_hint(verdict: Verdict, board: Board) -> tuple[str, str]:
    """Two words of at most three characters."""
    if verdict.score is None:
        return ESTIMATE_SIGNS[grade_verdict(verdict)], "?"
    if verdict.score == 0:
        return "=", ""
    move_count = verdict.count_moves_to_end(board)
    letter = "W" if verdict.score > 0 else "L"
    is_upper_bound = not verdict.exact and move_count != 1
    return letter, f"≤{move_count}" if is_upper_bound else str(move_count)


@functools.cache
def _render_cell(size: CellSize, is_monochrome: bool, owner: int, mark: str) -> list[Text]:
    """Return the cell's text lines. `owner` is 0 for an empty cell, or 1 or 2 for a player."""
    disc_colours = WINNING_DISC_COLOURS if mark == WINNING_MARK else DISC_COLOURS
    colour = disc_colours[owner - 1] if owner else EMPTY_COLOUR
    normal_style = Style() if is_monochrome else Style(color=colour, bgcolor=FRAME_COLOUR)
    if size.height == 1:
        symbol = DISC_SYMBOLS[owner - 1] if owner else "·"
        label = {"": " {} ", LAST_MOVE_MARK: "[{}]", WINNING_MARK: "*{}*"}[mark].format(symbol)
        return [Text(label.center(size.width), normal_style + Style(bold=bool(owner)))]
    centre = size.height // 2, size.width // 2
    if is_monochrome and not owner:
        return [
            Text(("·" if y == centre[0] else "").center(size.width)) for y in range(size.height)
        ]
    inverted_style = (
        Style(reverse=True) if is_monochrome else Style(color=FRAME_COLOUR, bgcolor=colour)
    )
    is_hollow = owner == 2 and (is_monochrome or size.height > 3)
    lines = []
    for y, blocks in enumerate(rasterise_disc(size.width, size.height, is_hollow)):
        segments = []
        for x, (character, is_inverted) in enumerate(blocks):
            style = inverted_style if is_inverted else normal_style
            if (y, x) == centre and (mark or (owner == 2 and is_inverted)):
                character = mark or DISC_SYMBOLS[1]
                mark_colour = MARK_COLOUR if is_inverted and not is_monochrome else None
                style += Style(color=mark_colour, bold=True)
            segments.append((character, style))
        lines.append(_merge_segments(segments))
    return lines


def _merge_segments(segments: list[tuple[str, Style]]) -> Text:
    """Join neighbours with equal styles, because fewer spans render much faster."""
    text = Text()
    for style, group in itertools.groupby(segments, key=lambda segment: segment[1]):
        text.append("".join(character for character, _ in group), style)
    return text
