"""One game between two agents."""

from time import perf_counter
from typing import NamedTuple

from agents.agent import Agent, AgentReport, ForfeitError, ManagedAgent, Rng, is_managed
from agents.formats.results import DRAW, WIN_FOR_SEAT, get_result
from envs import Board

_WIN_REASONS = {3: "three in a row", 4: "four in a row", 5: "five in a row", 6: "six in a row"}


class GameRecord(NamedTuple):
    moves: str  # From the empty board, opening included.
    result: str
    reason: str
    opening: int  # The length of the opening, in plies.
    seconds: tuple[float, float]  # Each seat's total move time.
    details: str = ""  # Of a forfeit.
    reports: dict[int, AgentReport] | None = None  # By seat, from managed agents.


def play_game(first: Agent, second: Agent, opening: Board, rng: Rng) -> GameRecord:
    """Play from `opening` to the end of the game. An agent that forfeits loses."""
    agents = (first, second)
    managed_agents: dict[int, ManagedAgent] = {}
    if is_managed(first):
        managed_agents[0] = first
    if is_managed(second):
        managed_agents[1] = second

    board = opening
    seconds = [0.0, 0.0]
    seat = 0  # Of the agent being called, which loses if it forfeits.
    start_time = None
    details = ""
    try:
        for seat, agent in managed_agents.items():
            agent.start_game(board, rng, seat)
        seat = board.player
        while not board.is_over:
            start_time = perf_counter()
            column = agents[seat](board, rng)
            seconds[seat] += perf_counter() - start_time
            board = board.play(column)
            seat = 1 - seat
    except ForfeitError as error:
        if start_time:
            seconds[seat] += perf_counter() - start_time
        result = WIN_FOR_SEAT[1 - seat]
        reason = f"forfeit: {error}"
        details = error.details
    else:
        result, reason = describe_ending(board)

    reports = None
    if managed_agents:
        reports = {seat: agent.get_report() for seat, agent in managed_agents.items()}
    return GameRecord(
        board.moves, result, reason, len(opening.moves), (seconds[0], seconds[1]), details, reports
    )


def describe_ending(board: Board) -> tuple[str, str]:
    """The result of a terminal position, and its reason."""
    result = get_result(board) or DRAW
    return result, "full board" if result == DRAW else _WIN_REASONS[board.game.connect]
