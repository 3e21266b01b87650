"""The `dropfour` command, and the one place where failures become messages and exit statuses."""

import gc
import os
import signal
import sys
from collections.abc import Callable, Sequence
from typing import NoReturn

import click

from agents.cli import (
    experiments,
    exploit,
    networks,
    play,
    positions,
    replay,
    selfplay,
    studies,
    tournament,
    train,
)
from agents.cli.base import configure_output, print_text
from agents.cli.signals import install_stop_handler

EXIT_FAILURE = 1
EXIT_INTERRUPTED = 130

COMMAND_SECTIONS = {
    "Train": (train.train, experiments.sweep, experiments.report, selfplay.selfplay),
    "Play": (play.play, studies.explore, studies.review, studies.puzzle, studies.history),
    "Measure": (
        positions.analyze,
        positions.solve,
        positions.evaluate,
        exploit.exploit,
        tournament.tournament,
        replay.replay,
    ),
    "Take a network elsewhere": (networks.export, networks.engine, networks.inspect),
}


class _Interrupt(KeyboardInterrupt):
    """If a plain KeyboardInterrupt propagates through `exec`, Python later exits by SIGINT."""


class _SectionedGroup(click.Group):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, commands in COMMAND_SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl(
                    [
                        (f"{command.name:<10}", command.get_short_help_str(85))
                        for command in commands
                    ]
                )


@click.group(
    cls=_SectionedGroup,
    commands=[command for commands in COMMAND_SECTIONS.values() for command in commands],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="dropfour")
def dropfour() -> None:
    """Train a Connect-4 player by self-play, play against it, and rank it.

    An AGENT is random, alphabeta, mcts, perfect, champion, a .net file, a run directory, a .py file
    or cmd:PROGRAM, with options after commas, as in champion,nodes=600. A position is the columns
    played, from 1, as in 4453 or ddec, or a file with a grid or a Kaggle episode; the empty board
    is start.
    """


def main() -> None:
    # All BLAS work here is tiny, and starting its threads would slow every command.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.pop("MPLBACKEND", None)  # A notebook's backend may not be installed here.
    gc.set_threshold(100_000)  # Imports allocate millions of objects, but little garbage.
    was_interrupted = False

    def raise_interrupt() -> NoReturn:
        nonlocal was_interrupted
        was_interrupted = True
        raise _Interrupt

    def handle_unraisable(unraisable: sys.UnraisableHookArgs) -> None:
        """Python discards exceptions raised in LLVM callbacks, including KeyboardInterrupt."""
        if isinstance(unraisable.exc_value, KeyboardInterrupt):
            os._exit(EXIT_INTERRUPTED)
        # An interrupt leaves partially initialised objects, whose finalisers raise.
        if not was_interrupted:
            sys.__unraisablehook__(unraisable)

    sys.unraisablehook = handle_unraisable
    try:
        try:
            install_stop_handler(raise_interrupt)
            exit_status = run_command(sys.argv[1:], lambda: was_interrupted)
        finally:
            signal.signal(signal.SIGINT, signal.SIG_DFL)  # No traceback during shutdown.
    except KeyboardInterrupt:
        exit_status = EXIT_INTERRUPTED
    sys.exit(exit_status)


def run_command(
    arguments: Sequence[str], was_interrupted: Callable[[], bool] = lambda: False
) -> int:
    """Run `dropfour` with `arguments`, print any error as one line, and return the exit status."""
    configure_output()
    try:
        dropfour(arguments, prog_name="dropfour", standalone_mode=False)
    except click.exceptions.NoArgsIsHelpError as request:
        click.echo(request.format_message())
    except click.Abort, KeyboardInterrupt:
        return EXIT_INTERRUPTED
    except Exception as error:
        if was_interrupted():  # An interrupted import may raise a different exception.
            return EXIT_INTERRUPTED
        print_text("Error: " + " ".join(_describe_error(error).splitlines()), err=True)
        return error.exit_code if isinstance(error, click.ClickException) else EXIT_FAILURE
    return 0


def _describe_error(error: Exception) -> str:
    if isinstance(error, click.ClickException):
        return error.format_message()
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    if isinstance(error, OSError | ValueError | ArithmeticError):
        return str(error)
    return f"{type(error).__name__}: {error}"
