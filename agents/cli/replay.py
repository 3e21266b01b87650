"""`replay`."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click

from agents.cli.base import Command, add_game_options, has_terminal, print_text
from agents.cli.studies import open_study
from agents.utils.text import format_count


@click.command(
    cls=Command, epilog="dropfour replay cup --agent bot.py --result loss\ndropfour replay cup 17"
)
@click.argument("records", type=click.Path(path_type=Path))
@click.argument("game", type=click.IntRange(min=1), required=False)
@click.option("--agent", metavar="NAME", help="List just its games.")
@click.option(
    "--result",
    type=click.Choice(["win", "draw", "loss", "forfeit"], case_sensitive=False),
    help="For that agent, or else for the first player.",
)
@click.option(
    "--limit", type=click.IntRange(min=1), default=100, help="Games listed.", show_default=True
)
@add_game_options
def replay(
    records: Path,
    game: int | None,
    agent: str | None,
    result: str | None,
    limit: int,
    board: str | None,
    connect: int | None,
) -> None:
    """List the games of a tournament's directory or of a file, or open one, counted from 1."""
    from agents.arena.stored_games import get_stored_game, read_stored_games
    from agents.players.game_choice import resolve_game

    if game and (agent or result):
        raise click.UsageError(
            "--agent and --result filter the list, and cannot be combined with GAME"
        )
    default_game = resolve_game([], board, connect)
    if game:
        _show_game(get_stored_game(records, default_game, game))
    else:
        _list_games(read_stored_games(records, default_game), agent, result, limit)


def _list_games(
    records: Iterable[dict[str, Any]], agent_name: str | None, result: str | None, limit: int
) -> None:
    from agents.interactive.replay import explain_result, select_games

    selection = select_games(records, agent_name, result, limit)
    for record, last_board in selection.games:
        explanation = explain_result(record, last_board)
        opening = last_board.moves[: record["opening"]]
        continuation = last_board.moves[record["opening"] :]
        print_text(f"{record['game']:>4}  {_format_matchup(record)}, {record['result']}")
        print_text(f"      ({opening}) {continuation}\n      {explanation}")
    summary = format_count(selection.match_count, "game")
    if selection.match_count > limit:
        summary += f"; --limit shows more than these {limit:,}"
    print_text(f"{summary}. Moves in brackets were given as the opening.")


def _show_game(record: dict[str, Any]) -> None:
    from agents.arena.stored_games import get_last_board
    from agents.interactive.study import Study
    from envs.board import MARKS

    title = f"Game {record['game']}: {_format_matchup(record)}"
    ending = f"{record['result']}, {record['reason']}"
    last_board = get_last_board(record)
    opening_length = record["opening"]
    if has_terminal():
        study = Study(last_board, opening_length, f"{title}. {ending}")
        study.go_to_main_variation(opening_length)
        open_study(study)
        return
    print_text(f"{title}\n")
    for ply, board in enumerate(last_board.history()):
        move = board.moves[-1:]
        action = f"is given {move} (opening)" if ply <= opening_length else f"plays {move}"
        print_text(f"Move {ply}: {MARKS[1 - board.player]} {action}" if ply else "Start")
        print_text(f"{board}\n")
    print_text(f"{ending}: {record['moves']}")
    if "details" in record:
        print_text(str(record["details"]))


def _format_matchup(record: dict[str, Any]) -> str:
    return f"{record['first']} (X) against {record['second']} (O)"
