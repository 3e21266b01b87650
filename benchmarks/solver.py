"""The solver against BitBully: no book, one thread, and a new 64 MB table for each set."""

import random

from agents import Solver
from benchmarks.tools import import_peer, load_solved_sets, once, row
from envs import Board

SAMPLE_SIZES = {"begin-hard": 20, "begin-medium": 100}
DEFAULT_SAMPLE_SIZE = 500


def compare_with_bitbully(bitbully, label, boards):
    solver = Solver(book=False)
    solver._state.table.fill(0)  # Fault in the pages before timing, as BitBully does.
    elapsed, scores = once(lambda: [solver.score(board) for board in boards])
    peer_seconds = None
    if bitbully:
        peer_solver = bitbully.BitBully(opening_book=None)
        positions = [bitbully.Board([int(digit) - 1 for digit in b.moves]) for b in boards]
        peer_seconds, peer_scores = once(
            lambda: [peer_solver.mtdf(position) for position in positions]
        )
        assert scores == peer_scores
    row(
        label,
        elapsed / len(boards) * 1e3,
        "ms",
        peer_seconds and peer_seconds / len(boards) * 1e3,
        "BitBully",
    )


def run():
    bitbully, sets = import_peer("bitbully"), load_solved_sets()
    for name, positions in sets.items():
        boards = [
            position.board for position in positions[: SAMPLE_SIZES.get(name, DEFAULT_SAMPLE_SIZE)]
        ]
        compare_with_bitbully(bitbully, f"{name}, the first {len(boards)}, each", boards)
    compare_with_bitbully(bitbully, "the empty board", [Board()])

    perfect, rng, max_seconds = Solver(), random.Random(0), 0
    all_positions = [position for positions in sets.values() for position in positions]
    elapsed, correct_count = once(
        lambda: sum(perfect.score(p.board) == p.score for p in all_positions)
    )
    row(
        f"with the book: {correct_count:,} of {len(all_positions):,} scores correct, in",
        elapsed,
        "s",
    )
    for board in [Board(), *(position.board for position in all_positions[::10])]:
        perfect = Solver()
        max_seconds = max(max_seconds, once(lambda a=perfect, b=board: a(b, rng))[0])
    row("perfect's slowest move on a tenth of them, from an empty table", max_seconds, "s")
