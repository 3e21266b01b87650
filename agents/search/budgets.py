"""A search's time limit: the agent's own `ms`, or its caller's, whichever is shorter."""

import contextlib
import math
import time
from collections.abc import Iterator
from contextvars import ContextVar

_caller_deadline = ContextVar("caller_deadline", default=math.inf)


def validate_ms(ms: float | None) -> float | None:
    try:
        is_valid = ms is None or 0 < ms < math.inf
    except (TypeError, ValueError):
        raise TypeError(f"ms must be a number; got {ms!r}") from None
    if not is_valid:
        raise ValueError(f"ms must be a finite number above 0; got {ms}")
    return ms


def compute_deadline(ms: float | None) -> float:
    """Return a `time.perf_counter` value, or infinity if there is no time limit."""
    own_deadline = time.perf_counter() + ms / 1000 if ms else math.inf
    return min(own_deadline, _caller_deadline.get())


@contextlib.contextmanager
def limit_search_time(seconds: float) -> Iterator[None]:
    """Make the searches in the block stop within `seconds` of its start."""
    token = _caller_deadline.set(time.perf_counter() + seconds)
    try:
        yield
    finally:
        _caller_deadline.reset(token)
