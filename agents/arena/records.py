"""A tournament's directory: see docs/tournaments.md for its files.

`games.jsonl` is authoritative. The standings, the PGN file and the figure are derived from it.
"""

import contextlib
import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import orjson

from agents.arena.game_log import serialise_game
from agents.arena.identity import IDENTITY_FILE, Identity, create_identity, require_compatible
from agents.arena.match import GameRecord
from agents.arena.schedule import Schedule, ScheduledGame
from agents.formats.pgn import compute_short_digest, format_game, format_pgn_names
from agents.formats.position import GameDetails
from agents.formats.reader import GAME_LOG
from agents.formats.results import POINTS
from agents.utils.dependencies import get_relative_name
from agents.utils.filesystem import LockedDirectory, lock_directory
from agents.utils.json_lines import read_log, truncate_log
from agents.utils.manifest import MANIFEST_FILE, Manifest
from agents.utils.tables import format_csv
from agents.utils.text import escape_control_characters

PGN_FILE = "games.pgn"
LOG_DIRECTORY = "logs"
STANDINGS_JSON = "standings.json"
STANDINGS_CSV = "standings.csv"
FIGURE_FILE = "ratings.png"
MAX_LOG_BYTES = 2**20
_TRUNCATION_NOTICE = b"\n[This log is full.]\n"
_ATOMIC_FILES = (IDENTITY_FILE, MANIFEST_FILE, PGN_FILE, FIGURE_FILE, STANDINGS_CSV, STANDINGS_JSON)
_KEYS_NOT_IN_CSV = ("score_against", "forfeit_details", "notes")

PlayedGame = tuple[ScheduledGame, GameRecord]


class TournamentRecords:
    def __init__(self, directory: LockedDirectory, schedule: Schedule, identity: Identity) -> None:
        self._directory = directory
        self._schedule = schedule
        self._identity = identity
        self.manifest = Manifest(directory)
        self._pgn_names = dict(zip(schedule.names, format_pgn_names(schedule.names), strict=True))
        self._game_count = 0
        self._recovered_counts: Counter[tuple[str, str]] = Counter()  # By first and second agent.
        self._reported_files: set[tuple[int, str]] = set()
        self._write_identity()

    def recover_games(self) -> Iterator[PlayedGame]:
        """Yield the stored games, truncate a partial log entry, and rebuild the PGN file.

        Games past the schedule's last opening stay in both files, but are not yielded.
        """
        directory = self._directory
        log_size = 0
        is_seen = bytearray(len(self._schedule))
        directory.append(GAME_LOG, b"")
        with directory.open_atomic(PGN_FILE) as pgn:
            for entry, log_size in read_log(directory.path / GAME_LOG):  # noqa: B007
                scheduled, record = self._parse_game(entry, is_seen)
                pgn.write(
                    self._format_pgn(self._game_count, entry["first"], entry["second"], record)
                )
                self._game_count += 1
                if scheduled:
                    yield scheduled, record
            pgn.flush()
            old_pgn = directory.path / PGN_FILE
            if old_pgn.exists() and not _is_prefix(old_pgn, Path(pgn.name)):
                self.manifest.back_up_file(PGN_FILE)
        directory.verify()
        truncate_log(directory.path / GAME_LOG, log_size)

    def append_games(self, games: Sequence[PlayedGame]) -> None:
        names = self._schedule.names
        lines = []
        pgn_games = []
        for index, (scheduled, record) in enumerate(games, self._game_count):
            first = names[scheduled.first]
            second = names[scheduled.second]
            entry = serialise_game(self._schedule.game, index, first, second, record)
            lines.append(orjson.dumps(entry, option=orjson.OPT_APPEND_NEWLINE))
            pgn_games.append(self._format_pgn(index, first, second, record))
            for seat, report in (record.reports or {}).items():
                agent_index = scheduled.get_agent_index(seat)
                self._record_files_read(agent_index, report.files)
                if report.output:
                    text = f"--- Game {index + 1}\n{report.output}\n"
                    self._append_agent_log(names[agent_index], text)
        self._directory.append(GAME_LOG, b"".join(lines))
        self._directory.append(PGN_FILE, b"".join(pgn_games))
        self._game_count += len(games)

    def write_standings(self, standings: dict[str, Any]) -> None:
        self.manifest.write(STANDINGS_JSON, f"{json.dumps(standings, indent=2)}\n".encode())
        columns = [key for key in standings["agents"][0] if key not in _KEYS_NOT_IN_CSV]
        self.manifest.write(STANDINGS_CSV, format_csv(standings["agents"], columns).encode())

    def write_figure(self, standings: dict[str, Any]) -> None:
        from agents.arena.figures import draw_ratings  # Matplotlib is slow to import.
        from agents.utils.figures import render_figure

        self.manifest.write(FIGURE_FILE, render_figure(draw_ratings(standings), "png"))

    def _write_identity(self) -> None:
        self._directory.write(IDENTITY_FILE, f"{json.dumps(self._identity, indent=2)}\n".encode())

    def _record_files_read(self, agent_index: int, files: Sequence[tuple[str, str]]) -> None:
        spec = self._schedule.specs[agent_index]
        new_files = [file for file in files if (agent_index, file[0]) not in self._reported_files]
        if spec.archive or not new_files:  # An archive's fingerprint covers its files.
            return
        for path, digest in new_files:
            self._reported_files.add((agent_index, path))
            name = get_relative_name(Path(path), Path(spec.program).parent)
            self._identity["agents"][agent_index]["files"].setdefault(name, digest)
        self._write_identity()

    def _append_agent_log(self, agent_name: str, text: str) -> None:
        stem = re.sub(r"[^\w.-]+", "_", agent_name, flags=re.ASCII)[-40:].lstrip("._")
        name = f"{LOG_DIRECTORY}/{stem}.{compute_short_digest(agent_name)}.log"
        path = self._directory.path / name
        capacity = MAX_LOG_BYTES - (path.stat().st_size if path.exists() else 0)
        if capacity > 0:
            content = escape_control_characters(text).encode()
            if len(content) >= capacity:
                content = content[:capacity] + _TRUNCATION_NOTICE
            self._directory.append(name, content)

    def _parse_game(
        self, entry: Any, is_seen: bytearray
    ) -> tuple[ScheduledGame | None, GameRecord]:
        try:
            moves = entry["moves"]
            result = entry["result"]
            opening = entry["opening"]
            first_microseconds, second_microseconds = entry["microseconds"]
            seconds = (first_microseconds / 1e6, second_microseconds / 1e6)
            details = entry.get("details", "")
            record = GameRecord(moves, result, entry["reason"], opening, seconds, details)
            names = entry["first"], entry["second"]
            earlier_count = self._recovered_counts[names]
            self._recovered_counts[names] += 1
            scheduled = self._schedule.find_game(*names, moves[:opening], earlier_count)
            if entry["game"] == self._game_count + 1 and result in POINTS:
                if scheduled is None:
                    return None, record
                if not is_seen[scheduled.game_index]:
                    is_seen[scheduled.game_index] = True
                    return scheduled, record
        except KeyError, TypeError, ValueError:
            pass
        path = self._directory.path / GAME_LOG
        raise ValueError(f"{path}: record {self._game_count + 1} is not a game of this tournament")

    def _format_pgn(self, index: int, first: str, second: str, record: GameRecord) -> bytes:
        names = self._pgn_names
        details = GameDetails(
            names[first], names[second], record.result, record.reason, record.opening
        )
        return format_game(index, self._schedule.game, record.moves, details).encode()


@contextlib.contextmanager
def open_records(path: Path, schedule: Schedule) -> Iterator[TournamentRecords]:
    """Create or resume this tournament's directory. Raises for any other, without modifying it."""
    identity = create_identity(schedule)
    require_compatible(path, schedule, identity)
    with lock_directory(path, _ATOMIC_FILES) as directory:
        require_compatible(path, schedule, identity)  # Another process may have locked it first.
        yield TournamentRecords(directory, schedule, identity)


def _is_prefix(path: Path, longer_path: Path) -> bool:
    with path.open("rb") as file, longer_path.open("rb") as longer_file:
        while chunk := file.read(2**20):
            if chunk != longer_file.read(len(chunk)):
                return False
    return True
