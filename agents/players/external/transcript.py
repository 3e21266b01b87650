"""The output of an external agent, other than its protocol replies."""

import contextlib
import threading
from collections import deque
from collections.abc import Callable
from pathlib import Path

from agents.utils.digests import compute_file_digest

MAX_CHARACTERS = 5000  # For each of the head and the tail of a game's output.
LAST_LINE_COUNT = 20

Listener = Callable[[str], object]


class Transcript:
    """`listener` is called with each line. `files` has a digest of each file the agent read."""

    def __init__(self, listener: Listener | None) -> None:
        self._listener = listener
        self._lock = threading.Lock()
        self.files: dict[str, str] = {}
        self.notes: set[str] = set()
        self._clear()

    def add_event(self, event_type: str, text: str) -> None:
        """From the host of a Python agent: a file that it read, or a note for its author."""
        if event_type == "note":
            self.notes.add(text)
            return
        with contextlib.suppress(OSError):  # Then the agent cannot read it either.
            self.files.setdefault(text, compute_file_digest(Path(text)))

    def add_line(self, line: str) -> None:
        if self._listener:
            self._listener(line)
        with self._lock:
            if self._head_size < MAX_CHARACTERS:
                self._head.append(line)
                self._head_size += len(line) + 1
                return
            self._tail.append(line)
            self._tail_size += len(line) + 1
            while self._tail_size > MAX_CHARACTERS:
                self._tail_size -= len(self._tail.popleft()) + 1
                self._dropped_line_count += 1

    def get_last_lines(self) -> str:
        with self._lock:
            return "\n".join([*self._head, *self._tail][-LAST_LINE_COUNT:])[-MAX_CHARACTERS:]

    def pop_text(self) -> str:
        with self._lock:
            lines = list(self._head)
            if self._dropped_line_count:
                lines.append(f"[{self._dropped_line_count:,} lines are left out]")
            text = "\n".join([*lines, *self._tail])
            self._clear()
            return text

    def _clear(self) -> None:
        self._head: list[str] = []
        self._tail: deque[str] = deque()
        self._head_size = 0
        self._tail_size = 0
        self._dropped_line_count = 0
