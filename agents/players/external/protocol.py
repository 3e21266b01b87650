"""The engine's side of the line protocol, which docs/agents.md specifies."""

import math
import random
from collections.abc import Iterable, Iterator

from agents.agent import Agent
from agents.search.budgets import limit_search_time
from envs import Board, Game

# The remainder covers the search's last step and the latency of the reply.
SEARCH_TIME_FRACTION = 0.8


def answer_requests(requests: Iterable[str], agent: Agent, default_game: Game) -> Iterator[str]:
    """A line for each `move` request. Games are `default_game` unless `newgame` names another."""
    game = default_game
    rng = random.Random(0)
    for request in requests:
        try:
            match request.lower().split():
                case ["newgame", *arguments]:
                    game = Game(*map(int, arguments[1:])) if len(arguments) == 4 else default_game
                    rng = random.Random(int(arguments[0]) if arguments else 0)
                case ["move", moves, *time_fields] if len(time_fields) in (0, 2):
                    board = Board(moves, game)
                    seconds = _allocate_seconds(board, *time_fields) if time_fields else math.inf
                    with limit_search_time(seconds):
                        column = agent(board, rng)
                    yield f"bestmove {column + 1}"
                case ["quit"]:
                    return
                case [_, *_]:
                    yield f"error unknown request {request.strip()[:40]!r}"
        except ValueError as error:
            yield "error " + " ".join(str(error).split())


def _allocate_seconds(board: Board, *time_fields: str) -> float:
    """A fraction of MOVE_MS or, if that is 0, of BANK_MS divided over the remaining moves."""
    move_ms, bank_ms = map(float, time_fields)
    if not (move_ms >= 0 and bank_ms >= 0):
        raise ValueError(f"MOVE_MS and BANK_MS must be 0 or more; got {' '.join(time_fields)[:40]}")
    remaining_moves = (board.game.cells - len(board.moves)) // 2 + 1
    return SEARCH_TIME_FRACTION * (move_ms or bank_ms / remaining_moves) / 1000
