"""Mistakes in finished games, according to the solver. Opening moves are not evaluated."""

from dataclasses import dataclass
from typing import cast

from agents.evaluation.review import MoveEvaluation, evaluate_moves
from agents.players.agent_pool import SerialisedSpec
from agents.solver.limits import limit_nodes
from agents.solver.solver import Solver
from envs import Board, Game

NODES_PER_GAME = 3_000_000


@dataclass(slots=True)
class MistakeCount:
    mistakes: int = 0
    moves: int = 0  # Those that were evaluated within the node limit.


def find_last_mistake(
    solver: Solver, last_board: Board, opening_length: int
) -> tuple[MoveEvaluation | None, bool]:
    """The last move that changed a game's outcome, and whether the node limit sufficed."""
    with limit_nodes(solver, last_board.game, NODES_PER_GAME):
        moves = evaluate_moves(solver, last_board, opening_length)
        return next((move for move in moves if move.is_mistake), None), True
    return None, False


def count_mistakes_by_seat(
    solver_spec: SerialisedSpec, game: Game, games: list[tuple[str, int]]
) -> list[tuple[MistakeCount, MistakeCount]]:
    """Runs on a worker. Each of `games` is a move string and the length of its opening."""
    solver = cast(Solver, solver_spec.get_agent())
    game_counts = []
    for moves, opening_length in games:
        seat_counts = (MistakeCount(), MistakeCount())
        with limit_nodes(solver, game, NODES_PER_GAME):
            for move in evaluate_moves(solver, Board(moves, game), opening_length):
                seat_counts[move.player].moves += 1
                if move.is_mistake:
                    seat_counts[move.player].mistakes += 1
        game_counts.append(seat_counts)
    return game_counts
