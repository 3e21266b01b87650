"""The rules of Connect-4, and their PettingZoo and Gymnasium environments."""

from typing import TYPE_CHECKING

from envs import registration
from envs.board import Board, IllegalMoveError
from envs.game import Game

if TYPE_CHECKING:
    from envs.aec import aec_env

__all__ = ["Board", "Game", "IllegalMoveError", "aec_env"]

registration.register_environments()


def __getattr__(name: str) -> object:
    if name != "aec_env":
        raise AttributeError(f"module 'envs' has no attribute {name!r}")
    from envs.aec import aec_env  # It imports PettingZoo.

    return aec_env
