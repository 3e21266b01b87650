"""The base class of board screens: layout, column selection, drop animation and hints."""

from collections.abc import Iterable
from typing import ClassVar, cast

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.screen import Screen
from textual.timer import Timer
from textual.widget import Widget
from textual.widgets import Static

from agents.cli.screen.app import DropfourApp
from agents.cli.screen.board_view import CELL_SIZES, BoardView
from agents.cli.screen.dialogs import HelpDialog
from agents.interactive.coach import Coach, Hints
from agents.utils.text import escape_control_characters
from envs import Board

SECONDS_PER_ROW = 0.025
MIN_PANEL_WIDTH = 12
PREFERRED_PANEL_WIDTH = 16
MAX_PANEL_WIDTH = 40
RIGHT_MARGIN = 4
RESERVED_LINE_COUNT = 4  # The title, two status lines and the key bar.


class KeyBar(Widget):
    """Shows as many key labels as fit, or the app's notice."""

    def __init__(self, keys: Iterable[str]) -> None:
        super().__init__(id="keys")
        self._keys = list(keys)

    def render(self) -> Text:
        visible_keys = ["? help", *self._keys]
        while len(visible_keys) > 1 and len("  ".join(visible_keys)) > self.size.width:
            visible_keys.pop()
        notice = escape_control_characters(cast(DropfourApp, self.app).notice)
        return Text(notice, "reverse") if notice else Text("  ".join(visible_keys), "dim")


class BoardScreen(Screen[None]):
    DEFAULT_CSS = """
    BoardScreen { align: center middle; overflow: hidden; }
    #title, #status, #keys, #size-warning { width: 100%; text-align: center; }
    #title, #keys { height: 1; text-wrap: nowrap; text-overflow: ellipsis; }
    #status { height: 2; text-style: bold; }
    #middle { height: auto; align-horizontal: center; }
    #panel { padding: 1 0 0 1; }
    #panel VerticalScroll { scrollbar-size-vertical: 1; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        *(Binding(digit, f"play_digit('{digit}')") for digit in "0123456789"),
        Binding("left", "move_cursor(-1)"),
        Binding("right", "move_cursor(1)"),
        Binding("enter,space,down", "confirm_move"),
        Binding("question_mark", "show_help"),
        Binding("escape", "close_screen"),
    ]
    HELP_KEYS: ClassVar[dict[str, str]] = {}
    SHORT_KEYS: ClassVar[tuple[str, ...]] = ()
    app: DropfourApp

    def __init__(self, board: Board, coach: Coach) -> None:
        super().__init__()
        self.game = board.game
        self.coach = coach
        self.view = BoardView(board)
        self.selected_column = self.game.columns // 2
        self._fall_timer: Timer | None = None

    def compose(self) -> ComposeResult:
        yield Static(id="title", markup=False)
        with Horizontal(id="middle"):
            yield self.view
            with Vertical(id="panel"):
                yield from self.compose_panel()
        yield Static(id="status", markup=False)
        yield KeyBar(self.SHORT_KEYS)
        yield Static(id="size-warning")

    def compose_panel(self) -> ComposeResult:
        yield Static(id="notes", markup=False)

    def update_view(self) -> None:
        """Redraw from the current state, and submit the background jobs that it needs."""
        raise NotImplementedError

    def action_play_digit(self, digit: str) -> None:
        raise NotImplementedError

    def on_screen_resume(self) -> None:
        self.coach.is_stale = self.app.coach_worker.is_stale
        self.update_view()

    def on_screen_suspend(self) -> None:
        self.app.agent_worker.cancel_jobs()
        self.app.coach_worker.cancel_jobs()

    def on_resize(self, event: events.Resize) -> None:
        width, height = event.size
        # Select the largest cell size that fits. Only the smallest may narrow the panel.
        for cell_size in CELL_SIZES:
            board_width, board_height = cell_size.compute_board_size(self.game)
            is_smallest = cell_size is CELL_SIZES[-1]
            min_panel_width = MIN_PANEL_WIDTH if is_smallest else PREFERRED_PANEL_WIDTH
            required_width = board_width + min_panel_width
            required_height = board_height + RESERVED_LINE_COUNT
            fits_terminal = required_width <= width and required_height <= height
            if fits_terminal:
                break
        self.view.cell_size = cell_size

        free_width = width - board_width
        panel_width = max(free_width - RIGHT_MARGIN, min(free_width, min_panel_width), 0)
        panel_width = min(panel_width, MAX_PANEL_WIDTH)
        panel = self.query_one("#panel")
        panel.styles.width = panel_width
        panel.styles.height = board_height
        # A left margin as wide as the panel centres the board.
        left_margin = min(panel_width, max(free_width - panel_width - RIGHT_MARGIN, 0))
        self.view.styles.margin = 0, 0, 0, left_margin

        for widget in self.query("#title, #middle, #status, #keys"):
            widget.display = fits_terminal
        self.query_one("#size-warning").display = not fits_terminal
        required_size = f"{board_width + MIN_PANEL_WIDTH}x{required_height}"
        self.set_text("size-warning", f"The terminal is too small. It needs {required_size}.")

    def on_board_view_column_pointed(self, event: BoardView.ColumnPointed) -> None:
        self.select_column(event.column)
        if event.is_click:
            self.action_play_digit(str(event.column + 1))

    def action_move_cursor(self, offset: int) -> None:
        self.select_column((self.selected_column + offset) % self.game.columns)

    def action_confirm_move(self) -> None:
        self.action_play_digit(str(self.selected_column + 1))

    def action_show_help(self) -> None:
        self.app.push_screen(HelpDialog(self.HELP_KEYS))

    def action_close_screen(self) -> None:
        if len(self.app.screen_stack) > 2:  # Index 0 is Textual's default screen.
            self.app.pop_screen()

    def select_column(self, column: int) -> None:
        self.selected_column = column
        if self.view.cursor_column is not None:
            self.view.cursor_column = column

    def set_board(self, board: Board, can_move: bool) -> None:
        """Cancel the previous board's jobs, and animate the drop if `board` adds one move."""
        view = self.view
        self.app.agent_worker.cancel_jobs()
        self.app.coach_worker.cancel_jobs()
        view.hints = {}
        view.cursor_column = self.selected_column if can_move and not board.is_over else None
        if board.moves == view.board.moves:
            return
        if self._fall_timer:
            self._fall_timer.stop()
        is_next_move = bool(board.moves) and board.moves[:-1] == view.board.moves
        view.falling_row = 0 if is_next_move else None
        view.board = board
        if is_next_move:
            self._fall_timer = self.set_interval(SECONDS_PER_ROW, self._advance_falling_disc)

    def show_hints(self, hints: Hints) -> None:
        self.view.hints = hints

    def set_text(self, widget_id: str, text: str | Text) -> None:
        self.query_one(f"#{widget_id}", Static).update(
            escape_control_characters(text) if isinstance(text, str) else text
        )

    def _advance_falling_disc(self) -> None:
        row = self.view.falling_row
        target_cell = self.view.board.last_cell
        if row is not None and target_cell and row + 1 < target_cell[0]:
            self.view.falling_row = row + 1
            return
        self.view.falling_row = None
        if self._fall_timer:
            self._fall_timer.stop()
