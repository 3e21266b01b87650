"""Showing a tournament: live standings while it runs, and the full tables at its end."""

import contextlib
import textwrap
import time
from collections.abc import Callable, Iterator
from typing import Any

from rich.console import Group
from rich.live import Live
from rich.table import Table

from agents.arena.standings import TournamentResults
from agents.cli import display
from agents.cli.display import format_percent

REFRESH_SECONDS = 0.5
CROSS_COLUMN_WIDTH = 5


@contextlib.contextmanager
def show_live_standings(is_hidden: bool) -> Iterator[Callable[[TournamentResults], None]]:
    """Yield a callback that redraws transient standings on standard error."""
    console = display.create_console(stderr=True)
    last_refresh_time = 0.0

    def update_view(results: TournamentResults) -> None:
        nonlocal last_refresh_time
        is_due = time.monotonic() > last_refresh_time + REFRESH_SECONDS
        if is_hidden or not console.is_terminal or not is_due:
            return
        standings = results.compute_standings()
        last_refresh_time = time.monotonic()
        heading = f"{standings['games']:,} of {standings['scheduled']:,} games"
        if sprt := standings["sprt"]:
            heading += f", LLR {sprt['llr']:+.2f} of ±{sprt['bound']:.2f}"
        view.update(Group(heading, _create_ranking_table(standings)), refresh=True)

    with Live(console=console, transient=True, auto_refresh=False) as view:
        yield update_view


def print_standings(standings: dict[str, Any]) -> None:
    console = display.create_console()
    agents = standings["agents"]
    console.print(_create_ranking_table(standings), "")
    columns_per_table = max(1, (console.width - 20) // CROSS_COLUMN_WIDTH)
    for start in range(0, len(agents), columns_per_table):
        opponent_indices = range(start, min(start + columns_per_table, len(agents)))
        console.print(_create_cross_table(agents, opponent_indices), "")
    console.print(
        f"{standings['games']:,} games, {standings['distinct_games']:,} distinct: "
        f"{standings['loaded']:,} loaded and {standings['played']:,} played. "
        f"First player won {standings['first_player_wins']:,}, "
        f"second {standings['second_player_wins']:,}, drawn {standings['draws']:,}."
    )
    if standings["empty_board"] and standings["distinct_games"] < standings["games"]:
        console.print("Scores count every game. Ratings count a pairing's repeated games once.")
    for agent in agents:
        if agent["forfeits"]:
            summary = f"{agent['name']} forfeited {agent['forfeits']:,} of its games"
            console.print(f"{summary}; the last {agent['last_forfeit']}")
            if agent["forfeit_details"]:
                console.print(textwrap.indent(agent["forfeit_details"], "    "), soft_wrap=True)
        for note in agent["notes"]:
            console.print(f"{agent['name']}: {note}.")
    if standings["sprt"]:
        console.print(standings["sprt"]["words"])


def _create_ranking_table(standings: dict[str, Any]) -> Table:
    accuracy_titles = ["mistakes"] if "mistake_rate" in standings["agents"][0] else []
    titles = "#", "agent", "Elo", "95%", "score", "W-D-L", "1st", "2nd", "ms/move"
    table = display.create_table(*titles, *accuracy_titles, text_column_count=2)
    for rank, agent in enumerate(standings["agents"], 1):
        table.add_row(
            str(rank),
            agent["name"],
            f"{round(agent['elo']):+}",
            f"±{agent['margin']:.0f}",
            format_percent(agent["score"]),
            f"{agent['wins']}-{agent['draws']}-{agent['losses']}",
            format_percent(agent["score_as_first"], 0),
            format_percent(agent["score_as_second"], 0),
            f"{agent['ms_per_move']:.2f}",
            *(format_percent(agent["mistake_rate"]) for _ in accuracy_titles),
        )
    return table


def _create_cross_table(agents: list[dict[str, Any]], opponent_indices: range) -> Table:
    table = display.create_table(
        "#", "score against", *(str(index + 1) for index in opponent_indices), text_column_count=2
    )
    for rank, agent in enumerate(agents, 1):
        scores = (agent["score_against"].get(agents[index]["name"]) for index in opponent_indices)
        table.add_row(str(rank), agent["name"], *(format_percent(score, 0) for score in scores))
    return table
