"""Comparing the scores that a file states with the solver's."""

import functools
from collections.abc import Iterator, Sequence

from agents.formats.column_numbering import Mismatches
from agents.formats.parser import ReadOptions
from agents.formats.position import ParsedPosition
from agents.formats.results import OUTCOME_WORDS
from agents.solver.limits import limit_nodes
from agents.solver.solver import Solver
from envs import Board, Game
from envs.rules import outcome

# Limits per file, as a position on a large board can take hours to solve.
MAX_OUTCOME_NODES = 20_000_000
MAX_COLUMN_NODES = 2_000_000


@functools.cache
def get_shared_solver(game: Game) -> Solver:
    return Solver(game)


def create_read_options(
    game: Game, accepts_any_game: bool = False, expects_scores: bool = False
) -> ReadOptions:
    """Return options that use stated scores to detect a file with 0-based columns."""
    return ReadOptions(game, accepts_any_game, expects_scores, count_mismatches)


def count_mismatches(positions: Sequence[ParsedPosition]) -> Mismatches:
    outcome_count = 0
    score_count = 0
    for position in positions:
        assert position.scores
        solver = get_shared_solver(position.board.game)
        with limit_nodes(solver, position.board.game, MAX_COLUMN_NODES):
            score = solver.score(position.board)
            if outcome(score) != outcome(position.scores.score):
                outcome_count += 1
            if score != position.scores.score:
                score_count += 1
    return Mismatches(outcome_count, score_count)


def validate_stated_outcomes(positions: Sequence[ParsedPosition]) -> None:
    """Raise if a stated score has the wrong sign. Checking stops at the node limits."""
    scored = [position for position in positions if position.scores]
    if not scored:
        return
    scored.sort(key=lambda position: -len(position.board.moves))  # Cheapest first.
    solver = get_shared_solver(scored[0].board.game)
    for list_claims, node_limit in (
        (_list_position_claims, MAX_OUTCOME_NODES),
        (_list_column_claims, MAX_COLUMN_NODES),
    ):
        max_total_nodes = solver.nodes + node_limit
        for position in scored:
            if solver.nodes > max_total_nodes:
                break
            with limit_nodes(solver, position.board.game, 0):  # A hard position is skipped.
                for subject, board, sign, stated in list_claims(position):
                    true_outcome = sign * solver.outcome(board)
                    if true_outcome != outcome(stated):
                        raise position.create_error(
                            f"the stated score {stated} contradicts {subject}, which is a "
                            f"{OUTCOME_WORDS[true_outcome]} for the side to move"
                        )


# A description, the board to solve, the sign that converts to the mover's side, the stated score.
type _Claim = tuple[str, Board, int, int]


def _list_position_claims(position: ParsedPosition) -> Iterator[_Claim]:
    assert position.scores
    yield "the position", position.board, 1, position.scores.score


def _list_column_claims(position: ParsedPosition) -> Iterator[_Claim]:
    assert position.scores
    for column, score in (position.scores.by_column or {}).items():
        yield f"column {column + 1}", position.board.play(column), -1, score
