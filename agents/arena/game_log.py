"""`games.jsonl`: one entry for each game, in the order of play."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from agents.arena.match import GameRecord
from agents.formats.reader import GAME_LOG
from agents.utils.json_lines import read_log
from envs.game import STANDARD, Game

_REQUIRED_STRING_KEYS = ("first", "second", "moves", "result", "reason")


class LogEntryError(ValueError):
    """A line is JSON, but not an entry as dropfour writes it."""


def serialise_game(
    game: Game, game_index: int, first_name: str, second_name: str, record: GameRecord
) -> dict[str, Any]:
    entry = {
        "game": game_index + 1,
        "first": first_name,
        "second": second_name,
        "moves": record.moves,
        "result": record.result,
        "reason": record.reason,
        "opening": record.opening,
        "microseconds": (round(record.seconds[0] * 1e6), round(record.seconds[1] * 1e6)),
    }
    if record.details:
        entry["details"] = record.details
    if game is not STANDARD:
        entry |= {"board": game.size, "connect": game.connect}
    return entry


def read_games(path: Path, missing_ok: bool = False) -> Iterator[dict[str, Any]]:
    """Yield the entries of a log. `path` is the log or its tournament directory."""
    if path.is_dir():
        if not (path / GAME_LOG).exists():
            if missing_ok:
                return
            raise ValueError(f"{path} is not a tournament directory: it has no {GAME_LOG}")
        path /= GAME_LOG
    for number, (entry, _) in enumerate(read_log(path), 1):
        # Nested `map` calls are faster than a generator, and this runs once for each game.
        if not (
            isinstance(entry, dict) and {*map(type, map(entry.get, _REQUIRED_STRING_KEYS))} == {str}
        ):
            keys = ", ".join(_REQUIRED_STRING_KEYS)
            raise LogEntryError(f"{path}: record {number} must have a string for each of {keys}")
        opening = entry.setdefault("opening", 0)
        if type(opening) is not int:
            raise LogEntryError(
                f"{path}: record {number}: opening must be an integer; got {opening!r:.40}"
            )
        entry["game"] = number
        yield entry


def count_openings(directory: Path) -> Counter[str]:
    """The number of stored games of each opening, in the order of first use."""
    entries = read_games(directory, missing_ok=True)
    return Counter(entry["moves"][: entry["opening"]] for entry in entries)
