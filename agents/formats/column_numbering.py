"""Whether a source counts columns from 0 or from 1. Most lines are legal either way."""

import logging
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from agents.formats.move_lines import MoveLine
from agents.formats.position import ParsedPosition
from envs import Game

SAMPLE_SIZE = 20  # The number of scored lines that are solved under both numberings.
MIN_MISMATCHES = 3  # With fewer, a wrong score may match the other numbering by chance.

logger = logging.getLogger("dropfour")


class Mismatches(NamedTuple):
    """The numbers of positions with a false stated outcome, and with a false stated score."""

    outcomes: float
    scores: float


type CountMismatches = Callable[[Sequence[ParsedPosition]], Mismatches]


def find_first_column(
    lines: Sequence[tuple[int, MoveLine]],
    game: Game,
    source: str,
    count_mismatches: CountMismatches | None,
) -> int | None:
    """0 or 1, or None if `lines` show neither. Each comes with its line number."""
    numeric_lines = [
        (line_number, line)
        for line_number, line in lines
        if line.moves.replace(" ", "").isdecimal()
    ]
    last_digit = str(game.columns)
    zero_line = _find_line_with_digit(numeric_lines, "0")
    last_digit_line = _find_line_with_digit(numeric_lines, last_digit)
    if zero_line and last_digit_line:
        raise ValueError(
            f"{source}: line {zero_line} has a 0 and line {last_digit_line} a {last_digit}, "
            f"but columns count from 1 to {last_digit} or from 0 to {game.columns - 1}"
        )
    if last_digit_line:
        return 1
    scored_lines = [line for _, line in numeric_lines if line.scores][:SAMPLE_SIZE]
    if zero_line:
        evidence = f"line {zero_line} has a 0"
    elif not scored_lines or not count_mismatches:
        return None
    elif _are_scores_zero_based(scored_lines, game, source, count_mismatches):
        evidence = "its scores fit only that"
    else:
        return None
    logger.warning("%s: reading its columns as counted from 0, as %s.", source, evidence)
    return 0


def _find_line_with_digit(lines: list[tuple[int, MoveLine]], digit: str) -> int | None:
    return next((line_number for line_number, line in lines if digit in line.moves), None)


def _are_scores_zero_based(
    lines: list[MoveLine], game: Game, source: str, count_mismatches: CountMismatches
) -> bool:
    def count_for_numbering(first_column: int) -> Mismatches:
        try:
            positions = [line.create_position(game, first_column) for line in lines]
        except ValueError:
            return Mismatches(math.inf, math.inf)
        return count_mismatches(positions)

    one_based = count_for_numbering(1)
    if one_based.scores == 0:
        return False
    zero_based = count_for_numbering(0)
    if zero_based.scores == 0 and one_based.scores >= MIN_MISMATCHES:
        return True
    if zero_based.scores == 0 or zero_based.outcomes < one_based.outcomes:
        raise ValueError(
            f"{source}: its scores fit columns counted from 0 better than from 1: "
            "add 1 to each column, or correct the scores"
        )
    return False
