"""The signals that stop a command."""

import os
import signal
from collections.abc import Callable

_SIGHUP: int | None = getattr(signal, "SIGHUP", None)  # Windows has none.


def get_stop_signals() -> list[int]:
    """SIGINT even if it is ignored, as in a background job, but not SIGHUP under `nohup`."""
    signals: list[int] = [signal.SIGINT, signal.SIGTERM]
    if _SIGHUP and signal.getsignal(_SIGHUP) != signal.SIG_IGN:
        signals.append(_SIGHUP)
    return signals


def install_stop_handler(handler: Callable[[], object]) -> None:
    """Call `handler` in the main thread at each stop signal."""
    terminals = [descriptor for descriptor in (1, 2) if os.isatty(descriptor)]

    def handle_signal(signal_number: int, frame: object) -> None:
        if signal_number == _SIGHUP:
            # A closed terminal sends it twice, and fails each write. Neither may prevent saving.
            signal.signal(signal_number, signal.SIG_IGN)
            for descriptor in terminals:
                os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
        handler()

    for signal_number in get_stop_signals():
        signal.signal(signal_number, handle_signal)
