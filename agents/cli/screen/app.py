"""The Textual application: background workers, notices and exit handling."""

import asyncio
import signal
import sys
from typing import ClassVar

from textual.app import App
from textual.binding import Binding, BindingType
from textual.screen import Screen

from agents.cli.screen.background_worker import BackgroundWorker
from agents.cli.signals import get_stop_signals
from dropfour_jit import notify_on_compile

COMPILING_NOTICE = "Compiling, once. It takes up to half a minute."
NOTICE_SECONDS = 12


class DropfourApp(App[BaseException | None]):
    """Its return value is the exception that terminated it, if any."""

    ENABLE_COMMAND_PALETTE = False
    AUTO_FOCUS = None
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("q,ctrl+d", "quit"),
        Binding("ctrl+c", "interrupt", priority=True),
    ]

    def __init__(self, first_screen: Screen[None]) -> None:
        super().__init__()
        self.notice = ""
        self._first_screen = first_screen
        # Separate threads, so that agent moves and hints never block each other.
        self.agent_worker = BackgroundWorker(self)
        self.coach_worker = BackgroundWorker(self)

    def on_mount(self) -> None:
        self.push_screen(self._first_screen)
        if sys.platform != "win32" and not self.is_headless:
            # A plain signal handler would not wake the event loop.
            for signal_number in get_stop_signals():
                asyncio.get_running_loop().add_signal_handler(signal_number, self.action_interrupt)

    def action_interrupt(self) -> None:
        self.exit(KeyboardInterrupt())

    def show_notice(self, notice: str) -> None:
        """Replace the key bar with `notice` for NOTICE_SECONDS, so that the board stays visible."""
        self.notice = notice
        for screen in self.screen_stack:
            for key_bar in screen.query("#keys"):
                key_bar.refresh()
        if notice:
            self.set_timer(NOTICE_SECONDS, lambda: self.show_notice(""))


def run_screen(first_screen: Screen[None]) -> None:
    app = DropfourApp(first_screen)
    handlers = {
        signal_number: signal.getsignal(signal_number) for signal_number in get_stop_signals()
    }
    with notify_on_compile(lambda: app.call_later(app.show_notice, COMPILING_NOTICE)):
        exception = app.run()
    for signal_number, handler in handlers.items():
        signal.signal(signal_number, handler)
    if exception:
        raise exception
