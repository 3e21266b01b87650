"""`train`."""

import itertools
import threading
import time
from pathlib import Path

import click

from agents.cli.base import Command, format_command, print_text, scheduler_option, workers_option
from agents.cli.settings import add_training_options, collect_overrides
from agents.cli.signals import install_stop_handler


@click.command(
    cls=Command,
    epilog="dropfour train runs/a --minutes 1\ndropfour train runs/b --games 500000 --seed 1",
)
@click.argument("run_dir", required=False, type=click.Path(path_type=Path))
@workers_option
@scheduler_option
@add_training_options
def train(
    run_dir: Path | None,
    config: Path | None,
    workers: int | None,
    scheduler: str | None,
    tensorboard: bool,
    **options: str | None,
) -> None:
    """Learn by self-play, or go on with the run in RUN_DIR.

    Budgets are totals for the run. From 2 minutes on, the defaults give a wider network.
    """
    from agents.cli import training_display
    from agents.experiments.run import train_rounds
    from agents.players.specs import format_path_spec
    from agents.training.teacher import needs_naming

    overrides = collect_overrides(config, options)
    run_directory = run_dir or _choose_run_directory()
    stop_event = threading.Event()
    reports = train_rounds(
        run_directory,
        overrides,
        workers=workers,
        scheduler=scheduler,
        stop=stop_event,
        tensorboard=tensorboard,
    )
    first_report = next(reports)

    def stop_after_round() -> None:
        if stop_event.is_set():  # A second signal interrupts the round.
            raise KeyboardInterrupt
        stop_event.set()

    install_stop_handler(stop_after_round)
    last_report = training_display.show_training(run_directory, first_report, reports)
    spec_text = format_path_spec(run_directory)
    # User code runs only if it is named again, so the suggested commands must name it.
    settings = {key: getattr(last_report.settings, key) for key in ("encoding", "targets")}
    code_files = {key: value for key, value in settings.items() if value.lower().endswith(".py")}
    if last_report.progress < 1:
        if needs_naming(last_report.settings.teacher):
            code_files["teacher"] = last_report.settings.teacher
        code_options = [f"--{key}={path}" for key, path in code_files.items()]
        command = format_command("train", spec_text, *code_options)
        print_text(f"Stopped and saved. To go on: {command}")
        raise click.Abort
    if "encoding" in code_files:
        spec_text += f",encoding={code_files['encoding']}"
    print_text(f"Next: {format_command('play', spec_text)}")


def _choose_run_directory() -> Path:
    timestamp = time.strftime("%Y-%m-%d-%H%M%S")
    path = Path("runs", timestamp)
    suffixes = itertools.count(2)
    while path.exists():
        path = Path("runs", f"{timestamp}-{next(suffixes)}")
    return path
