"""Files of solved positions and recorded games, as samples for training and for holding out."""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from agents.algorithm.replay import SAMPLE, Samples
from agents.formats.position import ParsedPosition
from agents.formats.reader import read_file
from agents.solver.stated_scores import (
    create_read_options,
    get_shared_solver,
    validate_stated_outcomes,
)
from agents.utils.digests import compute_digest
from agents.value.lookahead import OPEN, follow_forced_moves
from dropfour_jit import kernel
from envs import Board, Game, rules
from envs.rules import outcome


@dataclass(frozen=True)
class DataFiles:
    """The samples of some files. A record is one solved position, or one game."""

    paths: tuple[str, ...]
    game: Game
    samples: Samples
    record_hashes: NDArray[np.float64]  # For each sample, a hash of its record in [0, 1).

    @classmethod
    def read(cls, paths: Sequence[str], game: Game) -> DataFiles:
        samples: list[tuple[int, int, float]] = []
        record_hashes = []
        for path in paths:
            records = read_file(
                Path(path).expanduser(), create_read_options(game, expects_scores=True)
            )
            validate_stated_outcomes(records)
            previous_count = len(samples)
            for record in records:
                labels = list(_label_record(record))
                samples += [(board.own, board.occupied, target) for board, target in labels]
                record_hashes += [_hash_board(record.board)] * len(labels)
            if len(samples) == previous_count:
                raise ValueError(f"{path} has no solved position, and no game that was played out")
        return cls(tuple(paths), game, np.array(samples, SAMPLE), np.array(record_hashes))

    @property
    def digest(self) -> str:
        return compute_digest(self.samples.tobytes())

    def split(self, held_out_share: float, tactics: bool) -> tuple[Samples, Samples]:
        """The training and the held-out samples, which share no record, position or mirror image.

        With `tactics` they are the positions after forced moves, as the network sees no others.
        """
        samples = self.samples.copy()
        keys = np.empty(len(samples), np.int64)
        is_open = np.empty(len(samples), np.bool_)
        _normalise_samples(self.game, tactics, samples, keys, is_open)
        is_training = is_open & (self.record_hashes >= held_out_share)
        if not is_training.any():
            raise ValueError(
                f"data has no position to train on, after held_out = {held_out_share:g} "
                "and the positions that the rules decide"
            )
        is_held_out = is_open & ~np.isin(keys, keys[is_training])
        return samples[is_training], samples[is_held_out]


def _label_record(record: ParsedPosition) -> Iterator[tuple[Board, float]]:
    """Non-terminal positions, each with its outcome for the side to move."""
    board = record.board
    if board.is_over:
        for position in list(board.history())[record.opening : -1]:
            if board.winner is None:
                yield position, 0.0
            else:
                yield position, 1.0 if board.winner == position.player else -1.0
    elif record.scores:
        yield board, outcome(record.scores.score)
        for column, score in (record.scores.by_column or {}).items():
            if not (child := board.play(column)).is_over:
                yield child, -outcome(score)
    elif not record.details:  # A forfeited or unfinished game says nothing about its positions.
        yield board, get_shared_solver(board.game).outcome(board)


def _hash_board(board: Board) -> float:
    key = rules.position_key(board.game, board.own, board.occupied)
    return zlib.crc32(str(key).encode()) / 2**32


@kernel
def _normalise_samples(
    game: Game, tactics: bool, samples: Samples, keys: NDArray[np.int64], is_open: NDArray[np.bool_]
) -> None:
    """Follow each sample's forced moves, in place. `keys` are equal for mirror images."""
    for index, sample in enumerate(samples):
        is_open[index] = True
        if tactics and rules.winning_moves(game, sample.own, sample.occupied):
            is_open[index] = False
        elif tactics:
            continuation = follow_forced_moves(game, sample.own, sample.occupied)
            sample.own, sample.occupied, side, score = continuation
            sample.target *= side
            is_open[index] = score == OPEN
        keys[index] = rules.position_key(game, sample.own, sample.occupied)
