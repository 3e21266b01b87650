"""`sweep` and `report`."""

import itertools
from pathlib import Path
from typing import Any

import click

from agents.cli.base import Command, force_option, print_text, scheduler_option, workers_option
from agents.cli.settings import add_training_options, collect_overrides

nodes_option = click.option(
    "--nodes",
    type=click.IntRange(min=1),
    metavar="N",
    help="Also try each finished network with this much search.",
)


@click.command(
    cls=Command,
    epilog="dropfour sweep lambdas --vary lambda=0,0.5,0.9 --seeds 3 --games 100000\n"
    "dropfour sweep lambdas --vary lambda=1 --seeds 5\n"
    "dropfour sweep recipes --arm baseline --arm small:hidden=32,activation=relu --games 100000",
)
@click.argument("sweep_directory", metavar="DIR", type=click.Path(path_type=Path))
@click.option("--vary", metavar="KEY=A,B,...", multiple=True, help="A setting's values to try.")
@click.option(
    "--arm",
    "arm_texts",
    metavar="NAME:KEY=VALUE,...",
    multiple=True,
    help="A named configuration to try; NAME alone is the baseline.",
)
@click.option("--seeds", type=click.IntRange(min=1), default=1, help="Runs of each combination.")
@nodes_option
@workers_option
@scheduler_option
@add_training_options
def sweep(
    sweep_directory: Path,
    vary: tuple[str, ...],
    arm_texts: tuple[str, ...],
    seeds: int,
    nodes: int | None,
    workers: int | None,
    scheduler: str | None,
    config: Path | None,
    tensorboard: bool,
    **options: str | None,
) -> None:
    """Train every combination of some settings, and compare them.

    The same command goes on after a stop, and more arms, values or seeds add runs to DIR.
    """
    from agents.cli import display
    from agents.experiments import sweep as sweep_module
    from agents.experiments.arms import parse_arm_options

    values: dict[str, str] = {}
    for text in vary:
        key, separator, value_list = text.partition("=")
        if not separator:
            raise click.BadParameter(f"write KEY=A,B, not {key!r}", param_hint="--vary")
        values[key] = f"{values[key]},{value_list}" if key in values else value_list
    try:
        with display.show_status_line() as set_status:
            rows = sweep_module.sweep(
                sweep_directory,
                values,
                seeds,
                arms=parse_arm_options(arm_texts),
                nodes=nodes,
                workers=workers,
                scheduler=scheduler,
                tensorboard=tensorboard,
                on_progress=lambda count, total: set_status(
                    f"{count} of {total} runs are finished"
                ),
                **collect_overrides(config, options),
            )
    except KeyboardInterrupt:
        print_text("Stopped. The same command goes on.", err=True)
        raise
    _print_comparison(rows)
    summary_path = sweep_directory / sweep_module.SUMMARY_FILE
    curves_path = sweep_directory / sweep_module.CURVES_FILE
    print_text(f"Wrote {summary_path} and {curves_path}")


@click.command(
    cls=Command,
    epilog="dropfour report runs/a runs/b --out curves.png\ndropfour report lambdas --csv",
)
@click.argument("runs", metavar="RUN...", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option(
    "--out",
    "output_path",
    type=click.Path(path_type=Path),
    help="A .png, .svg or .pdf; by default curves.png, in the directory if there is just one.",
)
@click.option(
    "--x",
    "x_axis",
    type=click.Choice(["games", "minutes"], case_sensitive=False),
    default="games",
    show_default=True,
    help="What the curves run along.",
)
@nodes_option
@click.option(
    "--csv", "as_csv", is_flag=True, help="Print CSV, and draw only if there is an --out."
)
@force_option
def report(
    runs: tuple[Path, ...],
    output_path: Path | None,
    x_axis: str,
    nodes: int | None,
    as_csv: bool,
    force: bool,
) -> None:
    """Compare runs or a sweep, in a table and a figure. Seeds of one setting are grouped."""
    from agents.experiments.report import draw_figure, load_groups
    from agents.utils import figures
    from agents.utils.tables import format_csv

    if not (output_path or as_csv):
        output_path = (runs[0] if len(runs) == 1 else Path()) / "curves.png"
    if output_path and not force:
        figures.require_replaceable(output_path)
    groups = load_groups(runs, nodes)
    rows = [group.create_summary_row() for group in groups]
    if as_csv:
        print_text(format_csv(rows).replace("\r\n", "\n"), nl=False)
    else:
        _print_comparison(rows)
    if output_path:
        figures.save_figure(draw_figure(groups, x_axis), output_path, force)
        print_text(f"Wrote {output_path}", err=as_csv)


def _print_comparison(rows: list[dict[str, Any]]) -> None:
    from agents.cli import display
    from agents.experiments.comparison import FINISHED, IRRELEVANT_LABEL, WITH_SEARCH

    key_columns = list(itertools.takewhile(lambda key: key != "seeds", rows[0]))
    key_columns = [key for key in key_columns if key != "games"]
    if any(row["status"] != FINISHED for row in rows):
        key_columns.append("status")
    metrics = {"mistakes": ("mistakes", ".2%"), "value_error": ("value error", ".3f")}
    if WITH_SEARCH in rows[0]:
        metrics[WITH_SEARCH] = "with search", ".2%"
    titles = [title for title, _ in metrics.values()]
    table = display.create_table(
        *key_columns, "seeds", "games", *titles, text_column_count=len(key_columns)
    )
    for row in rows:
        cells = [IRRELEVANT_LABEL if row[key] is None else str(row[key]) for key in key_columns]
        cells += [str(row["seeds"]), f"{row['games']:,}"]
        cells += [_format_metric(row, key, spec) for key, (_, spec) in metrics.items()]
        table.add_row(*cells)
    display.create_console().print(table)


def _format_metric(row: dict[str, Any], key: str, format_spec: str) -> str:
    mean = row[key]
    upper_bound = row[f"{key}_high"]
    if mean is None:
        return "-"
    margin = f" ±{upper_bound - mean:{format_spec}}" if upper_bound else ""
    return f"{mean:{format_spec}}{margin}"
