"""`tournament`."""

import json
from pathlib import Path
from typing import Any

import click

from agents.cli.base import (
    SEED_RANGE,
    Command,
    SecondsRange,
    add_game_options,
    json_option,
    print_text,
    scheduler_option,
    workers_option,
)


@click.command(
    cls=Command,
    epilog="dropfour tournament runs/a mcts,nodes=10000 alphabeta,depth=6 --games 200 --out cup\n"
    "dropfour tournament runs/b runs/a --sprt",
)
@click.argument("agents", metavar="AGENT AGENT...", nargs=-1, required=True)
@click.option(
    "--games",
    type=click.IntRange(min=2),
    help="For each pairing; even, as each opening is played from both seats.  [default: 100]",
)
@click.option(
    "--seed", type=SEED_RANGE, default=0, metavar="S", help="For openings and agents alike."
)
@click.option("--openings", type=click.Path(path_type=Path), help="A file of move strings.")
@click.option(
    "--empty-board", is_flag=True, help="Start every game from the empty board; games may repeat."
)
@click.option(
    "--gauntlet", is_flag=True, help="The first agent meets the others; they do not meet."
)
@click.option("--anchor", metavar="NAME", help="The agent rated 0; by default the mean is.")
@click.option(
    "--sprt", is_flag=True, help="Stop once it is clear whether the first agent is better."
)
@click.option(
    "--sprt-elo",
    type=(click.IntRange(-1000, 1000),) * 2,
    metavar="LOW HIGH",
    help="The gains that --sprt tells apart.  [default: 0 20]",
)
@click.option("--ms", type=float, metavar="X", help="Put every agent on this time for a move.")
@click.option(
    "--move-time", type=SecondsRange(allow_zero=False), help="For outside agents.  [default: 2]"
)
@click.option(
    "--bank", type=SecondsRange(allow_zero=True), help="Their extra time in a game.  [default: 60]"
)
@click.option("--accuracy", is_flag=True, help="Count each agent's mistakes, with the solver.")
@click.option("--verbose", is_flag=True, help="Show what outside agents print, as they do.")
@click.option("--out", type=click.Path(path_type=Path), help="For records; to resume or grow.")
@add_game_options
@workers_option
@scheduler_option
@json_option
def tournament(
    agents: tuple[str, ...],
    sprt: bool,
    sprt_elo: tuple[int, int] | None,
    verbose: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Play every agent against every other, and rate them."""
    from agents.arena import tournament as arena
    from agents.cli import standings_display

    try:
        with standings_display.show_live_standings(is_hidden=verbose) as update_standings:
            standings = arena.tournament(
                agents,
                sprt=sprt_elo or sprt,
                on_progress=update_standings,
                on_output=_print_agent_output if verbose else None,
                **options,
            )
    except KeyboardInterrupt:
        if output_directory := options["out"]:
            print_text(
                f"Stopped. The same command goes on from the games in {output_directory}.", err=True
            )
        raise
    if as_json:
        click.echo(json.dumps(standings))
    else:
        standings_display.print_standings(standings)


def _print_agent_output(agent_name: str, line: str) -> None:
    print_text(f"{agent_name}: {line}", err=True)
