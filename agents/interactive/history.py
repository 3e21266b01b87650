"""Saved games and puzzle results, in SQLite. It imports no compiled code, for a fast start."""

import contextlib
import datetime
import os
import sqlite3
import threading
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import platformdirs

from agents.formats.results import POINTS
from agents.interactive.rating import LEVEL_RATINGS, compute_rating, suggest_level
from agents.utils.text import format_count

SCHEMA_VERSION = 1
BUSY_TIMEOUT_SECONDS = 2  # How long to wait for another process's lock.
_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS games (
    id INTEGER PRIMARY KEY, played TEXT, board TEXT, connect INTEGER, moves TEXT, opening INTEGER,
    first TEXT, second TEXT, first_spec TEXT, second_spec TEXT, level INTEGER, assisted INTEGER,
    result TEXT
);
CREATE INDEX IF NOT EXISTS games_by_time ON games (played);
CREATE TABLE IF NOT EXISTS mistakes (
    board TEXT, connect INTEGER, moves TEXT, UNIQUE (board, connect, moves)
);
CREATE TABLE IF NOT EXISTS attempts (
    board TEXT, connect INTEGER, moves TEXT, rating INTEGER, solved INTEGER
);
PRAGMA user_version = {SCHEMA_VERSION};
COMMIT;
"""


class SavedGame(NamedTuple):
    id: int | None
    played: str  # The time of the last move: ISO 8601, UTC.
    board: str
    connect: int
    moves: str
    opening: int  # The number of moves in the start position.
    first: str
    second: str
    first_spec: str | None  # None for a human.
    second_spec: str | None
    level: int | None  # The champion's, if a human played against it.
    assisted: bool  # By a hint, an undo or the analysis board.
    result: str | None

    @property
    def is_rated(self) -> bool:
        return bool(self.result and self.level and not (self.assisted or self.opening))

    @property
    def points(self) -> float | None:
        """The human's points, if this is a finished game between a human and an agent."""
        if not self.result or (self.first_spec is None) == (self.second_spec is None):
            return None
        return 1 - POINTS[self.result] if self.first_spec else POINTS[self.result]

    def __str__(self) -> str:
        outcome = {1: "won", 0.5: "drawn", 0: "lost", None: self.result or "open"}[self.points]
        matchup = f"{self.first} against {self.second}"
        if self.board != "7x6":
            matchup += f" on {self.board}"
        details = [matchup, format_count(len(self.moves), "move")]
        if self.is_rated:
            details.append("rated")
        details.append(str(datetime.datetime.fromisoformat(self.played).astimezone().date()))
        return f"{self.id:>5}  {outcome:<7}  {', '.join(details)}"


class PuzzleKey(NamedTuple):
    board: str
    connect: int
    moves: str


class RatingSummary(NamedTuple):
    rating: int
    game_count: int
    suggested_level: int

    def __str__(self) -> str:
        if not self.game_count:
            return f"No rated game yet. Try level {self.suggested_level}."
        games = format_count(self.game_count, "rated game")
        return f"Rating {self.rating} from {games}. Try level {self.suggested_level}."


def summarise_rating(games: Sequence[SavedGame]) -> RatingSummary:
    """`games` must be sorted newest first."""
    rated_games = [game for game in reversed(games) if game.is_rated]
    results = [(LEVEL_RATINGS[game.level or 1], game.points or 0) for game in rated_games]
    rating = compute_rating(results)
    return RatingSummary(rating, len(results), suggest_level(rating))


class History:
    """Storage errors are not raised: `failure` holds the message until an operation succeeds.

    Each operation uses a separate connection and transaction. Puzzle results that could not be
    written are retried with the next write.
    """

    def __init__(self) -> None:
        directory = os.environ.get("DROPFOUR_HOME") or platformdirs.user_data_dir(
            "dropfour", appauthor=False
        )
        self.path = Path(directory).expanduser() / "history.sqlite"
        self._read_failure = ""
        self._write_failure = ""
        self._reported_failure = ""
        self._lock = threading.RLock()
        self._unsaved_mistakes: list[PuzzleKey] = []
        self._unsaved_attempts: list[tuple[str, int, str, int, int]] = []
        self._run_query("SELECT 1")

    @property
    def error_message(self) -> str:
        return self._write_failure or self._read_failure

    def poll_notice(self) -> str:
        """Return a message if `failure` changed since the last call, else an empty string."""
        if self.error_message == self._reported_failure:
            return ""
        self._reported_failure = self.error_message
        return f"Not saved. {self.error_message}" if self.error_message else "Saving works again."

    def list_games(self) -> list[SavedGame]:
        """Return all games, newest first."""
        rows = self._run_query("SELECT * FROM games ORDER BY played DESC, id DESC")
        return list(map(SavedGame._make, rows))

    def save_game(self, game: SavedGame, previous: SavedGame | None) -> SavedGame | None:
        """Update the row `previous`, or insert `game`. Return the stored row; None on failure.

        A row that is finished, or that another process has updated, is never overwritten.
        """
        return self._run_transaction(lambda database: _store_game(database, game, previous))

    def add_mistake(self, key: PuzzleKey) -> None:
        self._unsaved_mistakes.append(key)
        self.flush_puzzle_results()

    def list_unsolved_mistakes(self, board: str, connect: int) -> list[str]:
        """Return the positions of mistakes not yet solved as puzzles, newest first."""
        statement = """
            SELECT moves FROM mistakes
            WHERE (board, connect) = (?, ?) AND (board, connect, moves) NOT IN (
                SELECT board, connect, moves FROM attempts WHERE solved
            )
            ORDER BY rowid DESC
        """
        rows = self._run_query(statement, board, connect)
        return [moves for (moves,) in rows]

    def add_attempt(self, key: PuzzleKey, rating: int, is_solved: bool) -> None:
        self._unsaved_attempts.append((*key, rating, is_solved))
        self.flush_puzzle_results()

    def list_attempts(self) -> list[tuple[int, int]]:
        """Return (puzzle rating, 1 if solved else 0) pairs, oldest first."""
        with self._lock:
            stored = self._run_query("SELECT rating, solved FROM attempts ORDER BY rowid")
            return stored + [(rating, solved) for *_, rating, solved in self._unsaved_attempts]

    def flush_puzzle_results(self) -> None:
        """Write the mistakes and attempts that are not stored yet."""
        if self._unsaved_mistakes or self._unsaved_attempts:
            self._run_transaction(lambda database: None)

    def _run_query(self, statement: str, *values: object) -> list[Any]:
        try:
            with _open_database(self.path) as database:
                rows = database.execute(statement, values).fetchall()
        except (OSError, sqlite3.Error) as error:
            self._read_failure = self._describe_error(error)
            return []
        self._read_failure = ""
        return rows

    def _run_transaction[Result](
        self, operation: Callable[[sqlite3.Connection], Result]
    ) -> Result | None:
        with self._lock:
            mistakes = self._unsaved_mistakes.copy()
            attempts = self._unsaved_attempts.copy()
            try:
                with _open_database(self.path) as database:
                    database.execute("BEGIN IMMEDIATE")
                    database.executemany(
                        "INSERT OR IGNORE INTO mistakes VALUES (?, ?, ?)", mistakes
                    )
                    database.executemany("INSERT INTO attempts VALUES (?, ?, ?, ?, ?)", attempts)
                    result = operation(database)
                    database.execute("COMMIT")
            except (OSError, sqlite3.Error) as error:
                self._write_failure = self._describe_error(error)
                return None
            del self._unsaved_mistakes[: len(mistakes)]
            del self._unsaved_attempts[: len(attempts)]
            self._read_failure = ""
            self._write_failure = ""
            return result

    def _describe_error(self, error: Exception) -> str:
        return f"{self.path}: {getattr(error, 'strerror', error)}"


def _store_game(
    database: sqlite3.Connection, game: SavedGame, previous: SavedGame | None
) -> SavedGame:
    placeholders = ", ".join("?" * len(game))
    if previous and not previous.result:
        game = game._replace(id=previous.id)
        update = f"UPDATE games SET ({', '.join(game._fields)}) = ({placeholders})"
        values = *game, previous.id, previous.played
        if database.execute(f"{update} WHERE id = ? AND played = ?", values).rowcount:
            return game
    cursor = database.execute(f"INSERT INTO games VALUES ({placeholders})", game._replace(id=None))
    return game._replace(id=cursor.lastrowid)


@contextlib.contextmanager
def _open_database(path: Path) -> Iterator[sqlite3.Connection]:
    """Closing rolls back a transaction that was not committed."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with contextlib.closing(
        sqlite3.connect(path, timeout=BUSY_TIMEOUT_SECONDS, autocommit=True)
    ) as database:
        (version,) = database.execute("PRAGMA user_version").fetchone()
        if version > SCHEMA_VERSION:
            raise sqlite3.DatabaseError(f"history format {version} needs a newer dropfour")
        if version < SCHEMA_VERSION:
            database.executescript(_SCHEMA)
        yield database
