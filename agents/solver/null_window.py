"""The solver's kernel: null-window searches, each testing score >= target, narrow a score range.

Scores are those of `rules.win_score`, for the side to move. The search uses an explicit stack, so
it can be suspended after any node and resumed.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from agents.solver.book import BOOK_STONES, MISSING, Book, probe_book
from agents.solver.ordering import (
    COLUMN_BITS,
    COLUMN_MASK,
    compute_threat_priority,
    insert_move,
    sort_by_network,
)
from agents.solver.table import Table, locate_entry, probe_entry, store_entry
from agents.solver.zugzwang import compute_upper_bound
from agents.value.evaluator import Evaluator
from dropfour_jit import count_bits, inline, kernel, prefetch
from envs import rules
from envs.game import Game

FAIL_LOW, FAIL_HIGH, UNKNOWN = 0, 1, 2  # The first two equal int(score >= target).
NO_BUCKET = -1
UNFINISHED = 99
MIN_NETWORK_PLIES = 24  # In shallower subtrees, ordering by the network costs more than it saves.

FRAME = np.dtype(
    [
        ("own", "i8"),
        ("occupied", "i8"),
        ("target", "i8"),
        ("bucket", "i8"),  # NO_BUCKET for a forced move, which is not worth a table entry.
        ("tag", "i8"),
        ("queue", "i8"),  # Unsearched 1-based columns, four bits each, the next one lowest.
        ("nodes_before", "i8"),
    ]
)
PROGRESS = np.dtype([(name, "i8") for name in ("own", "occupied", "low", "high", "depth", "nodes")])


class SolverState(NamedTuple):
    """The state of a resumable search."""

    table: Table
    book: Book
    frames: NDArray[Any]  # (cells,) FRAME
    progress: NDArray[Any]  # (1,) PROGRESS
    sort_keys: NDArray[np.int64]  # (columns,) Scratch buffer for move ordering.
    child_entries: NDArray[np.int64]  # (columns, 2) Scratch buffer: each child's bucket and tag.


def create_solver_state(game: Game, table: Table, book: Book) -> SolverState:
    return SolverState(
        table=table,
        book=book,
        frames=np.zeros(game.cells, FRAME),
        progress=np.zeros(1, PROGRESS),
        sort_keys=np.zeros(game.columns, np.int64),
        child_entries=np.zeros((game.columns, 2), np.int64),
    )


@inline
def _visit_node(game: Game, state: SolverState, evaluator: Evaluator | None, frame: Any) -> int:
    """Return FAIL_LOW or FAIL_HIGH without search, or else queue the moves and return UNKNOWN.

    The side to move must have no immediate win.
    """
    own, occupied = frame.own, frame.occupied
    target = frame.target
    stone_count = count_bits(occupied)
    opponent_threats = rules.threats(game, own ^ occupied, occupied)
    moves = rules.moves_avoiding(game, opponent_threats, occupied)
    if moves == 0:
        return int(-rules.win_score(game, stone_count + 2) >= target)
    if stone_count >= game.cells - 2:
        return int(target <= 0)
    if target <= -rules.win_score(game, stone_count + 4):
        return FAIL_HIGH
    if target > rules.win_score(game, stone_count + 3):
        return FAIL_LOW
    if stone_count == BOOK_STONES and len(state.book):
        score = probe_book(game, state.book, own, occupied)
        if score != MISSING:
            return int(score >= target)
    if moves & (moves - 1) == 0:
        frame.bucket = NO_BUCKET
        frame.queue = rules.column_of(game, moves) + 1
        return UNKNOWN
    frame.bucket, frame.tag = locate_entry(game, state.table, own, occupied)
    low, high = probe_entry(state.table, frame.bucket, frame.tag)
    if low >= target or high < target:
        return int(low >= target)
    return _queue_moves(game, state, evaluator, frame, moves, opponent_threats)


@inline
def _queue_moves(
    game: Game,
    state: SolverState,
    evaluator: Evaluator | None,
    frame: Any,
    moves: int,
    opponent_threats: int,
) -> int:
    """Order `moves` into `frame.queue`, unless a child's zugzwang or table bound gives a cutoff."""
    own, occupied = frame.own, frame.occupied
    target = frame.target
    threats_before = rules.threats(game, own, occupied)
    move_count = 0
    for column in game.centre_first:
        move = moves & rules.column_cells(game, column)
        if move:
            child_own, child_occupied = own ^ occupied, occupied | move
            bucket, tag = locate_entry(game, state.table, child_own, child_occupied)
            state.child_entries[column, 0] = bucket
            state.child_entries[column, 1] = tag
            prefetch(state.table, (bucket, 0))
            threats = rules.threats(game, own | move, child_occupied)
            if target <= 1:  # A zugzwang bound never proves a higher score.
                child_high = compute_upper_bound(game, child_own, child_occupied, threats)
                if -child_high >= target:
                    return FAIL_HIGH
            priority = compute_threat_priority(
                game, occupied, move, threats_before, threats, opponent_threats
            )
            insert_move(state.sort_keys, move_count, priority, column)
            move_count += 1

    # Enhanced transposition cutoffs. A separate pass gives the prefetches time to complete.
    frame.queue = 0
    for i in range(move_count):
        column = (state.sort_keys[i] & COLUMN_MASK) - 1
        bucket, tag = state.child_entries[column, 0], state.child_entries[column, 1]
        child_low, child_high = probe_entry(state.table, bucket, tag)
        if -child_high >= target:
            return FAIL_HIGH
        if -child_low >= target:
            frame.queue = (frame.queue << COLUMN_BITS) | (column + 1)
        else:
            moves &= ~rules.column_cells(game, column)

    remaining_plies = game.cells - count_bits(occupied) - 2 * max(target - 1, -target)
    if evaluator is not None and remaining_plies >= MIN_NETWORK_PLIES and moves & (moves - 1):
        sort_by_network(game, state.sort_keys, evaluator, own, occupied, moves)
        frame.queue = 0
        for i in range(count_bits(moves)):
            frame.queue = (frame.queue << COLUMN_BITS) | (state.sort_keys[i] & COLUMN_MASK)
    return UNKNOWN if moves else FAIL_LOW


@inline
def _select_target(low: int, high: int) -> int:
    """Bisect low..high with a bias away from 0, as extreme targets have shallower searches."""
    middle = (low + high) // 2
    if middle <= 0:
        return 1 + min(middle, -(-low // 2))
    return 1 + max(middle, high // 2)


@kernel
def start_search(
    game: Game, state: SolverState, own: int, occupied: int, low: int, high: int
) -> None:
    """Initialise the search for a non-terminal position's score, clamped to low..high."""
    stone_count = count_bits(occupied)
    if rules.winning_moves(game, own, occupied):
        min_score = rules.win_score(game, stone_count + 1)
        max_score = min_score
    else:
        min_score = -rules.win_score(game, stone_count + 2)
        max_score = rules.win_score(game, stone_count + 3)
    progress = state.progress[0]
    progress.own, progress.occupied = own, occupied
    progress.depth = 0
    progress.low = min(max(min_score, low), high)
    progress.high = min(max(max_score, low), high)


@kernel
def resume_search(
    game: Game, state: SolverState, evaluator: Evaluator | None, max_nodes: int
) -> int:
    """Search up to `max_nodes` more nodes. Return the score, or UNFINISHED."""
    progress = state.progress[0]
    for _ in range(max_nodes):
        frame = state.frames[progress.depth]
        if progress.depth == 0:
            if progress.low == progress.high:
                return int(progress.low)
            frame.own, frame.occupied = progress.own, progress.occupied
            frame.target = _select_target(progress.low, progress.high)
        frame.nodes_before = progress.nodes
        progress.nodes += 1
        result = _visit_node(game, state, evaluator, frame)

        # Pop frames until one has a move left to search, or the root has a result.
        while result != UNKNOWN and progress.depth > 0:
            progress.depth -= 1
            frame = state.frames[progress.depth]
            result_without_cutoff = UNKNOWN if frame.queue else FAIL_LOW
            result = FAIL_HIGH if result == FAIL_LOW else result_without_cutoff
            if result != UNKNOWN and frame.bucket != NO_BUCKET:
                node_count = progress.nodes - frame.nodes_before
                is_reached = result == FAIL_HIGH
                store_entry(
                    state.table, frame.bucket, frame.tag, frame.target, is_reached, node_count
                )

        if result == FAIL_HIGH:
            progress.low = frame.target
        elif result == FAIL_LOW:
            progress.high = frame.target - 1
        else:
            progress.depth += 1
            child = state.frames[progress.depth]
            move = rules.landing(game, frame.occupied, (frame.queue & COLUMN_MASK) - 1)
            child.own, child.occupied = rules.play(frame.own, frame.occupied, move)
            child.target = 1 - frame.target  # score >= t if a child's score < 1 - t.
            frame.queue >>= COLUMN_BITS
    return UNFINISHED
