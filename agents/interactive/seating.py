"""Selection of the players, seats and level of a new session."""

from agents.interactive.history import History
from agents.interactive.player import Player
from agents.interactive.rating import LEVEL_RATINGS
from agents.interactive.session import Session
from agents.players.game_choice import resolve_game
from agents.players.specs import read_spec
from agents.utils.errors import UsageError
from envs import Board, Game

DEFAULT_OPPONENT = "champion"


def create_players(
    opponent_text: str | None,
    watched_text: str | None,
    *,
    is_two_player: bool,
    is_opponent_first: bool,
    level: int | None,
    board_size: str | None,
    connect: int | None,
) -> tuple[list[Player], Game]:
    """Return the players in move order, and their game.

    The texts are agent specs. The watched agent replaces the human; `level` is the opponent's.
    """
    if is_two_player:
        game = resolve_game([], board_size, connect)
        players = [Player("Player 1"), Player("Player 2")]
    else:
        spec_text = opponent_text or DEFAULT_OPPONENT
        watched_spec = read_spec(watched_text) if watched_text else None
        opponent_spec = read_spec(spec_text)
        game = resolve_game(filter(None, (watched_spec, opponent_spec)), board_size, connect)
        user = Player.from_spec(watched_text, game, watched_spec) if watched_text else Player("You")
        opponent = Player.from_spec(spec_text, game, opponent_spec)
        if level or opponent_text is None:
            if not opponent.supports_levels or opponent_spec.options:
                raise UsageError(f"--level needs a network with no budget, not {spec_text}")
            opponent = opponent.copy_with_level(level or max(LEVEL_RATINGS))
            if not level:
                opponent.name = opponent_spec.name
        players = [user, opponent]
    if is_opponent_first:
        players.reverse()
    return players, game


def create_practice_session(
    board: Board, history: History | None, opponent: Player | None = None
) -> Session:
    """Start a game from an analysis board. The human takes the side to move."""
    players = [Player("You"), opponent or Player.create_strongest(board.game)]
    if board.player == 1:
        players.reverse()
    return Session(players, board, history=history)
