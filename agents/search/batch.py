"""The graph search for a batch of positions in one kernel call."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from agents.search.graph import ROOT, SearchGraph
from agents.search.puct import run_simulations, set_root
from agents.search.results import MOVE_RESULT, extract_move_results, select_best_column
from agents.value.evaluator import Evaluator
from agents.value.lookahead import Bitboards
from dropfour_jit import inline, kernel
from envs import Game, rules

CHOICE = np.dtype([("column", "i8"), ("value", "f8")])


class BatchResults(NamedTuple):
    choices: NDArray[Any]  # (positions,) CHOICE
    moves: NDArray[Any]  # (positions, columns) MOVE_RESULT, or no rows if they are not requested.


def allocate_results(game: Game, position_count: int, with_moves: bool) -> BatchResults:
    moves = np.empty((position_count if with_moves else 0, game.columns), MOVE_RESULT)
    moves["value"] = np.nan  # A full column keeps it.
    return BatchResults(np.empty(position_count, CHOICE), moves)


def validate_positions(game: Game, own: ArrayLike, occupied: ArrayLike) -> tuple[Bitboards, ...]:
    """Return `own` and `occupied` as contiguous (positions,) int64 arrays."""
    own = np.asarray(own).astype(np.int64, order="C", casting="same_kind")
    occupied = np.asarray(occupied).astype(np.int64, order="C", casting="same_kind")
    if own.ndim != 1 or own.shape != occupied.shape:
        raise ValueError(
            "own and occupied must be 1-D arrays of bitboards of equal length; "
            f"got shapes {own.shape} and {occupied.shape}"
        )
    invalid_bits = (own & ~occupied) | (occupied & ~game.board)
    floating_stones = (occupied + game.bottom_row) & occupied
    is_full = occupied == game.board
    invalid_indices = np.flatnonzero(invalid_bits | floating_stones | is_full)
    if invalid_indices.size:
        raise ValueError(
            f"the bitboards at index {invalid_indices[0]} are not a non-terminal position of {game}"
        )
    return own, occupied


@kernel
def search_positions(
    game: Game,
    graph: SearchGraph,
    evaluator: Evaluator,
    max_expansions: int,
    own: Bitboards,
    occupied: Bitboards,
    choices: NDArray[Any],
    moves: NDArray[Any],
) -> None:
    """Search each position in turn, and fill the arrays of a `BatchResults`."""
    for i in range(len(choices)):
        winning_moves = rules.winning_moves(game, own[i], occupied[i])
        has_one_winning_move = winning_moves and not winning_moves & (winning_moves - 1)
        if has_one_winning_move and len(moves) == 0:
            choices[i].column = rules.column_of(game, winning_moves)
            choices[i].value = 1.0
        else:
            set_root(game, graph, own[i], occupied[i])
            run_simulations(game, graph, evaluator, max_expansions)
            store_results(game, graph, own[i], occupied[i], choices, moves, i)


@inline
def store_results(
    game: Game,
    graph: SearchGraph,
    own: int,
    occupied: int,
    choices: NDArray[Any],
    moves: NDArray[Any],
    index: int,
) -> None:
    """Write the results of a searched graph at `index` of the arrays of a `BatchResults`."""
    choices[index].column = select_best_column(game, graph, own, occupied)
    choices[index].value = graph.nodes[ROOT].value
    if len(moves):
        extract_move_results(game, graph, own, occupied, moves[index])
