"""The help dialog and the level picker."""

from typing import ClassVar

from rich.table import Table
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import OptionList, Static

from agents.interactive.history import RatingSummary
from agents.interactive.rating import LEVEL_RATINGS

_CSS_TEMPLATE = """
{0} {{ align: center middle; }}
{0} > * {{
    width: 58; max-width: 100%; height: auto; max-height: 100%; padding: 0 1;
    border: round $primary; background: $surface; scrollbar-size-vertical: 1;
}}
"""
DEFAULT_LEVEL = 5
LEGEND = {
    "●, ○": "X, who starts; O",
    "W 7": "wins in 7 moves; the best is lit",
    "L 7, =": "loses in 7; draws",
    "+ ?": "an opinion, from ++ to --",
    "◆, ★": "the last disc; a winning line",
}


class HelpDialog(ModalScreen[None]):
    DEFAULT_CSS = _CSS_TEMPLATE.format("HelpDialog")
    AUTO_FOCUS = "VerticalScroll"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,question_mark,q,enter", "dismiss")]

    def __init__(self, keys: dict[str, str]) -> None:
        super().__init__()
        self._keys = keys

    def compose(self) -> ComposeResult:
        table = Table.grid(padding=(0, 2))
        for key, description in (self._keys | {"q": "quit", "": ""} | LEGEND).items():
            table.add_row(Text(key, "bold"), description)
        with VerticalScroll() as container:
            container.border_title = "Keys"
            container.border_subtitle = "Esc closes"
            yield Static(table)


class LevelPicker(ModalScreen[int]):
    DEFAULT_CSS = _CSS_TEMPLATE.format("LevelPicker")
    AUTO_FOCUS = "OptionList"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,l,q", "dismiss")]

    def __init__(self, rating_summary: RatingSummary | None) -> None:
        """`rating_summary` is None if the network's levels are unrated."""
        super().__init__()
        self._rating_summary = rating_summary

    def compose(self) -> ComposeResult:
        summary = self._rating_summary
        default_level = summary.suggested_level if summary else DEFAULT_LEVEL
        rows = []
        for level, rating in LEVEL_RATINGS.items():
            row = f"Level {level:>2}  "
            if summary:
                row += f"rated {rating:>4}"
                if level == default_level:
                    row += "  for you"
            rows.append(row)
        options = OptionList(*rows)
        options.border_title = "A new game"
        options.border_subtitle = "Enter picks, Esc closes"
        options.highlighted = default_level - 1
        yield options

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.dismiss(event.option_index + 1)
