"""The match's side of the line protocol: an external agent and its time control."""

import json
import os
import shlex
import shutil
import sys
import tempfile
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from agents.agent import (
    DEFAULT_RNG,
    AgentReport,
    ForfeitError,
    IllegalColumnError,
    Rng,
    require_moves,
)
from agents.players.external import kaggle_host, submissions
from agents.players.external.program import Program
from agents.players.external.transcript import Listener, Transcript
from agents.utils.errors import UsageError
from envs import Board, IllegalMoveError
from envs.board import START
from envs.game import STANDARD

START_TIMEOUT_SECONDS = 60  # To start the program and load its file. The clock does not run.
START_TIMEOUT_REASON = "did not start in time"


class TimeControl(NamedTuple):
    """Kaggle's time control, in seconds: `move_time` per move, and a `bank` per game for excess."""

    move_time: float = 2.0
    bank: float = 60.0


def split_command(command: str, is_windows: bool) -> list[str]:
    """On Windows a backslash is part of a path, and only double quotes group words."""
    if not is_windows:
        return shlex.split(command)
    lexer = shlex.shlex(command, posix=True)
    lexer.whitespace_split = True
    lexer.commenters = ""
    lexer.escape = ""
    lexer.quotes = '"'
    return list(lexer)


def parse_command(command: str) -> list[str]:
    """Split `command` by shell syntax, and verify that its program exists. No shell runs it."""
    try:
        arguments = split_command(command, is_windows=os.name == "nt")
    except ValueError as error:
        raise UsageError(f"cmd:{command}: {error}") from None
    if not (arguments and shutil.which(arguments[0])):
        raise ValueError(f"cmd:{command}: there is no such program")
    return arguments


class LaunchSpec(NamedTuple):
    """How to start a program, or Kaggle's host with a `source` and an optional `archive`."""

    arguments: list[str]
    source: str | None = None
    archive: bytes = b""
    kaggle_notes: tuple[str, ...] = ()  # Reported unless `source` is a (board, rng) agent.

    @classmethod
    def from_python_source(
        cls, path: str, source: str, archive: bytes, python: str, kaggle_notes: Sequence[str] = ()
    ) -> LaunchSpec:
        # Absolute, as an archive runs in its own directory.
        interpreter = Path(shutil.which(python) or python).absolute() if python else sys.executable
        return cls(
            [str(interpreter), kaggle_host.__file__, path], source, archive, tuple(kaggle_notes)
        )


class ExternalAgent:
    """Starts its program for the first game, and restarts it after a forfeit. It is thread-safe."""

    def __init__(
        self, launch_spec: LaunchSpec, clock: TimeControl, listener: Listener | None = None
    ) -> None:
        self._launch_spec = launch_spec
        self._clock = clock
        self._listener = listener
        self._uses_kaggle_host = launch_spec.source is not None
        self._is_board_style = False  # The host reports it when the file has loaded.
        self._transcript = Transcript(listener)
        self._transcript.notes.update(launch_spec.kaggle_notes)
        self._program: Program | None = None
        self._rng: Rng | None = None
        self._game = STANDARD
        self._moves = ""
        self._bank_seconds = clock.bank
        self._lock = threading.RLock()

    def __reduce__(self) -> tuple[Any, ...]:
        return ExternalAgent, (self._launch_spec, self._clock, self._listener)

    def __call__(self, board: Board, rng: Rng = DEFAULT_RNG, /) -> int:
        require_moves(board)
        with self._lock:
            self.start_game(board, rng, board.player)
            reply = self._send_timed_request("move", board.moves)
            move_text, _, suffix = reply.strip().partition(" ")
            if suffix and self._uses_kaggle_host:  # The host appends the type of a non-int answer.
                self._transcript.notes.add(f"it returns {suffix} and not int, which Kaggle rejects")
            elif suffix:
                move_text += f" {suffix}"
            try:
                self._moves = board.play_typed(move_text).moves
            except IllegalMoveError as error:
                raise self._forfeit_game(f"illegal move: {error}") from None
            return int(move_text) - 1

    def start_game(self, board: Board, rng: Rng, seat: int) -> None:
        """Send `newgame`, unless `board` continues the current game. Only `rehearse` is timed."""
        with self._lock:
            game = board.game
            is_same_match = rng is self._rng and game is self._game
            if is_same_match and board.moves.startswith(self._moves):
                return
            if not self._program:
                self._start_program()
            self._rng = rng
            self._game = game
            self._moves = ""
            self._bank_seconds = self._clock.bank
            request = f"newgame {int(rng.random() * 2**31)}"
            if game is not STANDARD:
                request += f" {game.columns} {game.rows} {game.connect}"
            reply, _ = self._send_request(
                request,
                START_TIMEOUT_SECONDS,
                START_TIMEOUT_REASON,
                expects_reply=self._uses_kaggle_host,
            )
            self._is_board_style = reply == kaggle_host.BOARD_STYLE
            if self._uses_kaggle_host and not self._is_board_style and len(board.moves) > seat:
                self._send_timed_request("rehearse", board.moves[:seat])

    def get_report(self) -> AgentReport:
        """The output since the last report, and all notes and files so far."""
        with self._lock:
            if self._program:
                self._program.sync_transcript()
            files = tuple(self._transcript.files.items())
            # All notes concern Kaggle, where a (board, rng) agent does not run.
            notes = () if self._is_board_style else tuple(self._transcript.notes)
            return AgentReport(self._transcript.pop_text(), notes, files)

    def close(self) -> None:
        program = self._program
        self._program = None
        self._rng = None
        if program:
            program.close()

    def _start_program(self) -> None:
        arguments, source, archive, _ = self._launch_spec
        directory = ""
        try:
            if archive:
                directory = os.path.realpath(tempfile.mkdtemp(prefix="dropfour-"))
                submissions.extract_archive(archive, Path(directory))
                arguments = [*arguments[:-1], str(Path(directory, submissions.MAIN_FILE))]
            self._program = Program(arguments, self._transcript, self._uses_kaggle_host, directory)
        except OSError as error:
            raise ForfeitError(f"could not start: {error.strerror}") from None
        if self._uses_kaggle_host:
            self._send_request(
                json.dumps(source), START_TIMEOUT_SECONDS, START_TIMEOUT_REASON, expects_reply=False
            )

    def _send_timed_request(self, command: str, moves: str) -> str:
        move_time = self._clock.move_time
        request = (
            f"{command} {moves or START} {move_time * 1000:.0f} {self._bank_seconds * 1000:.0f}"
        )
        reply, elapsed = self._send_request(
            request, move_time + self._bank_seconds, "ran out of time"
        )
        overtime = max(0, elapsed - move_time)
        self._bank_seconds = max(0, self._bank_seconds - overtime)
        return reply

    def _send_request(
        self, request: str, timeout: float, timeout_reason: str, expects_reply: bool = True
    ) -> tuple[str, float]:
        """Return the reply without its first word, and the elapsed seconds."""
        program = self._program
        assert program
        try:
            reply, elapsed = program.send_request(request, timeout, expects_reply)
        except TimeoutError:
            raise self._forfeit_game(timeout_reason, program.ignored_lines) from None
        if reply is None:
            raise self._forfeit_game(f"exited with status {program.exit_status}")
        keyword, _, text = reply.partition(" ")
        if keyword == "error":
            raise self._forfeit_game(text)
        return text, elapsed

    def _forfeit_game(self, reason: str, ignored_lines: Sequence[str] = ()) -> ForfeitError:
        """Close the program, and return the error for the caller to raise."""
        if self._program:
            self._program.sync_transcript()
        self.close()
        if ignored_lines:
            details = "\n".join(["These lines were no `bestmove`:", *ignored_lines])
            return ForfeitError(reason, details)
        error_type = IllegalColumnError if reason.startswith("illegal move") else ForfeitError
        return error_type(reason, self._transcript.get_last_lines())
