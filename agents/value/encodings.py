"""Encodings of a position as network inputs: `features`, `stones`, or user-defined planes.

An encoder is a kernel that takes a game and a (samples, words) int64 array. On entry a row starts
with `own` and `occupied`; on return it holds the input bits. Search and self-play call the kernel
through a function pointer, so they compile once for all encodings.
"""

import functools
import hashlib
import random
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any, NamedTuple
from urllib.parse import quote

import numba
import numpy as np

from agents.utils.errors import create_unknown_name_error
from agents.utils.user_code import UserFunction
from agents.value.features import compute_feature_masks, encode_features
from agents.value.lookahead import Bitboards
from dropfour_jit import compile_user_function, count_bits, inline, kernel, user_kernel
from dropfour_jit.pointers import call_address, get_kernel_address
from envs import Board
from envs.board import get_bit_indices, validate_board
from envs.game import STANDARD, Game
from nnet.sparse import BitLayout, Words, bit_layout
from nnet.vectors import Floats

FEATURES = "features"
STONES = "stones"
BUILT_IN_ENCODINGS = {
    FEATURES: "stones, threats, open lines and the turn",
    STONES: "+1 for the mover's stones, -1 for the opponent's",
}
MAX_PLANES = 64
_PROBE_GAME_COUNT = 30


class Encoder(NamedTuple):
    """The form of an encoding that is passed to kernels."""

    address: int
    is_for_first_player: bool  # Otherwise the network's output is for the side to move.


@dataclass(frozen=True)
class Encoding:
    game: Game
    definition: str | UserFunction = FEATURES

    @classmethod
    def from_name(cls, game: Game, name: str) -> "Encoding":
        """Return a built-in encoding, or one defined by a .py file, which is run on first use."""
        if name.lower() in BUILT_IN_ENCODINGS:
            return cls(game, name.lower())
        if not name.lower().endswith(".py"):
            raise create_unknown_name_error("encoding", name, [*BUILT_IN_ENCODINGS, "FILE.py"])
        return cls(game, UserFunction.read(name, "encode"))

    @property
    def layout(self) -> BitLayout:
        return _build_layout_and_kernel(self)[0]

    @property
    def encoder(self) -> Encoder:
        return _create_encoder(self)

    @property
    def is_for_first_player(self) -> bool:
        """Otherwise a network's output is for the side to move."""
        return self.definition == FEATURES

    @property
    def label(self) -> str:
        """The name in checkpoint metadata. A user-defined encoding's includes an output digest."""
        if isinstance(self.definition, str):
            return self.definition
        return f"{quote(PurePath(self.definition.path).name)}:{_compute_output_digest(self)}"

    def encode_boards(self, boards: Iterable[Board]) -> Floats:
        """Encode `boards` as a (boards, inputs) float32 array."""
        boards = list(map(validate_board, boards))
        for board in boards:
            if board.game is not self.game:
                raise ValueError(f"all boards must be of {self.game}; got one of {board.game}")
        own = np.array([board.own for board in boards], np.int64)
        occupied = np.array([board.occupied for board in boards], np.int64)
        return self.encode_positions(own, occupied)

    def encode_positions(self, own: Bitboards, occupied: Bitboards) -> Floats:
        """Encode (positions,) bitboard pairs as a (positions, inputs) float32 array."""
        layout, encode_kernel = _build_layout_and_kernel(self)
        words = np.zeros((len(own), len(layout.masks)), np.int64)
        words[:, 0] = own
        words[:, 1] = occupied
        encode_kernel(self.game, words)
        return layout.to_dense(words)


def encode(boards: Iterable[Board], encoding: str = FEATURES) -> Floats:
    """Encode boards of one game as network inputs: a (boards, inputs) float32 array."""
    boards = list(map(validate_board, boards))
    game = boards[0].game if boards else STANDARD
    return Encoding.from_name(game, encoding).encode_boards(boards)


@inline
def encode_words(game: Game, encoder: Encoder, words: Words) -> None:
    call_address(encoder.address, game, words)


@inline
def get_output_sign(is_for_first_player: bool, occupied: int) -> int:
    """Return 1 if the network's output is for the side to move, else -1."""
    return 1 - 2 * (count_bits(occupied) & is_for_first_player)  # Branch-free.


@kernel
def _encode_stones(game: Game, words: Words) -> None:
    for row in range(len(words)):
        words[row, 1] ^= words[row, 0]


@functools.cache
def _build_layout_and_kernel(encoding: Encoding) -> tuple[BitLayout, Any]:
    game, choice = encoding.game, encoding.definition
    if isinstance(choice, UserFunction):
        return _compile_user_encoding(game, choice)
    if choice == FEATURES:
        return bit_layout(compute_feature_masks(game)), encode_features
    # 1-based input indices in row-major order. A negative index contributes -1.
    input_indices = 1 + get_bit_indices(game).argsort(axis=None)
    return bit_layout((game.board, game.board), (*input_indices, *-input_indices)), _encode_stones


@functools.cache
def _create_encoder(encoding: Encoding) -> Encoder:
    _, encode_kernel = _build_layout_and_kernel(encoding)
    address = get_kernel_address(encode_kernel, encoding.game, np.zeros((0, 0), np.int64))
    return Encoder(address, encoding.is_for_first_player)


def _compile_user_encoding(game: Game, function: UserFunction) -> tuple[BitLayout, Any]:
    """The layout is two inputs for the turn, which also act as a bias, then one plane per int."""
    compute_planes = compile_user_function(function.load(), function.list_helpers())
    try:
        # Runs on every probe position, so that errors surface before any search.
        outputs = [
            compute_planes(game, board.own, board.occupied)
            for board in _generate_probe_boards(game)
        ]
    except numba.core.errors.NumbaError as error:
        raise ValueError(_format_compile_error(function.path, str(error))) from error
    except Exception as error:
        raise function.wrap_error(error) from error
    example = outputs[0]
    is_int_tuple = isinstance(example, tuple) and all(type(plane) is int for plane in example)
    if not (is_int_tuple and 1 <= len(example) <= MAX_PLANES):
        raise ValueError(f"{function.path}: encode must return a tuple of 1 to {MAX_PLANES} ints")

    @user_kernel
    def encode_planes(game: Game, words: Words) -> None:
        for row in range(len(words)):
            planes = compute_planes(game, words[row, 0], words[row, 1])
            words[row, 0] = 1 << (count_bits(words[row, 1]) & 1)
            offset = 1
            for plane in numba.literal_unroll(planes):
                words[row, offset] = plane
                offset += 1

    return bit_layout((0b11, *[game.board] * len(example))), encode_planes


def _format_compile_error(path: str, numba_message: str) -> str:
    """Reduce Numba's multi-line, ANSI-coloured message to a line number and a reason."""
    lines = re.sub(r"\x1b\[\d*m", "", numba_message).splitlines()
    reason = next(line for line in lines if line.strip() and not line.startswith("Failed in"))
    line_match = re.search(r'\.py", line (\d+)', numba_message)
    location = f"{path}, line {line_match[1]}" if line_match else path
    return f"{location}: Numba cannot compile it: {reason}"


@functools.cache
def _compute_output_digest(encoding: Encoding) -> str:
    inputs = encoding.encode_boards(_generate_probe_boards(encoding.game))
    return hashlib.sha256(inputs.astype(np.int8).tobytes()).hexdigest()[:8]


def _generate_probe_boards(game: Game) -> list[Board]:
    """Return the positions of fixed random games. Stored labels depend on them."""
    rng = random.Random(0)
    boards = []
    for _ in range(_PROBE_GAME_COUNT):
        board = Board(game=game)
        while not board.is_over:
            boards.append(board)
            board = board.play(board.legal_moves[int(rng.random() * len(board.legal_moves))])
    return boards
