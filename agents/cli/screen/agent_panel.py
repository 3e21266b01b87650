"""The analysis board's table of an agent's values beside the exact ones."""

from rich.text import Text
from textual.reactive import reactive
from textual.widget import Widget

from agents.agent import Analysis
from agents.cli.screen.background_worker import BackgroundWorker
from agents.cli.screen.board_view import format_hint
from agents.interactive.agent_inspector import AgentInspector, AgentResult, compare_move
from agents.interactive.coach import Hints
from agents.interactive.wording import describe_agent_result
from agents.utils.text import escape_control_characters
from envs import Board

MAX_NAME_LENGTH = 24  # A longer name would push the rest of its sentence out of the panel.
ROW_TEMPLATE = "{:<3}{:>5}{:>6}"  # The column, the exact result and the agent's value.


class AgentPanel(Widget):
    DEFAULT_CSS = "AgentPanel { dock: bottom; height: auto; max-height: 100%; }"

    hints: reactive[Hints] = reactive(dict, layout=True)
    result: reactive[AgentResult | None] = reactive(None, layout=True, always_update=True)

    def __init__(self, inspector: AgentInspector, board: Board) -> None:
        super().__init__(id="agent")
        self._inspector = inspector
        self._board = board
        self._worker: BackgroundWorker | None = None

    def set_board(self, board: Board) -> None:
        # A separate thread, so that a slow agent delays neither hints nor a practice opponent.
        self._worker = self._worker or BackgroundWorker(self.app)
        self._worker.cancel_jobs()
        self._board = board
        self.hints = {}
        self.result = self._inspector.get_cached_result(board)
        if self.result is None and not board.is_over:
            self._worker.submit_job(lambda: self._inspector.analyse_board(board), self._set_result)

    def render(self) -> Text:
        if self._board.is_over:
            return Text()
        name = self._inspector.name
        if len(name) > MAX_NAME_LENGTH:
            name = "…" + name[1 - MAX_NAME_LENGTH :]  # The end of a path identifies it.
        if self.result is None:
            return Text(f"{name} is thinking…")
        lines = self._render_table(self.result) if isinstance(self.result, Analysis) else []
        sentence = describe_agent_result(name, self.result, self._board, self.hints)
        return Text("\n").join([*lines, Text(escape_control_characters(sentence))])

    def _set_result(self, result: AgentResult) -> None:
        self.result = result

    def _render_table(self, analysis: Analysis) -> list[Text]:
        """`>` marks the agent's move, and `?` a mistake, as in the move list."""
        if not analysis.columns:
            return []
        comparison = compare_move(self._board, analysis.best, self.hints)
        annotation = "?" if comparison and comparison.is_mistake else ""
        lines = [Text(ROW_TEMPLATE.format("", "exact", "agent"), "dim")]
        for column in self._board.legal_moves:
            is_chosen = column == analysis.best
            label = f">{column + 1}{annotation}" if is_chosen else f" {column + 1}"
            hint = self.hints.get(column)
            exact = " ".join(format_hint(hint, self._board)).strip() if hint else ""
            verdict = analysis.columns.get(column)
            value = f"{verdict.value:+.2f}" if verdict else ""
            row = ROW_TEMPLATE.format(label, exact, value)
            lines.append(Text(row, "bold reverse" if is_chosen else ""))
        return lines
