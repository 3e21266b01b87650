"""A bar chart of the outcome at each ply: up for the first player, down for the second."""

from collections.abc import Sequence

from rich.text import Text
from textual import events
from textual.message import Message
from textual.reactive import reactive
from textual.widget import Widget

from agents.agent import Verdict
from agents.cli.screen.board_view import DISC_COLOURS


class OutcomeGraph(Widget):
    ALLOW_SELECT = False

    verdicts: reactive[Sequence[Verdict | None]] = reactive(())  # For the first player.
    ply = reactive(0)

    class PlySelected(Message):
        def __init__(self, ply: int) -> None:
            super().__init__()
            self.ply = ply

    def on_click(self, event: events.Click) -> None:
        if self.verdicts:
            self.post_message(self.PlySelected(self._get_ply_at(event.x)))

    def render(self) -> Text:
        width = self.size.width
        half_height = (self.size.height - 1) // 2
        if not self.verdicts:
            return Text()
        column_verdicts = [self.verdicts[self._get_ply_at(x)] for x in range(width)]
        levels = [*range(half_height, 0, -1), *range(-1, -half_height - 1, -1)]
        lines = [
            Text.assemble(
                *(_render_bar_segment(verdict, level, half_height) for verdict in column_verdicts)
            )
            for level in levels
        ]
        marker_x = min(int((self.ply + 0.5) * width / len(self.verdicts)), width - 1)
        return Text("\n", no_wrap=True).join([*lines, Text(" " * marker_x + "▲")])

    def _get_ply_at(self, x: int) -> int:
        return min(x * len(self.verdicts) // max(self.size.width, 1), len(self.verdicts) - 1)


def _render_bar_segment(verdict: Verdict | None, level: int, half_height: int) -> tuple[str, str]:
    """Return a character and its colour. Proven results are solid, and estimates shaded."""
    height = round(verdict.value * half_height) if verdict else 0
    if verdict and (0 < level <= height or height <= level < 0):
        return "░" if verdict.score is None else "█", DISC_COLOURS[0 if level > 0 else 1]
    if verdict and height == 0 and level == 1:
        return "." if verdict.score is None else "▁", ""
    return " ", ""
