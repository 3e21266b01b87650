"""The list of saved games."""

from collections.abc import Callable, Sequence
from typing import ClassVar

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import Screen
from textual.widgets import OptionList, Static

from agents.interactive.history import SavedGame, summarise_rating
from agents.utils.text import escape_control_characters


class GameList(OptionList):
    """The highlight follows the mouse wheel, and stops at both ends instead of wrapping."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "move_highlight(-1)"),
        Binding("down", "move_highlight(1)"),
        Binding("pageup", "move_highlight(-20)"),
        Binding("pagedown", "move_highlight(20)"),
    ]

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        event.prevent_default()
        self.action_move_highlight(1)

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        event.prevent_default()
        self.action_move_highlight(-1)

    def action_move_highlight(self, offset: int) -> None:
        self.highlighted = (self.highlighted or 0) + offset  # OptionList clamps the index.


class HistoryScreen(Screen[None]):
    AUTO_FOCUS = "GameList"
    DEFAULT_CSS = """
    HistoryScreen { align-horizontal: center; overflow: hidden; }
    HistoryScreen > Static, #games {
        width: 78; max-width: 100%; text-wrap: nowrap; text-overflow: ellipsis;
    }
    #rating { height: 2; text-style: bold; }
    #games {
        height: 1fr; background: transparent; background-tint: transparent;
        scrollbar-size-vertical: 0;
    }
    #games > .option-list--option-highlighted {
        color: $background; background: $foreground; text-style: none;
    }
    """

    def __init__(
        self, games: Sequence[SavedGame], create_game_screen: Callable[[SavedGame], Screen[None]]
    ) -> None:
        super().__init__()
        self._games = games
        self._create_game_screen = create_game_screen

    def compose(self) -> ComposeResult:
        yield Static(str(summarise_rating(self._games)), id="rating")
        rows = (escape_control_characters(str(game)) for game in self._games)
        yield GameList(*rows, id="games", markup=False, compact=True)
        yield Static(Text("↑↓ choose  ⏎ open  q quit", "dim"))

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.app.push_screen(self._create_game_screen(self._games[event.option_index]))
