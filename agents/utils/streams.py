"""Standard input in batches, each of all the lines that have arrived so far."""

import io
import os
import select
import sys
from collections.abc import Iterator
from typing import Any

from agents.utils.textfiles import INPUT_ENCODING, iterate_lines

STANDARD_INPUT = "standard input"
MAX_BATCH_LINES = 2**20  # An endless pipe must not fill the memory.
PAUSE_SECONDS = 0.05  # A longer pause after several lines ends a batch.


class _PauseDetector(io.RawIOBase):
    """Reads a pipe or a terminal, and detects when all available lines have been consumed."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._newline_count = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        chunk = os.read(self._descriptor, len(buffer))
        self._newline_count += chunk.count(b"\n")
        buffer[: len(chunk)] = chunk
        return len(chunk)

    def is_paused(self, line_count: int, timeout: float) -> bool:
        if line_count < self._newline_count:
            return False
        readable, _, _ = select.select([self._descriptor], [], [], timeout)
        return not readable


def read_input_batches() -> Iterator[tuple[list[str], bool]]:
    """Each batch of lines, and whether it is the last.

    A file, or what a program writes at once, is one batch. A program that waits for an answer to
    each line gets a batch for each.
    """
    detector = _create_detector()
    binary_stream = io.BufferedReader(detector) if detector else sys.stdin.buffer
    file = io.TextIOWrapper(binary_stream, INPUT_ENCODING, errors="replace")
    batch: list[str] = []
    try:
        for line_count, line in enumerate(iterate_lines(file, STANDARD_INPUT), 1):
            batch.append(line)
            timeout = PAUSE_SECONDS if len(batch) > 1 else 0
            is_paused = detector.is_paused(line_count, timeout) if detector else sys.stdin.isatty()
            if is_paused or len(batch) == MAX_BATCH_LINES:
                yield batch, False
                batch = []
    finally:
        file.detach()
    yield batch, True


def _create_detector() -> _PauseDetector | None:
    if sys.platform == "win32":  # It cannot poll a pipe.
        return None
    try:
        return _PauseDetector(sys.stdin.fileno())
    except io.UnsupportedOperation:
        return None
