"""Saving a session's games move by move. A save that fails is retried with the next one."""

from dataclasses import dataclass

from agents.interactive.history import History, SavedGame


@dataclass(eq=False)
class _Entry:
    """One game: its row in the history, if it has one, and its latest state."""

    stored: SavedGame | None = None
    latest: SavedGame | None = None


class GameRecorder:
    def __init__(self, history: History | None) -> None:
        self._history = history
        self._current_entry = _Entry()
        self._unsaved_entries: list[_Entry] = []

    @property
    def latest_game(self) -> SavedGame | None:
        """The current game as it was last recorded, whether or not that reached the history."""
        return self._current_entry.latest

    @property
    def stored_game(self) -> SavedGame | None:
        """The current game's row, if it is up to date."""
        return None if self._current_entry in self._unsaved_entries else self._current_entry.stored

    def start_game(self, stored: SavedGame | None = None) -> None:
        """Begin a new game, or continue one from the history."""
        self._current_entry = _Entry(stored, stored)

    def record_game(self, game: SavedGame) -> None:
        if self.latest_game and self.latest_game.result:  # An undo after the end starts a new row.
            self.start_game()
        self._current_entry.latest = game
        if self._current_entry not in self._unsaved_entries:
            self._unsaved_entries.append(self._current_entry)
        self.flush_games()

    def flush_games(self) -> None:
        while self._history and self._unsaved_entries:
            entry = self._unsaved_entries[0]
            assert entry.latest
            stored = self._history.save_game(entry.latest, entry.stored)
            if stored is None:
                return
            entry.stored = stored
            self._unsaved_entries.pop(0)
