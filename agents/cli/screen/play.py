"""The game screen. It forwards input to a Session, and displays its state."""

from collections.abc import Callable
from typing import ClassVar

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.timer import Timer
from textual.widgets import Static

from agents.cli.screen.base import SECONDS_PER_ROW, BoardScreen
from agents.cli.screen.board_view import DISC_COLOURS, DISC_SYMBOLS
from agents.cli.screen.dialogs import LevelPicker
from agents.cli.screen.study import StudyScreen
from agents.evaluation.review import Review
from agents.interactive.agent_inspector import AgentInspector
from agents.interactive.coach import Coach, Hints
from agents.interactive.history import History
from agents.interactive.player import Player
from agents.interactive.seating import create_practice_session
from agents.interactive.session import Session
from agents.interactive.study import Study
from agents.interactive.wording import describe_review
from agents.utils.text import escape_control_characters
from envs import Board, IllegalMoveError

DEFAULT_PACE_SECONDS = 0.7
PRELOAD_DELAY_SECONDS = 0.2  # Loading an agent earlier would delay the first frame.
SCORE_WIDTH = 16  # Reserved in the title for the score and the disc symbols.


class PlayScreen(BoardScreen):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("pageup", "scroll_notes(-1)"),
        Binding("pagedown", "scroll_notes(1)"),
        Binding("u", "undo_turn"),
        Binding("r", "redo_turn"),
        Binding("n", "start_game(False)"),
        Binding("s", "start_game(True)"),
        Binding("h", "show_hint"),
        Binding("H", "toggle_hints"),
        Binding("p", "toggle_autoplay"),
        Binding("a", "open_analysis"),
        Binding("l", "select_level"),
    ]
    SHORT_KEYS = "a analyse", "h hint", "n new", "u undo", "l level", "s swap", "q quit"
    HELP_KEYS: ClassVar[dict[str, str]] = {
        "1-9": "drop a disc; or click, or ← → and Enter",
        "h, H": "a hint; hints left on",
        "u, r": "undo; redo",
        "a": "the analysis board",
        "n, s": "a new game; with sides swapped",
        "l": "pick a level",
        "Enter, p": "when watching: step; run or pause",
    }

    def __init__(
        self, session: Session, always_hint: bool = False, pace_seconds: float | None = None
    ) -> None:
        super().__init__(session.board, session.coach)
        self.session = session
        self.always_hint = always_hint
        self.pace_seconds = DEFAULT_PACE_SECONDS if pace_seconds is None else pace_seconds
        self.is_autoplaying = pace_seconds is not None
        self._move_timer: Timer | None = None
        self._is_hint_pending = False

    def compose_panel(self) -> ComposeResult:
        with VerticalScroll(can_focus=False):
            yield Static(id="notes", markup=False)

    def on_resize(self, event: events.Resize) -> None:
        self._show_score()

    def on_screen_suspend(self) -> None:
        self._stop_move_timer()

    def action_confirm_move(self) -> None:
        if self.session.is_watched and self.session.is_agent_turn:
            self._request_agent_move()
        else:
            super().action_confirm_move()

    def action_play_digit(self, digit: str) -> None:
        if self._apply_change(lambda: self.session.play_input(digit)):
            self.select_column(int(digit) - 1)

    def action_undo_turn(self) -> None:
        self.is_autoplaying = False
        self._apply_change(self.session.undo_turn)

    def action_redo_turn(self) -> None:
        self._apply_change(self.session.redo_turn)

    def action_start_game(self, swap: bool) -> None:
        self._apply_change(lambda: self.session.start_game(swap))

    def action_show_hint(self) -> None:
        self._is_hint_pending = self.session.is_opponent_turn
        board = self.session.board
        if not (board.is_over or self._is_hint_pending):
            self.session.mark_assisted()
            self.app.coach_worker.submit_streaming_job(
                lambda: self.coach.iterate_hints(board), self.show_hints
            )

    def action_toggle_hints(self) -> None:
        self.always_hint = not self.always_hint
        self.update_view()

    def action_toggle_autoplay(self) -> None:
        if self.session.is_watched:
            self.is_autoplaying = not self.is_autoplaying
            self.update_view()

    def action_scroll_notes(self, page_count: int) -> None:
        panel = self.query_one(VerticalScroll)
        panel.scroll_relative(y=page_count * panel.size.height, animate=False)

    def action_open_analysis(self) -> None:
        session = self.session
        session.mark_assisted()
        study = Study(session.board, title=session.format_matchup())
        self.app.push_screen(
            create_study_screen(study, self.coach, session.history, session.opponent)
        )

    def action_select_level(self) -> None:
        if not self.session.supports_levels:
            self.set_text("status", "Levels are for a game against a network.")
            return
        picker = LevelPicker(self.session.summarise_level_rating())
        self.app.push_screen(picker, self._change_level)

    def update_view(self) -> None:
        session = self.session
        board = session.board
        self._stop_move_timer()
        self.set_board(board, session.current_player.is_human)
        self._show_score()
        self.set_text("notes", f"Moves\n{' '.join(board.moves)}" if board.moves else "")
        if session.history and (notice := session.history.poll_notice()):
            self.app.show_notice(notice)
        if board.is_over:
            self.set_text("status", f"{session.describe_result()}\nPress a to go through it.")
            self.set_text("notes", "Reviewing…")
            self.app.coach_worker.submit_job(
                lambda: self.coach.review_game(board), self._show_review
            )
            return
        self.set_text("status", f"{session.format_label(board.player)} to move.")
        if session.is_opponent_turn:
            self._request_agent_move()
            return
        if self.always_hint or self._is_hint_pending:
            self.action_show_hint()
        if session.is_watched and self.is_autoplaying:
            self._move_timer = self.set_timer(
                max(self.pace_seconds, SECONDS_PER_ROW), self._request_agent_move
            )
        self.set_timer(PRELOAD_DELAY_SECONDS, self._preload_agents)

    def show_hints(self, hints: Hints) -> None:
        super().show_hints(hints)
        if any(verdict.score is None for verdict in hints.values()):
            self.set_text("notes", "Those with ? are opinions. The solver has no answer yet.")
        else:
            self.set_text("notes", "The hints are proven.")

    def _change_level(self, level: int | None) -> None:
        if level:
            self._apply_change(lambda: self.session.change_level(level))

    def _apply_change(self, change: Callable[[], None]) -> bool:
        try:
            change()
        except IllegalMoveError as error:
            result = f"{self.session.describe_result()}\n" if self.session.board.is_over else ""
            self.set_text("status", f"{result}Not played: {error}.")
            return False
        self.update_view()
        return True

    def _stop_move_timer(self) -> None:
        if self._move_timer:
            self._move_timer.stop()

    def _preload_agents(self) -> None:
        """Build the agents in the background while the human is to move."""
        players = [player for player in self.session.players if player.spec]
        self.app.agent_worker.submit_job(
            lambda: [player.agent for player in players], lambda _: None
        )

    def _request_agent_move(self) -> None:
        session = self.session
        board = session.board
        player = session.current_player
        self.set_text("status", f"{session.format_label(board.player)} is thinking…")
        self.app.agent_worker.submit_job(
            lambda: player.agent(board, session.rng), self._play_agent_move
        )

    def _play_agent_move(self, column: int) -> None:
        if self.view.falling_row is None:
            self._apply_change(lambda: self.session.play_column(column))
        else:  # Wait for the previous drop animation.
            self._stop_move_timer()
            self._move_timer = self.set_timer(
                SECONDS_PER_ROW, lambda: self._play_agent_move(column)
            )

    def _show_score(self) -> None:
        session = self.session
        first_wins, second_wins = (session.count_wins(player) for player in session.players)
        draw_count = session.count_wins(None)
        draws = f"  {draw_count} drawn" if draw_count else ""
        names = [Text(escape_control_characters(session.format_label(seat))) for seat in (0, 1)]
        available_width = self.size.width - SCORE_WIDTH - len(draws)
        for name, other_name in zip(names, reversed(names), strict=True):
            max_width = max(available_width // 2, available_width - other_name.cell_len, 1)
            name.truncate(max_width, overflow="ellipsis")
        discs = [(f"{DISC_SYMBOLS[seat]} ", DISC_COLOURS[seat]) for seat in (0, 1)]
        score = f" {first_wins} : {second_wins} ", "bold reverse"
        title = Text.assemble(discs[0], names[0], "  ", score, "  ", discs[1], names[1], draws)
        self.set_text("title", title)

    def _show_review(self, review: Review) -> None:
        self.session.store_mistakes(review, self.session.board)
        self.set_text("notes", "\n".join(describe_review(review)))


def create_study_screen(
    study: Study,
    coach: Coach,
    history: History | None,
    opponent: Player | None = None,
    inspector: AgentInspector | None = None,
) -> StudyScreen:
    """Create an analysis board that can start a game from its current position."""

    def create_play_screen(board: Board) -> PlayScreen:
        return PlayScreen(create_practice_session(board, history, opponent))

    return StudyScreen(study, coach, create_play_screen, inspector)
