"""The game that a set of agents plays."""

from collections.abc import Iterable

from agents.players.agent_spec import AgentSpec
from agents.utils.errors import UsageError
from envs.game import STANDARD, Game


def resolve_game(
    specs: Iterable[AgentSpec], board: str | None = None, connect: int | None = None
) -> Game:
    """`board` and `connect` default to those of the agents in `specs`, or else to STANDARD's."""
    specs = list(specs)
    network_games = [(spec, spec.game) for spec in specs if spec.game]
    network_games.sort(key=lambda pair: pair[0].is_champion)  # A user's network takes precedence.
    default_spec, default_game = network_games[0] if network_games else (None, STANDARD)
    if board is None:
        model_sizes = (spec.board_size for spec in specs if spec.board_size)
        board = next(model_sizes, default_game.size)
    if connect is None:
        connect = default_game.connect
    try:
        game = Game.parse(board, connect)
    except ValueError as error:
        raise UsageError(str(error)) from None
    for spec, network_game in network_games:
        if network_game is game:
            continue
        if spec.is_champion:
            raise UsageError(
                f"champion plays only {network_game}; to train one for {game}: "
                f"dropfour train runs/{game.size} --board {game.size} --connect {game.connect}"
            )
        if default_spec and game is default_game:
            raise UsageError(
                f"{spec.name} plays {network_game}, while {default_spec.name} plays {game}"
            )
        raise UsageError(f"{spec.name} plays {network_game}, not {game}")
    for spec in specs:
        if spec.board_size not in (None, game.size):
            raise UsageError(f"{spec.name} plays on {spec.board_size}, not on {game.size}")
    return game
