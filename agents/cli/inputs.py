"""Reading the agents and positions that command-line arguments refer to."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from agents.agent import Agent
    from agents.formats.position import ParsedPosition
    from envs import Board, Game

game_number_option = click.option(
    "--game",
    "game_number",
    type=click.IntRange(min=1),
    metavar="N",
    help="In a file of several, from 1.",
)


def load_agent_and_game(
    spec_text: str, board: str | None, connect: int | None
) -> tuple[Agent, Game]:
    from agents.players.game_choice import resolve_game
    from agents.players.specs import read_spec

    spec = read_spec(spec_text)
    game = resolve_game([spec], board, connect)
    return spec.build(game), game


def read_open_boards(
    arguments: tuple[str, ...], game: Game, allow_any_game: bool = False
) -> Iterator[Board]:
    """All arguments but `-` are validated before the first board is returned."""
    from agents.formats.reader import list_non_terminal_positions, read_batches
    from agents.solver.stated_scores import create_read_options

    options = create_read_options(game, allow_any_game)
    sources = []
    for argument in arguments or ["start"]:
        batches = map(list_non_terminal_positions, read_batches(argument, options))
        sources.append(batches if argument == "-" else iter(list(batches)))
    return (position.board for batches in sources for batch in batches for position in batch)


def read_selected_position(
    argument: str, game: Game, game_number: int | None, allow_any_game: bool = False
) -> ParsedPosition:
    from agents.formats.reader import read_position
    from agents.solver.stated_scores import create_read_options

    return read_position(argument, create_read_options(game, allow_any_game), game_number)


def read_selected_positions(
    argument: str, game: Game, game_number: int | None, allow_any_game: bool = False
) -> list[ParsedPosition]:
    """Return all positions and games, or only the one at `game_number`."""
    from agents.formats.reader import read_positions
    from agents.solver.stated_scores import create_read_options

    if game_number:
        return [read_selected_position(argument, game, game_number, allow_any_game)]
    return read_positions(argument, create_read_options(game, allow_any_game))
