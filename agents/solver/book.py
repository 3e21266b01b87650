"""The exact scores of 12-stone positions, from the `bitbully-databases` package (MIT).

Its file is sorted records of a big-endian int32 key and an int8 distance. It holds one of each
mirrored pair, and no position with an immediate win. It covers only the standard game.
"""

import numpy as np
from numpy.typing import NDArray

from dropfour_jit import inline, subroutine
from envs import rules
from envs.game import UP, Game

BOOK_STONES = 12
MISSING = 99
RECORD_BYTES = 5
MAX_DISTANCE = 100  # A win in n plies is stored as MAX_DISTANCE - n, and a loss as the negative.
_NOT_FOUND = -2 * MAX_DISTANCE

type Book = NDArray[np.uint8]  # (records, 5)


def open_book() -> Book:
    """Memory-map the file. The package's own reader takes seconds and half a gigabyte."""
    from bitbully_databases import BitBullyDatabases

    path = BitBullyDatabases.get_database_path("12-ply-dist")
    return np.asarray(np.memmap(path, np.uint8, "r")).reshape(-1, RECORD_BYTES)


def create_empty_book() -> Book:
    """Return an empty book with the real one's Numba type, so that both use the same kernel."""
    return np.frombuffer(b"", np.uint8).reshape(0, RECORD_BYTES)


@inline
def _encode_huffman(game: Game, first_player: int, occupied: int) -> int:
    """Encode each column bottom-up: 10 or 11 per stone, then 0. One more 0 pads to 32 bits."""
    key = 0
    for column in range(game.columns):
        cell = 1 << (column * game.right)
        while occupied & cell:
            key = (key << 2) | (0b10 if first_player & cell else 0b11)
            cell <<= UP
        key <<= 1
    return key << 1


@subroutine
def _find_distance(book: Book, key: int) -> int:
    """Binary-search for `key`. Return its distance, or _NOT_FOUND."""
    sign_bit = 1 << 31  # Flipping it makes an unsigned comparison order signed keys.
    low, high = 0, len(book)
    while low < high:
        middle = (low + high) // 2
        middle_key = 0
        for byte in range(4):
            middle_key = (middle_key << 8) | int(book[middle, byte])
        if middle_key == key:
            return int(np.int8(book[middle, 4]))
        if (middle_key ^ sign_bit) < (key ^ sign_bit):
            low = middle + 1
        else:
            high = middle
    return _NOT_FOUND


@subroutine
def probe_book(game: Game, book: Book, own: int, occupied: int) -> int:
    """Return the score of a 12-stone position, or MISSING."""
    distance = _find_distance(book, _encode_huffman(game, own, occupied))
    if distance == _NOT_FOUND:
        own, occupied = rules.mirror(game, own), rules.mirror(game, occupied)
        distance = _find_distance(book, _encode_huffman(game, own, occupied))
    if distance == _NOT_FOUND:
        return MISSING
    if distance == 0:
        return 0
    score = rules.win_score(game, BOOK_STONES + MAX_DISTANCE - abs(distance))
    return score if distance > 0 else -score
