"""`play`."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import click

from agents.cli.base import (
    SEED_RANGE,
    Command,
    SecondsRange,
    add_game_options,
    format_command,
    has_terminal,
    print_text,
)
from agents.cli.inputs import game_number_option, read_selected_position

if TYPE_CHECKING:
    from agents.interactive.session import Session

MAX_LEVEL = 10


@click.command(
    cls=Command,
    epilog="dropfour play\ndropfour play --level 3 --second\ndropfour play --resume",
)
@click.argument("agent", required=False)
@click.option("--second", is_flag=True, help="Let the agent start.")
@click.option("--level", type=click.IntRange(1, MAX_LEVEL), help="From a child's to full strength.")
@click.option("--from", "start", metavar="POSITION", help="Start from a position.")
@game_number_option
@click.option(
    "--resume",
    type=click.IntRange(min=0),
    is_flag=False,
    flag_value=0,
    metavar="[NUMBER]",
    help="Go on with a saved game; by default the latest unfinished one.",
)
@click.option("--plain", is_flag=True, help="Play line by line, as on a pipe.")
@click.option("--hints", is_flag=True, help="Leave hints on.")
@click.option("--two-players", is_flag=True, help="Two people, and no agent.")
@click.option("--watch", metavar="AGENT", help="Watch this agent play in your place.")
@click.option(
    "--pace", type=SecondsRange(allow_zero=True), help="Between watched moves; else step by step."
)
@click.option("--seed", type=SEED_RANGE, metavar="S", help="Make the agents repeat themselves.")
@add_game_options
def play(
    agent: str | None,
    second: bool,
    level: int | None,
    start: str | None,
    game_number: int | None,
    resume: int | None,
    plain: bool,
    hints: bool,
    two_players: bool,
    watch: str | None,
    pace: float | None,
    seed: int | None,
    board: str | None,
    connect: int | None,
) -> None:
    """Play against AGENT, by default the champion. Every game is saved."""
    from agents.interactive.history import History
    from agents.interactive.resume import resume_game
    from agents.interactive.seating import create_players
    from agents.interactive.session import Session

    history = History()
    if two_players and (agent or level or watch):
        raise click.UsageError("--two-players cannot be combined with AGENT, --level or --watch")
    if resume is None:
        if pace is not None and not watch:
            raise click.UsageError("--pace needs --watch")
        players, game = create_players(
            agent,
            watch,
            is_two_player=two_players,
            is_opponent_first=second,
            level=level,
            board_size=board,
            connect=connect,
        )
        start_board = read_selected_position(start or "start", game, game_number).board
        session = Session(players, start_board, seed, history)
    elif any((second, level, start, game_number, two_players, board, connect)):
        raise click.UsageError(
            "--resume cannot be combined with "
            "--second, --level, --from, --game, --two-players, --board or --connect"
        )
    else:
        session = resume_game(history, resume, agent, watch, seed)
    initial_opponent = session.opponent
    try:
        _run_session(session, plain, hints, pace)
    finally:
        session.recorder.flush_games()
        history.flush_puzzle_results()
        if history.error_message:
            print_text(f"Games are not being saved: {history.error_message}", err=True)
        _print_saved_game_command(session)
        if resume is None:
            if session.opponent and session.opponent is not initial_opponent:
                level = session.opponent.level  # Changed in the level picker.
            options = {
                "--level": level,
                "--watch": watch,
                "--pace": pace,
                "--board": board,
                "--connect": connect,
                "--from": session.board.moves or "start",
            }
            flags = {"--two-players": two_players, "--second": second != session.is_swapped}
            verb = "look at" if session.board.is_over else "continue"
            print_text(f"To {verb} this game: {_format_play_command(agent, options, flags)}")


def _run_session(
    session: Session, is_plain: bool, always_hint: bool, pace_seconds: float | None
) -> None:
    if is_plain or not has_terminal():
        from agents.cli.line_mode import LineMode

        LineMode(session, always_hint, pace_seconds).run()
    else:
        from agents.cli.screen.app import run_screen
        from agents.cli.screen.play import PlayScreen

        run_screen(PlayScreen(session, always_hint, pace_seconds))


def _print_saved_game_command(session: Session) -> None:
    if saved := session.recorder.stored_game:
        arguments = ("history", saved.id) if saved.result else ("play", "--resume", saved.id)
        print_text(f"Saved: {format_command(*arguments)}")


def _format_play_command(
    agent: str | None, options: Mapping[str, object], flags: Mapping[str, bool]
) -> str:
    arguments: list[object] = []
    if agent:
        # A path with a leading dash would be parsed as an option.
        arguments.append(f"./{agent}" if agent.startswith("-") else agent)
    for option, value in options.items():
        if value is not None:
            arguments += [option, value]
    arguments += [flag for flag, is_set in flags.items() if is_set]
    return format_command("play", *arguments)
