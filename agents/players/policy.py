"""A policy that was trained on the environments, as an agent."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from agents.agent import DEFAULT_RNG, IllegalColumnError, Rng, require_moves, validate_column
from envs import Board
from envs.observations import Int8Array, observe


@dataclass(frozen=True)
class PolicyAgent:
    """Calls `policy(observation, action_mask)` with the environments' observation for the mover.

    A full column forfeits the game, as in the environments.
    """

    policy: Callable[[Int8Array, Int8Array], Any]

    @property
    def __name__(self) -> str:
        return str(getattr(self.policy, "__name__", "policy"))

    def __call__(self, board: Board, rng: Rng = DEFAULT_RNG, /) -> int:
        legal_columns = require_moves(board)
        column = validate_column(self.policy(*observe(board, board.player)), board)
        if column not in legal_columns:
            raise IllegalColumnError(
                f"illegal move: action {column} is not one of {list(legal_columns)}"
            )
        return column
