"""The command base class, common options, text output and shell quoting."""

import codecs
import io
import logging
import math
import os
import shlex
import subprocess
import sys
from collections.abc import Callable
from typing import Any

import click

from agents.utils.errors import UsageError, suggest_names
from agents.utils.text import escape_control_characters

ASCII_FALLBACK = "dropfour.ascii"  # The name of a codec error handler.
COMPILING_NOTICE = (
    "Compiling what this command needs. That happens once, and takes up to half a minute."
)


class Command(click.Command):
    """Shows its epilog as examples, and prints a notice when Numba starts to compile."""

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Examples"):
            for line in (self.epilog or "").splitlines():
                formatter.write(f"  {line}\n")

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except click.NoSuchOption as error:
            options = [name for parameter in self.get_params(ctx) for name in parameter.opts]
            suggestions = " or ".join(map(repr, suggest_names(error.option_name, options)))
            advice = f"Did you mean {suggestions}?" if suggestions else "--help lists the options."
            raise click.UsageError(f"No such option {error.option_name!r}. {advice}") from None

    def invoke(self, ctx: click.Context) -> Any:
        from dropfour_jit import notify_on_compile

        with notify_on_compile(lambda: click.echo(COMPILING_NOTICE, err=True)):
            try:
                return super().invoke(ctx)
            except UsageError as error:
                raise click.UsageError(str(error)) from None


class SecondsRange(click.FloatRange):
    """A duration of at most one day. Unlike FloatRange, it rejects NaN."""

    name = "seconds"

    def __init__(self, allow_zero: bool) -> None:
        super().__init__(0, 86_400, min_open=not allow_zero)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        seconds = super().convert(value, param, ctx)
        if math.isnan(seconds):
            self.fail(f"{value} is not a number", param, ctx)
        return seconds


SEED_RANGE = click.IntRange(0, 2**63 - 1)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
force_option = click.option("--force", is_flag=True, help="Replace a file of any kind.")
workers_option = click.option(
    "--workers", type=click.IntRange(min=1), help="Cores to use, at most; all by default."
)
scheduler_option = click.option(
    "--scheduler", metavar="ADDRESS", help="Do the work on this Dask cluster."
)


def add_game_options(command: Callable[..., None]) -> Callable[..., None]:
    default_note = "  [default: {}, or that of the networks named]"
    board_option = click.option(
        "--board", metavar="COLUMNSxROWS", help="Its size." + default_note.format("7x6")
    )
    connect_option = click.option(
        "--connect", type=int, metavar="N", help="In a line." + default_note.format(4)
    )
    return board_option(connect_option(command))


def configure_output() -> None:
    """Print warnings as plain lines, and fall back to ASCII where the code page needs it."""
    logging.getLogger("dropfour").addHandler(_LOG_HANDLER)
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors=ASCII_FALLBACK)


def _encode_as_ascii(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    text = error.object[error.start : error.end].replace("±", "+/-").replace("…", "...")
    return text.encode("ascii", "backslashreplace").decode(), error.end


class _LogHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print_text(record.getMessage(), err=True)


_LOG_HANDLER = _LogHandler()
codecs.register_error(ASCII_FALLBACK, _encode_as_ascii)


def print_text(text: str, *, err: bool = False, nl: bool = True) -> None:
    """Print `text` with control characters escaped, as it may contain untrusted input."""
    click.echo(escape_control_characters(text), err=err, nl=nl)


def has_terminal() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty()


def format_command(*arguments: object) -> str:
    """Format a dropfour command, quoted for this platform's shell."""
    command = ["dropfour", *map(str, arguments)]
    if os.name == "nt":
        return subprocess.list2cmdline(command)
    return " ".join(map(_quote_argument, command))


def _quote_argument(argument: str) -> str:
    """An `argument` with non-printable characters is hex-escaped in $'...'."""
    if escape_control_characters(argument) == argument and "\n" not in argument:
        return shlex.quote(argument)
    return "$'" + "".join(f"\\x{byte:02x}" for byte in os.fsencode(argument)) + "'"
