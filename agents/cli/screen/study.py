"""The analysis board."""

import itertools
from collections.abc import Callable, Iterator
from typing import ClassVar

from rich.style import Style
from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.screen import Screen
from textual.widgets import Static

from agents.agent import Verdict
from agents.cli.screen.agent_panel import AgentPanel
from agents.cli.screen.base import BoardScreen
from agents.cli.screen.board_view import create_disc_label
from agents.cli.screen.graph import OutcomeGraph
from agents.evaluation.review import MoveEvaluation, Review
from agents.interactive.agent_inspector import AgentInspector
from agents.interactive.coach import Coach, Hints, find_best_columns
from agents.interactive.study import Branch, Study, count_common_prefix
from agents.interactive.wording import describe_move, describe_review, describe_verdict
from envs import Board, IllegalMoveError
from envs.board import DIGITS, MARKS

MIN_HEIGHT_FOR_GRAPH_AND_AGENT = 16  # Of the panel, in lines.


class StudyScreen(BoardScreen):
    DEFAULT_CSS = "OutcomeGraph { height: 3; }"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("left", "step_plies(-1)"),
        Binding("right,space", "step_plies(1)"),
        Binding("home", "step_plies(-99)"),
        Binding("end", "step_plies(99)"),
        Binding("up", "go_to_main_variation"),
        Binding("enter,down", "play_best_move"),
        Binding("b", "step_plies(-1)"),
        Binding("m", "go_to_mistake(1)"),
        Binding("M", "go_to_mistake(-1)"),
        Binding("p", "show_refutation"),
        Binding("t", "start_game"),
        Binding("a", "close_screen"),
    ]
    SHORT_KEYS = "←→ step", "m mistake", "t try", "p punish", "⏎ best", "↑ main line", "Esc back"
    HELP_KEYS: ClassVar[dict[str, str]] = {
        "← →": "step; Home and End go all the way",
        "1-9": "try a move, as a side line; or click",
        "Enter": "play the best move",
        "↑": "back to the main line",
        "m, M": "the next mistake; the one before",
        "p": "see how this mistake is punished",
        "t": "play on from here",
        "Esc": "back",
    }

    def __init__(
        self,
        study: Study,
        coach: Coach,
        create_play_screen: Callable[[Board], Screen[None]],
        inspector: AgentInspector | None = None,
    ) -> None:
        super().__init__(study.board, coach)
        self.study = study
        self.graph = OutcomeGraph()
        self._agent_panel = AgentPanel(inspector, study.board) if inspector else None
        self._create_play_screen = create_play_screen
        self._review: Review | None = None
        self._reviewed_variation: str | None = None

    def compose_panel(self) -> ComposeResult:
        yield self.graph
        with VerticalScroll(can_focus=False):
            yield Static(id="moves")
        if self._agent_panel:
            yield self._agent_panel

    def on_resize(self, event: events.Resize) -> None:
        self.graph.styles.height = 1 + 2 * max(1, event.size.height // 12)
        self.call_after_refresh(self._show_moves)
        if self._agent_panel:
            self.graph.styles.height = 1 + 2 * max(1, event.size.height // 16)
            self.call_after_refresh(self._update_graph_visibility)

    def _update_graph_visibility(self) -> None:
        self.graph.display = self.query_one("#panel").size.height >= MIN_HEIGHT_FOR_GRAPH_AND_AGENT

    def on_outcome_graph_ply_selected(self, event: OutcomeGraph.PlySelected) -> None:
        self.study.go_to_main_variation(event.ply)
        self.update_view()

    def on_click(self, event: events.Click) -> None:
        if moves := event.style.meta.get("moves"):
            self._go_to_position(moves)

    def _go_to_position(self, moves: str) -> None:
        self.study.go_to_position(moves)
        self.update_view()

    def action_step_plies(self, ply_count: int) -> None:
        self.study.step_plies(ply_count)
        self.update_view()

    def action_go_to_main_variation(self) -> None:
        self.study.go_to_main_variation()
        self.update_view()

    def action_play_digit(self, digit: str) -> None:
        try:
            self.study.board.play_typed(digit)
        except IllegalMoveError as error:
            self.set_text("status", f"Not played: {error}.")
            return
        self.study.play_column(DIGITS.index(digit))
        self.update_view()

    def action_play_best_move(self) -> None:
        if best_columns := find_best_columns(self.view.hints):
            self.action_play_digit(DIGITS[min(best_columns, key=self.game.centre_first.index)])

    def action_go_to_mistake(self, direction: int) -> None:
        """Go to the position before the next (1) or previous (-1) mistake, wrapping around."""
        if not self._review:
            self.set_text("status", "Reviewing…")
            return
        if not self._review.mistakes:
            self.set_text("status", " ".join(describe_review(self._review)))
            return
        plies = [mistake.move_number - 1 for mistake in self._review.mistakes][::direction]
        current_ply = len(self.study.board.moves)
        target_ply = next((ply for ply in plies if (ply - current_ply) * direction > 0), plies[0])
        self.study.go_to_main_variation(target_ply)
        self.update_view()

    def action_show_refutation(self) -> None:
        mistake = self._find_current_mistake()
        if not mistake:
            self.set_text("status", "No mistake was made here. Press m for the next.")
            return

        def enter_variation(refutation: str) -> None:
            self.study.add_variation(mistake.moves + refutation)
            self._go_to_position(mistake.moves + refutation[:1])

        self.app.coach_worker.cancel_jobs()
        self.app.coach_worker.submit_job(
            lambda: self.coach.find_refutation(mistake), enter_variation
        )

    def action_start_game(self) -> None:
        if self.study.board.is_over:
            self.set_text("status", "The game is over here. Step back first.")
        else:
            self.app.push_screen(self._create_play_screen(self.study.board))

    def update_view(self) -> None:
        board = self.study.board
        self.set_board(board, can_move=False)
        labels = (create_disc_label(player, f" {MARKS[player]}") for player in (0, 1))
        self.set_text("title", self.study.title or Text(" against ").join(labels))
        self._show_moves()
        self._show_status()
        self._submit_analysis_jobs(board)
        if self._agent_panel:
            self._agent_panel.set_board(board)

    def show_hints(self, hints: Hints) -> None:
        super().show_hints(hints)
        if self._agent_panel:
            self._agent_panel.hints = hints
        self._show_status()

    def _submit_analysis_jobs(self, board: Board) -> None:
        """The fast hint pass precedes the review, and the slow solver pass follows it."""
        worker = self.app.coach_worker
        last_board = Board(self.study.main_variation, self.game)
        hints = iter(()) if board.is_over else self.coach.iterate_hints(board)
        worker.submit_streaming_job(lambda: itertools.islice(hints, 1), self.show_hints)
        if self._reviewed_variation != last_board.moves:
            worker.submit_job(lambda: self._compute_review(last_board), self._show_review)
        worker.submit_streaming_job(lambda: hints, self.show_hints)
        if not board.is_over:
            worker.submit_job(lambda: self.coach.find_principal_variation(board), self._show_status)

    def _compute_review(self, last_board: Board) -> tuple[Review, list[Verdict]]:
        review = self.coach.review_game(last_board, self.study.opening_length)
        return review, self.coach.evaluate_positions(last_board, review)

    def _show_review(self, result: tuple[Review, list[Verdict]]) -> None:
        self._review, self.graph.verdicts = result
        self._reviewed_variation = self.study.main_variation
        self._show_moves()
        self._show_status()

    def _find_current_mistake(self) -> MoveEvaluation | None:
        """Return the main variation's next move, if it is a mistake."""
        moves = self.study.board.moves
        if not (self._review and self.study.main_variation.startswith(moves)):
            return None
        return next(
            (move for move in self._review.mistakes if move.move_number == len(moves) + 1), None
        )

    def _show_status(self, principal_variation: str = "") -> None:
        board = self.study.board
        hints = self.view.hints
        if board.is_over:
            status = "A draw." if board.winner is None else f"{MARKS[board.winner]} has won."
        elif mistake := self._find_current_mistake():
            status = describe_move(mistake)
        elif best_columns := find_best_columns(hints):
            verdict = describe_verdict(hints[best_columns[0]], board)
            status = f"{MARKS[board.player]} to move {verdict}."
        elif hints:
            status = f"{MARKS[board.player]} to move. ? is an opinion."
        else:
            status = f"{MARKS[board.player]} to move."
        if principal_variation:
            status += f"\nBest line: {' '.join(principal_variation)}"
        self.set_text("status", status)

    def _show_moves(self) -> None:
        study = self.study
        panel = self.query_one(VerticalScroll)
        self.graph.ply = count_common_prefix(study.board.moves, study.main_variation)
        moves_per_row = max(2, (panel.size.width - 5) // 8 * 2)
        rows = list(
            self._render_rows(study.main_variation, 0, moves_per_row, study.list_branches())
        )
        self.set_text("moves", Text("\n", no_wrap=True).join(text for text, _ in rows))
        current_row = next((index for index, (_, is_current) in enumerate(rows) if is_current), 0)
        panel.scroll_to(y=current_row - panel.size.height // 2, animate=False)

    def _render_rows(
        self, variation: str, start_ply: int, moves_per_row: int, branches: list[Branch]
    ) -> Iterator[tuple[Text, bool]]:
        """Yield each row, and whether it holds the current position.

        The rows of a branch follow the row in which it diverges.
        """
        is_main = variation == self.study.main_variation
        current_moves = self.study.board.moves
        mistakes = self._review.mistakes if self._review and is_main else []
        mistake_plies = {mistake.move_number for mistake in mistakes}
        for offset in range(start_ply, len(variation), moves_per_row):
            row = Text.assemble((f"{' ' if is_main else '└'}{offset + 1:>2}", "dim"))
            plies = range(offset + 1, min(offset + moves_per_row, len(variation)) + 1)
            for ply in plies:
                moves = variation[:ply]
                annotation = "?" if ply in mistake_plies else " "
                label = create_disc_label((ply - 1) % 2, moves[-1] + annotation)
                is_opening = is_main and ply <= self.study.opening_length
                style = Style(reverse=moves == current_moves, dim=is_opening)
                label.stylize(style + Style.from_meta({"moves": moves}))
                row += Text(" ") + label
            yield row, len(current_moves) in plies and variation.startswith(current_moves)
            for branch in branches:
                if branch.divergence_ply + 1 in plies:
                    yield from self._render_rows(
                        branch.variation, branch.first_unique_ply, moves_per_row, []
                    )
