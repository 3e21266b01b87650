"""Training output: a line per validation and, on a terminal, a progress bar."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from rich.progress import BarColumn, Progress, TextColumn

from agents.cli import display
from agents.training.loop import Report
from agents.utils.run_files import resolve_network_path
from envs import Game


def show_training(run_directory: Path, first_report: Report, reports: Iterable[Report]) -> Report:
    """Consume `reports`, and return the last one."""
    console = display.create_console()
    console.print(_format_heading(run_directory, first_report))
    if first_report.metrics:
        console.print(_format_metrics(first_report.metrics))
    report = first_report
    columns = BarColumn(bar_width=24), TextColumn("{task.description}", markup=False)
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("", total=1)
        for report in reports:
            description = _format_progress(first_report, report)
            bar.update(task, completed=report.progress, description=description)
            if report.metrics:
                console.print(_format_metrics(report.metrics))
    counters = report.totals
    if counters.games:
        console.print(
            f"{counters.games:,} games in {counters.seconds:.1f} s; learned from "
            f"{counters.learned / counters.seconds:,.0f} positions a second.\n"
            f"The network is {resolve_network_path(run_directory)}",
            soft_wrap=True,
        )
    return report


def _format_heading(run_directory: Path, report: Report) -> str:
    if report.progress >= 1:
        return f"{run_directory} has used its budget; a larger --minutes or --games extends it."
    settings = report.settings
    verb = "Continuing" if report.totals.games else "Training"
    game = Game.parse(settings.board, settings.connect)
    budget = f"{settings.games:,} games" if settings.games else f"{settings.minutes:g} min"
    hidden = "-".join(map(str, settings.hidden)) or "none"
    return f"{verb} {run_directory}: {game}, {budget}, hidden {hidden}, seed {settings.seed}"


def _format_progress(first_report: Report, report: Report) -> str:
    elapsed_seconds = report.totals.seconds - first_report.totals.seconds
    progress_made = report.progress - first_report.progress
    minutes, seconds = divmod(round(elapsed_seconds * (1 - report.progress) / progress_made), 60)
    games_per_second = (report.totals.games - first_report.totals.games) / elapsed_seconds
    return f"{report.progress:4.0%}  {minutes}:{seconds:02} left  {games_per_second:,.0f} games/s"


def _format_metrics(metrics: dict[str, Any]) -> str:
    line = (
        f"{metrics['seconds']:5.0f} s {metrics['games']:>11,} games"
        f"  mistakes {metrics['mistakes']:5.1%}"
        f"  value error {metrics['value_error']:.3f}"
    )
    if "held_out_error" in metrics:
        line += f"  held out {metrics['held_out_error']:.3f}"
    return line
