"""Filtering and describing the stored games of a tournament."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from agents.arena.stored_games import get_last_board
from agents.formats.results import POINTS
from agents.interactive.wording import describe_turning_point
from agents.solver.stated_scores import get_shared_solver
from agents.utils.errors import create_unknown_name_error
from envs import Board

_RESULT_POINTS = {"win": 1, "draw": 0.5, "loss": 0}


class GameSelection(NamedTuple):
    games: list[tuple[dict[str, Any], Board]]  # Each game's record and last board.
    match_count: int  # Includes the matches beyond the limit.


def select_games(
    records: Iterable[dict[str, Any]], agent_name: str | None, result: str | None, limit: int
) -> GameSelection:
    """Return the first `limit` matches, after reading and thereby validating all `records`.

    `result` is win, draw, loss or forfeit, for `agent_name` or else for the first player.
    """
    agent_names: set[str] = set()
    games = []
    match_count = 0
    for record in records:
        agent_names |= {record["first"], record["second"]}
        if _matches_filter(record, agent_name, result):
            match_count += 1
            if match_count <= limit:
                games.append((record, get_last_board(record)))
    if agent_name and agent_name not in agent_names:
        raise create_unknown_name_error("agent", agent_name, sorted(agent_names))
    return GameSelection(games, match_count)


def explain_result(record: dict[str, Any], last_board: Board) -> str:
    """Describe the deciding move or, if the game was not played to the end, the reason."""
    if not last_board.is_over:
        return str(record["reason"])
    solver = get_shared_solver(last_board.game)
    return describe_turning_point(solver, last_board, record["opening"])


def _matches_filter(record: dict[str, Any], agent_name: str | None, result: str | None) -> bool:
    if agent_name not in (None, record["first"], record["second"]):
        return False
    if result is None:
        return True
    if record["result"] not in POINTS:
        return False
    points = POINTS[record["result"]]
    if agent_name not in (None, record["first"]):
        points = 1 - points
    if result == "forfeit":
        return record["reason"].startswith("forfeit") and (not agent_name or points == 0)
    return points == _RESULT_POINTS[result]
