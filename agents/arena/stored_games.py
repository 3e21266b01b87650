"""The games of a file in any format, for `replay`. A tournament's log is streamed."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from agents.arena.game_log import LogEntryError, read_games
from agents.formats.json_records import parse_json_record
from agents.formats.position import GameDetails, ParsedPosition
from agents.formats.reader import read_file
from agents.solver.stated_scores import create_read_options
from envs import Board, Game


def read_stored_games(path: Path, game: Game) -> Iterator[dict[str, Any]]:
    """Yield each game as a `games.jsonl` entry. `game` applies if the file specifies none."""
    streamed_count = 0
    if path.is_dir() or path.suffix.lower() == ".jsonl":
        try:
            for entry in read_games(path):
                yield entry
                streamed_count += 1
            return
        except LogEntryError:  # The general reader accepts more forms.
            if path.is_dir():
                raise
    positions = read_file(path, create_read_options(game, accepts_any_game=True))
    for number, position in enumerate(positions[streamed_count:], streamed_count + 1):
        yield _create_entry(number, position)


def get_stored_game(path: Path, game: Game, number: int) -> dict[str, Any]:
    """`number` counts from 1."""
    entry = {"game": 0}
    for entry in read_stored_games(path, game):
        if entry["game"] == number:
            return entry
    raise ValueError(f"{path} has {entry['game']:,} games, so there is no game {number:,}")


def get_last_board(entry: dict[str, Any]) -> Board:
    try:
        return parse_json_record(entry | {"result": None}, Game()).board
    except ValueError as error:
        raise ValueError(f"record {entry['game']}: {error}") from None


def _create_entry(number: int, position: ParsedPosition) -> dict[str, Any]:
    details = position.details or GameDetails()
    board = position.board
    return details._asdict() | {
        "game": number,
        "moves": board.moves,
        "result": position.result or "*",
        "reason": details.reason or ("finished" if board.is_over else "unfinished"),
        "opening": position.opening,
        "board": board.game.size,
        "connect": board.game.connect,
    }
