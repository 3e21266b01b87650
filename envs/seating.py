"""Seat selection and seeding, shared so that both Gymnasium environments agree for a seed."""

import copy
import secrets

import numpy as np

from dropfour_jit import kernel
from envs import rules
from envs.board import Board
from envs.rng import RngState, sample_integer

SEATS = ("first", "second", "random")
RANDOM_SEAT = SEATS.index("random")


def parse_seat(seat: str) -> int:
    if seat not in SEATS:
        raise ValueError(f"unknown seat {seat!r}: choose from {', '.join(SEATS)}")
    return SEATS.index(seat)


def check_learner_moves(start: Board, seat: int) -> None:
    """Reject a start where the opponent's first move can end the game: `reset` cannot report it."""
    if seat == start.player or not start.moves:
        return
    is_last_move = len(start.moves) == start.game.cells - 1
    if is_last_move or rules.winning_moves(start.game, start.own, start.occupied):
        raise ValueError(
            f"from {start.moves} the opponent can end the game before the learner moves"
        )


def normalise_seed(seed: int | None) -> int:
    return secrets.randbits(64) if seed is None else seed % 2**64


def derive_seed(generator: np.random.Generator) -> int:
    """Draw a seed from a copy of `generator`, so that its state is unchanged."""
    return int(copy.deepcopy(generator).integers(2**63))


@kernel
def select_seat(rng: RngState, seat: int) -> int:
    """The learner's player index: 0 or 1."""
    return sample_integer(rng, 2) if seat == RANDOM_SEAT else seat


@kernel
def sample_index(rng: RngState, count: int) -> int:
    """A uniform index below `count`. It consumes the same draw as the vector environment."""
    return sample_integer(rng, count)
