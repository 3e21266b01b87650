"""Elapsed time, without the time for which the process was suspended, as by Ctrl-Z.

A process cannot observe SIGSTOP. So the stopwatch is read at short intervals, and a long interval
counts only as far as the process used the CPU in it.
"""

import contextlib
import threading
import time
from collections.abc import Iterator

POLL_SECONDS = 0.05
MAX_IDLE_SECONDS = 0.25  # A longer interval between two readings may be a suspension.


class Stopwatch:
    """Call `read` every POLL_SECONDS, or let `poll_in_background` do so."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._elapsed = 0.0
        self._wall_time = time.perf_counter()
        self._cpu_time = time.process_time()

    def read(self) -> float:
        """The elapsed seconds since construction."""
        with self._lock:
            wall_time = time.perf_counter()
            cpu_time = time.process_time()
            interval = wall_time - self._wall_time
            if interval > MAX_IDLE_SECONDS:
                interval = min(interval, cpu_time - self._cpu_time + POLL_SECONDS)
            self._elapsed += interval
            self._wall_time = wall_time
            self._cpu_time = cpu_time
            return self._elapsed

    @contextlib.contextmanager
    def poll_in_background(self) -> Iterator[Stopwatch]:
        stop = threading.Event()

        def poll() -> None:
            while not stop.wait(POLL_SECONDS):
                self.read()

        threading.Thread(target=poll, daemon=True).start()
        try:
            yield self
        finally:
            stop.set()
