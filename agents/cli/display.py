"""Consoles, tables and progress bars. Markup is disabled, so user input prints literally."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

from rich import box
from rich.console import Console
from rich.progress import (
    BarColumn,
    Progress,
    SpinnerColumn,
    TextColumn,
    TimeElapsedColumn,
    TimeRemainingColumn,
)
from rich.table import Table
from rich.text import Text

from agents.cli.base import ASCII_FALLBACK
from agents.utils.text import escape_control_characters

PIPE_WIDTH = 10_000  # Prevents truncation and wrapping on a pipe.


class _Console(Console):
    def render_str(self, text: str, **options: Any) -> Text:
        # The fallback changes the text's width, so it has to precede the layout of a table.
        encoded = escape_control_characters(text).encode(self.encoding, ASCII_FALLBACK)
        return super().render_str(encoded.decode(self.encoding), **options)


def create_console(stderr: bool = False) -> Console:
    console = _Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = PIPE_WIDTH
    return console


def create_table(*headers: str, text_column_count: int = 1) -> Table:
    """The first `text_column_count` columns are left-aligned, and the rest right-aligned."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for index, header in enumerate(headers):
        table.add_column(
            header, justify="left" if index < text_column_count else "right", overflow="fold"
        )
    return table


def format_percent(fraction: float | None, digits: int = 1) -> str:
    return "-" if fraction is None else f"{fraction:.{digits}%}"


@contextlib.contextmanager
def show_progress_bar() -> Iterator[Callable[[int], None]]:
    """Yield a callback to call with the total after each item. Draws on stderr, if a TTY."""
    console = create_console(stderr=True)
    columns = BarColumn(), TextColumn("{task.percentage:.0f}%"), TimeRemainingColumn()
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("", total=None, visible=False)
        yield lambda total: bar.update(task, total=total, advance=1, visible=True)


@contextlib.contextmanager
def show_status_line() -> Iterator[Callable[[str], None]]:
    """Yield a callback that sets a spinner's text. The spinner starts at the first call."""

    @functools.cache
    def start_progress() -> Callable[..., None]:
        console = create_console(stderr=True)
        text = TextColumn("{task.description}", markup=False)
        spinner = SpinnerColumn("line" if console.options.ascii_only else "dots")
        columns = spinner, text, TimeElapsedColumn()
        bar = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
        return functools.partial(stack.enter_context(bar).update, bar.add_task("", total=None))

    with contextlib.ExitStack() as stack:
        yield lambda text: start_progress()(description=text)
