"""A session of games between humans and agents, driven by the screen or by line mode."""

import datetime
import random
from collections.abc import Sequence
from functools import cached_property

from agents.evaluation.review import Review
from agents.formats.results import get_result
from agents.interactive.coach import Coach
from agents.interactive.history import (
    History,
    PuzzleKey,
    RatingSummary,
    SavedGame,
    summarise_rating,
)
from agents.interactive.player import Player
from agents.interactive.recorder import GameRecorder
from envs import Board, IllegalMoveError
from envs.board import MARKS


class Session:
    """`players` are in move order. With a `history`, the game is saved after each move."""

    def __init__(
        self,
        players: Sequence[Player],
        start_board: Board,
        seed: int | None = None,
        history: History | None = None,
    ) -> None:
        self.players = list(players)
        self.start_board = start_board
        self.board = start_board
        self.history = history
        self.recorder = GameRecorder(history)
        self.rng = random.Random(seed)
        self.is_swapped = False
        self._redo_stack: list[Board] = []
        self._previous_winners: list[Player | None] = []  # None for a draw.
        self._opening_length = len(start_board.moves)
        self._is_assisted = False

    def restore_game(self, saved: SavedGame, has_same_players: bool) -> None:
        """With different players the game is saved as a copy, and `saved` is left unchanged."""
        self.board = Board(saved.moves, self.start_board.game)
        self.recorder.start_game(saved if has_same_players else None)
        self._opening_length = saved.opening
        self._is_assisted = saved.assisted or not has_same_players

    def mark_assisted(self) -> None:
        """Exclude the current game from the rating."""
        if not (self._is_assisted or self.board.is_over):
            self._is_assisted = True
            if self.recorder.latest_game:
                self._save_game()

    def store_mistakes(self, review: Review, last_board: Board) -> None:
        """Store the position before each human mistake as a puzzle."""
        game = last_board.game
        for mistake in review.mistakes:
            if self.history and self.players[mistake.player].is_human:
                moves = last_board.moves[: mistake.move_number - 1]
                self.history.add_mistake(PuzzleKey(game.size, game.connect, moves))

    def summarise_level_rating(self) -> RatingSummary | None:
        """Return None unless the opponent is the champion, whose levels alone are rated."""
        if not (self.opponent and self.opponent.is_champion):
            return None
        return summarise_rating(self.history.list_games() if self.history else [])

    @property
    def opponent(self) -> Player | None:
        """The agent in a game between a human and an agent."""
        agents = [player for player in self.players if not player.is_human]
        return agents[0] if len(agents) == 1 else None

    @property
    def supports_levels(self) -> bool:
        return self.opponent is not None and self.opponent.supports_levels

    @property
    def current_player(self) -> Player:
        return self.players[self.board.player]

    @property
    def is_agent_turn(self) -> bool:
        return not (self.board.is_over or self.current_player.is_human)

    @property
    def is_opponent_turn(self) -> bool:
        """Whether an agent must reply to a human, which needs no key press or delay."""
        return self.is_agent_turn and not self.is_watched

    @property
    def is_watched(self) -> bool:
        return not any(player.is_human for player in self.players)

    @cached_property
    def coach(self) -> Coach:
        checkpoints = (player.spec.checkpoint for player in self.players if player.spec)
        return Coach(self.start_board.game, next(filter(None, checkpoints), None))

    def format_label(self, seat: int) -> str:
        return f"{self.players[seat].name} ({MARKS[seat]})"

    def format_matchup(self) -> str:
        return f"{self.format_label(0)} against {self.format_label(1)}"

    def play_column(self, column: int) -> None:
        # Saving an agent's first move alone would make this the default game for --resume.
        should_save = self.recorder.latest_game or self.current_player.is_human or self.is_watched
        self.board = self.board.play(column)
        self._redo_stack.clear()
        if should_save or self.board.is_over:
            self._save_game()

    def play_input(self, text: str) -> None:
        """Play the column that a human entered as `text`."""
        self.board.play_typed(text)  # Raises if `text` is not a legal column.
        if not self.current_player.is_human:
            raise IllegalMoveError(f"it is {self.current_player.name}'s turn")
        self.play_column(int(text) - 1)

    def undo_turn(self) -> None:
        """Return to the previous position with a human to move; when watching, undo one move."""
        targets = [
            board
            for board in self.board.history()
            if board != self.board and self._is_undo_target(board)
        ]
        if not targets:
            raise IllegalMoveError("there is nothing to undo")
        self._redo_stack.append(self.board)
        self.board = targets[-1]
        self._is_assisted = True
        self._save_if_unfinished()

    def redo_turn(self) -> None:
        if not self._redo_stack:
            raise IllegalMoveError("there is nothing to redo")
        self.board = self._redo_stack.pop()
        self._save_if_unfinished()

    def start_game(self, swap: bool = False) -> None:
        self._previous_winners = self._list_winners()
        self.board = (
            Board(game=self.start_board.game) if self.start_board.is_over else self.start_board
        )
        self._redo_stack.clear()
        self.recorder.start_game()
        self._opening_length = len(self.board.moves)
        self._is_assisted = False
        if swap:
            self.players.reverse()
            self.is_swapped = not self.is_swapped

    def change_level(self, level: int) -> None:
        """Start a new game at `level`, and reset the score."""
        self.start_game()
        self.players = [
            player if player.is_human else player.copy_with_level(level) for player in self.players
        ]
        self._previous_winners = []

    def count_wins(self, player: Player | None) -> int:
        """Count this session's wins, or its draws if `player` is None. Undone games are omitted."""
        return self._list_winners().count(player)

    def describe_result(self) -> str:
        if self.board.winner is None:
            return "A draw."
        verb = "win" if self.players[self.board.winner].name == "You" else "wins"
        return f"{self.format_label(self.board.winner)} {verb}."

    def _save_if_unfinished(self) -> None:
        if self.recorder.latest_game and not self.recorder.latest_game.result:
            self._save_game()

    def _save_game(self) -> None:
        board = self.board
        first, second = self.players
        opponent = self.opponent
        game = SavedGame(
            id=None,
            played=datetime.datetime.now(datetime.UTC).isoformat(timespec="microseconds"),
            board=board.game.size,
            connect=board.game.connect,
            moves=board.moves,
            opening=min(self._opening_length, len(board.moves)),
            first=first.name,
            second=second.name,
            first_spec=first.spec_text,
            second_spec=second.spec_text,
            level=opponent.level if opponent and opponent.is_champion else None,
            assisted=self._is_assisted,
            result=get_result(board),
        )
        self.recorder.record_game(game)

    def _list_winners(self) -> list[Player | None]:
        if not self.board.is_over:
            return self._previous_winners
        winner = None if self.board.winner is None else self.players[self.board.winner]
        return [*self._previous_winners, winner]

    def _is_undo_target(self, board: Board) -> bool:
        return self.is_watched or self.players[board.player].is_human
