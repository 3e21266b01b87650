"""Continuing a saved game, with the same players or with others."""

from agents.interactive.history import History, SavedGame
from agents.interactive.player import Player
from agents.interactive.session import Session
from agents.players.game_choice import resolve_game
from agents.players.specs import make_spec_absolute, read_spec, uses_user_code
from agents.utils.errors import UsageError
from agents.utils.user_code import require_named_code
from envs import Board, Game


def resume_game(
    history: History,
    game_id: int,
    opponent_text: str | None,
    watched_text: str | None,
    seed: int | None,
) -> Session:
    """`game_id` 0 is the latest unfinished game.

    The agent spec `opponent_text` replaces the saved agent, and `watched_text` the human.
    """
    games = [game for game in history.list_games() if not game.result and game_id in (0, game.id)]
    if not games:
        raise ValueError(
            history.error_message or f"there is no unfinished game {game_id or 'to resume'}"
        )
    saved = games[0]
    game = Game.parse(saved.board, saved.connect)
    names = saved.first, saved.second
    stored_specs = saved.first_spec, saved.second_spec
    if opponent_text and not any(stored_specs):
        raise UsageError(
            f"game {saved.id} has two human players, so it has no seat for {opponent_text}"
        )
    new_specs = [watched_text, opponent_text]
    if _find_opponent_seat(saved, opponent_text, watched_text) == 0:
        new_specs.reverse()

    players = []
    for name, stored_spec, new_spec in zip(names, stored_specs, new_specs, strict=True):
        if new_spec:
            players.append(Player.from_spec(new_spec, game))
        elif stored_spec is None:
            players.append(Player(name))
        else:
            if uses_user_code(stored_spec):
                require_named_code(f"game {saved.id}", stored_spec, is_named=False)
            players.append(Player(name, read_spec(stored_spec), game, stored_spec))
    resolve_game((player.spec for player in players if player.spec), saved.board, saved.connect)
    session = Session(players, Board(game=game), seed, history)
    current_specs = tuple(player.spec_text for player in players)
    session.restore_game(saved, has_same_players=current_specs == stored_specs)
    return session


def _find_opponent_seat(
    saved: SavedGame, opponent_text: str | None, watched_text: str | None
) -> int:
    if (saved.first_spec is None) != (saved.second_spec is None):
        return 0 if saved.first_spec else 1
    # In a game of two agents, one that is named again keeps its seat.
    is_opponent_first = opponent_text and make_spec_absolute(opponent_text) == saved.first_spec
    is_watched_second = watched_text and make_spec_absolute(watched_text) == saved.second_spec
    return 0 if is_opponent_first or is_watched_second else 1
