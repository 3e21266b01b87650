"""The records that `--json` prints. Their keys are public, and their columns count from 1.

The imports are lazy, because `history` must load no compiled code.
"""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from agents.formats.results import OUTCOME_WORDS

if TYPE_CHECKING:
    from agents.agent import Analysis, Verdict
    from agents.evaluation.review import Review
    from agents.formats.position import ParsedPosition
    from agents.interactive.history import SavedGame
    from agents.interactive.network_summary import NetworkSummary
    from envs import Board

type Record = dict[str, Any]


def serialise_analysis(board: Board, analysis: Analysis) -> Record:
    values: list[float | None] = [None] * board.game.columns
    for column, verdict in analysis.columns.items():
        values[column] = round(verdict.value, 6)
    return {
        "moves": board.moves or "start",
        "best": analysis.best + 1,
        "value": values[analysis.best],
        "score": analysis.verdict.score if analysis.columns else None,
        "exact": analysis.verdict.exact if analysis.columns else False,
        "columns": values,
        "line": "".join([str(column + 1) for column in analysis.line]),
        "nodes": analysis.nodes,
    }


def serialise_solution(
    board: Board, verdicts: Mapping[int, Verdict], best_column: int, is_weak: bool
) -> Record:
    """A weak solution has outcomes but no scores."""
    results: dict[int, Record] = {}
    for column, verdict in verdicts.items():
        results[column] = {"outcome": OUTCOME_WORDS[int(verdict.value)]}
        if not is_weak:
            results[column] |= {"score": verdict.score, "in": verdict.count_moves_to_end(board)}
    return {
        "moves": board.moves or "start",
        "best": best_column + 1,
        **results[best_column],
        "columns": [results.get(column) for column in range(board.game.columns)],
    }


def serialise_review(
    position: ParsedPosition, review: Review, refutations: Sequence[str]
) -> Record:
    """`refutations` has one variation per mistake."""
    from envs.board import MARKS

    mistakes = [
        {
            "move": move.move_number,
            "player": MARKS[move.player],
            "played": move.column + 1,
            "better": (move.better_column or 0) + 1,
            "had": OUTCOME_WORDS[move.outcome_before],
            "left": OUTCOME_WORDS[move.outcome_after],
            "punishment": refutation,
        }
        for move, refutation in zip(review.mistakes, refutations, strict=True)
    ]
    return {
        "moves": position.board.moves or "start",
        "result": position.result,
        "mistakes": mistakes,
        "outcomes": review.outcomes,
        "unjudged": review.unsolved_move_count,
    }


def serialise_saved_game(game: SavedGame) -> Record:
    # SQLite returns booleans as integers.
    return game._asdict() | {"assisted": bool(game.assisted), "rated": game.is_rated}


def serialise_network_summary(summary: NetworkSummary) -> Record:
    record: Record = {
        "inputs": summary.input_count,
        "outputs": summary.output_count,
        "weights": summary.weight_count,
        "can_play": not summary.unplayable_reason,
        "reason": summary.unplayable_reason,
        "learned_from": summary.outside_sources,
    }
    if metadata := summary.metadata:
        record["board"] = metadata.game.size
        record["connect"] = metadata.game.connect
        record["encoding"] = metadata.encoding_file or metadata.encoding
        record["tactics"] = metadata.tactics
    record["layers"] = summary.layers
    return record
