"""The puzzle screen."""

import time
from collections.abc import Callable
from typing import ClassVar

from textual.binding import Binding, BindingType

from agents.cli.screen.base import BoardScreen
from agents.cli.screen.play import create_study_screen
from agents.interactive.coach import Coach
from agents.interactive.puzzles import Attempt, PuzzleGenerator
from agents.interactive.study import Study
from envs import Board, IllegalMoveError

DEFENCE_DELAY_SECONDS = 0.3  # Lets the drop animation of the player's move finish.


class PuzzleScreen(BoardScreen):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("n", "start_puzzle"),
        Binding("h", "show_hint"),
        Binding("a", "open_analysis"),
    ]
    SHORT_KEYS = "n next", "h show the move", "a analyse", "q quit"
    HELP_KEYS: ClassVar[dict[str, str]] = {
        "1-9": "drop a disc; or click, or ← → and Enter",
        "n": "the next puzzle",
        "h": "show the move; the puzzle counts as failed",
        "a": "the analysis board; so does that",
    }

    def __init__(self, puzzles: PuzzleGenerator) -> None:
        super().__init__(Board(game=puzzles.game), Coach(puzzles.game))
        self.puzzles = puzzles
        self.attempt: Attempt | None = None
        self._is_busy = False

    def action_start_puzzle(self) -> None:
        if not self._is_busy:
            self.attempt = None
            self.update_view()

    def action_confirm_move(self) -> None:
        if self.attempt and self.attempt.board.is_over:
            self.action_start_puzzle()
        else:
            super().action_confirm_move()

    def action_play_digit(self, digit: str) -> None:
        if (attempt := self.attempt) and not self._is_busy and attempt.is_human_turn:

            def play_move() -> str:
                try:
                    attempt.play_input(digit)
                except IllegalMoveError as error:
                    return f"No: {error}. Try again."
                return ""

            self._submit_job(play_move)

    def action_show_hint(self) -> None:
        if (attempt := self.attempt) and not self._is_busy and attempt.is_human_turn:
            self._submit_job(lambda: f"The move is {attempt.reveal_best_move() + 1}.")

    def action_open_analysis(self) -> None:
        if (attempt := self.attempt) and not self._is_busy:
            attempt.record_failure()
            study = Study(attempt.board, len(attempt.puzzle.board.moves))
            self.app.push_screen(create_study_screen(study, self.coach, self.puzzles.history))

    def update_view(self, message: str = "") -> None:
        attempt = self.attempt
        self._is_busy = False
        self.set_text("title", f"Puzzles. Your rating is {self.puzzles.rating}.")
        if notice := self.puzzles.history.poll_notice():
            self.app.show_notice(notice)
        if not attempt:
            self.set_text("status", "Looking for a puzzle…")
            self._submit_job(self._load_puzzle)
            return
        self.set_board(attempt.board, attempt.is_human_turn)
        self.set_text("notes", attempt.puzzle.caption)
        prompt = attempt.prompt
        if attempt.board.is_over:
            prompt += " Press n for the next."
        self.set_text("status", message or prompt)
        if attempt.is_defender_turn:
            self._submit_job(lambda: self._play_defence(attempt))

    def _load_puzzle(self) -> str:
        self.attempt = self.puzzles.start_attempt()
        return ""

    def _play_defence(self, attempt: Attempt) -> str:
        time.sleep(DEFENCE_DELAY_SECONDS)
        if attempt.is_defender_turn:  # The job may have been submitted twice.
            attempt.play_defence()
        return ""

    def _submit_job(self, function: Callable[[], str]) -> None:
        """`function` returns a status message, or an empty string for the default prompt."""
        self._is_busy = True
        self.app.agent_worker.submit_job(function, self.update_view)
