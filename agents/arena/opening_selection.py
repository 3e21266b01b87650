"""Selecting a tournament's openings, consistently with the games that its directory stores."""

import math
from collections import Counter
from pathlib import Path

from agents.arena import migration
from agents.arena.game_log import count_openings
from agents.arena.identity import Identity, create_conflict_error, read_identity
from agents.arena.openings import (
    MAX_OPENINGS,
    generate_random_openings,
    is_first_of_seed,
    merge_openings,
    read_openings,
    remove_mirror_images,
)
from agents.utils.errors import UsageError
from envs import Game


def select_openings(
    game: Game,
    seed: int,
    *,
    game_count: int | None,
    default_game_count: int,
    openings_file: Path | None,
    empty_board: bool,
    directory: Path | None,
) -> list[str]:
    """One opening for every two games of a pairing. Those of stored games come first.

    If `game_count` is None, all of `openings_file` is used. Without a file, the count is the stored
    tournament's, or else `default_game_count`.
    """
    if game_count is not None and (game_count % 2 or not 2 <= game_count <= 2 * MAX_OPENINGS):
        raise UsageError(
            f"games must be an even number from 2 to {2 * MAX_OPENINGS:,}, "
            f"as each opening is played twice; got {game_count}"
        )
    if empty_board and openings_file:
        raise UsageError("--empty-board replaces --openings: give only one of them")
    identity = read_identity(directory) if directory else {}
    if directory and identity and identity["empty_board"] != empty_board:
        preposition = "with" if identity["empty_board"] else "without"
        raise create_conflict_error(directory, f"openings: it began {preposition} --empty-board")
    stored_openings: list[str] = []
    if directory and _has_same_game_and_seed(identity, game, seed):
        opening_counts = count_openings(directory)
        _validate_game_count(game_count, directory, identity, opening_counts)
        stored_openings = list(opening_counts)

    if openings_file is None:
        opening_count = (game_count or identity.get("games", default_game_count)) // 2
        if empty_board:
            return [""] * opening_count
        planned = stored_openings[:opening_count]
        if len(planned) < opening_count:
            planned = generate_random_openings(opening_count, seed, game)
        is_compatible = not stored_openings or is_first_of_seed(stored_openings[0], seed, game)
    else:
        file_openings = read_openings(openings_file, game)
        planned = remove_mirror_images(file_openings, game)
        if migration.needs_mirror_images(planned, stored_openings, identity.get("games", 0)):
            planned = file_openings
        if game_count:
            planned = _truncate_openings(planned, game_count, openings_file)
        is_compatible = set(stored_openings) <= set(file_openings)
    if directory and not is_compatible:
        raise create_conflict_error(directory, "openings")
    return merge_openings(stored_openings, planned, game)


def _has_same_game_and_seed(identity: Identity, game: Game, seed: int) -> bool:
    expected = {"board": game.size, "connect": game.connect, "seed": seed}
    return all(identity.get(key) == value for key, value in expected.items())


def _validate_game_count(
    game_count: int | None, directory: Path, identity: Identity, opening_counts: Counter[str]
) -> None:
    """Only an unfinished tournament may shrink, as its game count may have been mistyped."""
    if game_count is None or game_count >= identity["games"]:
        return
    agent_count = len(identity["agents"])
    pairing_count = agent_count - 1 if identity["gauntlet"] else math.comb(agent_count, 2)
    if opening_counts.total() >= pairing_count * identity["games"]:
        difference = f"games: it has {identity['games']:,} for each pairing, and can only grow"
        raise create_conflict_error(directory, difference)


def _truncate_openings(openings: list[str], game_count: int, openings_file: Path) -> list[str]:
    if game_count > 2 * len(openings):
        raise UsageError(
            f"{openings_file} has {len(openings)} distinct openings, "
            f"for {2 * len(openings)} games, not {game_count}"
        )
    return openings[: game_count // 2]
