"""Verdicts and reviews in English."""

import bisect

from agents.agent import Verdict
from agents.evaluation.accuracy import find_last_mistake
from agents.evaluation.review import MoveEvaluation, Review
from agents.formats.position import ParsedPosition
from agents.formats.results import OUTCOME_WORDS
from agents.interactive.agent_inspector import AgentFailure, AgentResult, compare_move
from agents.interactive.coach import Hints
from agents.solver.solver import Solver
from envs import Board
from envs.board import MARKS

_ESTIMATE_WORDS = "losing", "worse", "about even", "better", "winning"
_ESTIMATE_THRESHOLDS = -0.7, -0.25, 0.25, 0.7  # Lower bounds of grades 1 to 4.
_OUTCOME_VERBS = {1: "wins", 0: "draws", -1: "loses"}


def grade_verdict(verdict: Verdict) -> int:
    """From 0 for losing to 4 for winning."""
    return bisect.bisect_right(_ESTIMATE_THRESHOLDS, verdict.value)


def describe_verdict(verdict: Verdict, board: Board) -> str:
    if verdict.score is None:
        return _ESTIMATE_WORDS[grade_verdict(verdict)]
    if verdict.score == 0:
        return "draws"
    verb = "wins" if verdict.score > 0 else "loses"
    move_count = verdict.count_moves_to_end(board)
    if verdict.exact or move_count == 1:
        return f"{verb} in {move_count}"
    return f"{verb} in at most {move_count}"


def describe_outcome_change(before: int, after: int) -> str:
    return f"a {OUTCOME_WORDS[before]} into a {OUTCOME_WORDS[after]}"


def describe_move(move: MoveEvaluation) -> str:
    change = describe_outcome_change(move.outcome_before, move.outcome_after)
    text = f"Move {move.move_number}: {MARKS[move.player]}'s {move.column + 1} turned {change}"
    return text if move.better_column is None else f"{text}; {move.better_column + 1} was better."


def describe_review(review: Review) -> list[str]:
    sentences = list(map(describe_move, review.mistakes))
    if not review.unsolved_move_count:
        return sentences or ["No move gave away a win or a draw."]
    unsolved_notice = (
        f"Moves 1 to {review.unsolved_move_count} are too early to solve on this board."
    )
    return [unsolved_notice, *(sentences or ["No later move gave away a win or a draw."])]


def describe_agent_result(name: str, result: AgentResult, board: Board, hints: Hints) -> str:
    """State the move of the agent `name` and, if `hints` prove it, whether it is a mistake."""
    if isinstance(result, AgentFailure):
        return f"{name} forfeits: {result.reason}"
    move = f"{name} plays {result.best + 1}"
    comparison = compare_move(board, result.best, hints)
    if comparison is None:
        return f"{move}; the position is unsolved." if hints else f"{move}."
    if comparison.is_mistake:
        alternative = f"{comparison.best_column + 1} {_OUTCOME_VERBS[comparison.best_outcome]}"
        return f"{move}, a mistake: it {_OUTCOME_VERBS[comparison.outcome]}, and {alternative}."
    if comparison.outcome < 0:
        return f"{move}; every move loses."
    return f"{move}, which keeps the {OUTCOME_WORDS[comparison.outcome]}."


def describe_game(position: ParsedPosition) -> str:
    """Return the players and the result, or an empty string unless `position` is a game record."""
    details = position.details
    if not details:
        return ""
    ending = ", ".join(filter(None, (position.result, details.reason))) or "unfinished"
    return f"{details.first} (X) against {details.second} (O). {ending}"


def describe_turning_point(solver: Solver, last_board: Board, opening_length: int) -> str:
    move, is_solved = find_last_mistake(solver, last_board, opening_length)
    if move:
        return describe_move(move)
    if not is_solved:
        return "Too early to solve"
    return "Decided by the opening" if opening_length else "No mistake"
