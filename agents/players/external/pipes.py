"""A child process and its standard streams, for the line protocol."""

import contextlib
import json
import os
import queue
import select
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from agents.players.external.kaggle_host import EVENT_PREFIX
from agents.players.external.transcript import Transcript

MAX_LINE_BYTES = 1000
MAX_REPLY_BYTES = 4096
MAX_IGNORED_LINES = 5
SYNC_TIMEOUT_SECONDS = 0.5
QUIT_TIMEOUT_SECONDS = 2
_MIN_POLL_SECONDS = 1e-5
_MAX_POLL_SECONDS = 0.005
# Sentinel lines that this process writes into the child's output pipes.
_FENCE = "\0asked"
_EXITED = "\0exited"


def get_detach_options() -> dict[str, Any]:
    """The arguments of Popen that shield a child process from the terminal's Ctrl-C."""
    if sys.platform == "win32":
        return {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
    return {"start_new_session": True}


class ProcessPipes:
    """Threads serve the pipes, so a child that neither reads nor writes cannot block the caller.

    The protocol has no request identifiers. So a request's newline is withheld until the child has
    read the rest, by when it has written all its earlier output. A fence is written to its stdout
    at that point, and only the first `bestmove` after a fence is a reply.

    A child that `is_trusted` replies exactly once to each request, and needs no fence.
    """

    def __init__(self, transcript: Transcript, is_trusted: bool) -> None:
        # Each request is a line and whether it expects a reply. None closes stdin.
        self.requests: queue.SimpleQueue[tuple[str, bool] | None] = queue.SimpleQueue()
        self.replies: queue.SimpleQueue[str | None] = queue.SimpleQueue()  # None after an exit.
        self.process: subprocess.Popen[bytes] | None = None
        self.ignored_lines = deque[str](maxlen=MAX_IGNORED_LINES)
        self.is_direct = is_trusted and sys.platform != "win32"
        self.has_timed_out = False
        self._transcript = transcript
        self._is_trusted = is_trusted
        self._has_exited = False
        self._close_lock = threading.Lock()
        self._stderr_synced = threading.Semaphore(0)

    def start_process(
        self, arguments: list[str], environment: dict[str, str], directory: str | None
    ) -> None:
        self._child_stdin, self._stdin = os.pipe()
        self._stdout, self._child_stdout = os.pipe()
        self._stderr, self._child_stderr = os.pipe()
        self._child_descriptors = self._child_stdin, self._child_stdout, self._child_stderr
        try:
            self.process = subprocess.Popen(
                arguments,
                stdin=self._child_stdin,
                stdout=self._child_stdout,
                stderr=self._child_stderr,
                env=environment,
                cwd=directory,
                **get_detach_options(),
            )
        except OSError:
            for descriptor in *self._child_descriptors, self._stdin, self._stdout, self._stderr:
                os.close(descriptor)
            raise
        targets: list[Callable[[], None]] = [
            self._write_stdin,
            self._read_stderr,
            partial(self._wait_for_exit, self.process),
        ]
        if not self.is_direct:
            targets.append(self._read_stdout)
        for target in targets:
            threading.Thread(target=target, daemon=True).start()

    def send_directly(self, line: str) -> None:
        """Bypass the threads, whose context switches take longer than a trusted child's reply."""
        with self._close_lock:
            if not self._has_exited:
                os.write(self._stdin, f"{line}\n".encode())

    def receive_directly(self, timeout: float) -> str | None:
        had_exited = self._has_exited  # A grandchild may still hold the pipe open.
        if not _is_readable(self._stdout, timeout):
            if had_exited:
                return None
            raise queue.Empty
        reply = os.read(self._stdout, MAX_REPLY_BYTES)  # It is written atomically.
        return _decode_line(reply) or None

    def request_quit(self) -> None:
        """Send `quit`, close stdin, and wait briefly, as the child may have state to save."""
        if self._is_trusted or self.has_timed_out or not self.process:
            return
        self.requests.put(("quit", False))
        self.requests.put(None)
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(QUIT_TIMEOUT_SECONDS)

    def close(self) -> None:
        self.requests.put(None)
        if self.is_direct and self.process:
            os.close(self._stdout)

    def sync_transcript(self) -> None:
        with self._close_lock:
            if not self._has_exited:
                os.write(self._child_stderr, f"{_FENCE}\n".encode())
        self._stderr_synced.acquire(timeout=SYNC_TIMEOUT_SECONDS)

    def _write_stdin(self) -> None:
        with contextlib.suppress(OSError), os.fdopen(self._stdin, "wb") as pipe:
            while request := self.requests.get():
                line, expects_reply = request
                pipe.write(line.encode())
                if not self._is_trusted:
                    pipe.flush()
                    self._wait_until_read(write_fence=expects_reply)
                pipe.write(b"\n")
                pipe.flush()
                if not expects_reply:
                    self._wait_until_read(write_fence=False)
                    self.replies.put("")

    def _wait_until_read(self, write_fence: bool) -> None:
        poll_seconds = _MIN_POLL_SECONDS
        while True:
            with self._close_lock:
                if self._has_exited:
                    raise BrokenPipeError
                if not _is_readable(self._child_stdin):
                    if write_fence:
                        os.write(self._child_stdout, f"\n{_FENCE}\n".encode())
                    return
            time.sleep(poll_seconds)
            poll_seconds = min(2 * poll_seconds, _MAX_POLL_SECONDS)

    def _read_stdout(self) -> None:
        is_request_pending = False
        has_failed = False
        for line in _read_lines(self._stdout):
            is_error = line.startswith("error ")
            is_move = is_request_pending and line.startswith("bestmove")
            if line == _EXITED:
                self.replies.put(None)
            elif line == _FENCE:
                is_request_pending = True
                self.ignored_lines.clear()
            elif self._is_trusted or is_error or is_move:
                if not has_failed:
                    self.replies.put(line)
                is_request_pending = False
                has_failed = has_failed or is_error
            elif line:
                self.ignored_lines.append(line)
                self._transcript.add_line(line)
        self.replies.put(None)

    def _read_stderr(self) -> None:
        for line in _read_lines(self._stderr):
            output, event_prefix, event = line.removesuffix(_FENCE).partition(EVENT_PREFIX)
            if event_prefix:
                # An event longer than MAX_LINE_BYTES arrives truncated.
                with contextlib.suppress(ValueError):
                    self._transcript.add_event(*json.loads(event))
            if output or not line:
                self._transcript.add_line(output)
            if line.endswith(_FENCE):
                self._stderr_synced.release()
        self._stderr_synced.release(2)

    def _wait_for_exit(self, process: subprocess.Popen[bytes]) -> None:
        """Close the child's descriptors once it exits, so that the other threads terminate."""
        process.wait()
        with self._close_lock:
            self._has_exited = True
            # A grandchild may hold the pipes open, so their readers get no end of file.
            with contextlib.suppress(OSError):
                os.write(self._child_stderr, f"{_FENCE}\n".encode())
                if not self.is_direct:
                    os.write(self._child_stdout, f"\n{_EXITED}\n".encode())
            for descriptor in self._child_descriptors:
                os.close(descriptor)
        if self.is_direct:
            self.replies.put(None)


def _read_lines(descriptor: int) -> Iterator[str]:
    with os.fdopen(descriptor, "rb") as file:
        while line := file.readline(MAX_LINE_BYTES):
            yield _decode_line(line)


def _decode_line(line: bytes) -> str:
    return line.decode(errors="replace").rstrip()


def _is_readable(descriptor: int, timeout: float = 0) -> bool:
    """Windows cannot poll a pipe, so there an extra reply is dropped only if it is not late."""
    if sys.platform == "win32":
        return False
    poller = select.poll()
    poller.register(descriptor, select.POLLIN)
    return bool(poller.poll(1000 * timeout))
