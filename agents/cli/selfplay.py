"""`selfplay`."""

from pathlib import Path
from typing import Any

import click

from agents.cli.base import (
    SEED_RANGE,
    Command,
    add_game_options,
    force_option,
    print_text,
    scheduler_option,
    workers_option,
)
from agents.utils.text import format_count


@click.command(
    cls=Command, epilog="dropfour selfplay champion,nodes=100 --games 1000 --out g.jsonl"
)
@click.argument("agent")
@click.option("--games", type=click.IntRange(min=1), default=100, show_default=True)
@click.option(
    "--out",
    "output_path",
    required=True,
    type=click.Path(path_type=Path),
    help="The file to write.",
)
@click.option(
    "--seed", type=SEED_RANGE, default=0, metavar="S", help="For openings and the agent alike."
)
@click.option(
    "--empty-board", is_flag=True, help="Start every game from the empty board; games may repeat."
)
@force_option
@add_game_options
@workers_option
@scheduler_option
def selfplay(agent: str, games: int, output_path: Path, force: bool, **options: Any) -> None:
    """Write games of AGENT against itself, with its values, as JSON lines."""
    from agents.arena import datasets
    from agents.cli import display

    writer = datasets.GameWriter(output_path, force)
    try:
        with display.show_progress_bar() as advance:
            writer.write(datasets.selfplay(agent, games, **options), lambda: advance(games))
    finally:
        if writer.is_saved:
            count_text = format_count(writer.game_count, "game")
            if options["empty_board"]:
                count_text += f", {len(writer.game_hashes):,} distinct,"
            print_text(f"Wrote {count_text} to {writer.path}")
