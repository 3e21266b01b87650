"""Static score bounds from the follow-up strategy: always replying in the same column.

The player who follows up gets each column's top cell and every second cell below it. Columns with
an odd number of empty cells are paired: when the mover plays in one, the reply is in another.
These are Allis's claimeven and baseinverse (A Knowledge-based Approach of Connect-Four, 1988).

The argument counts empty cells down from the top, and tests only whether a line fits in a set of
cells. So it holds for any number of rows and any length of line.
"""

from dropfour_jit import count_bits, inline
from envs import rules
from envs.game import UP, Game
from envs.rules import lines

NO_BOUND = 64


@inline
def _can_make_line(game: Game, attainable: int, opponent_cells: int, opponent_threats: int) -> bool:
    """Whether a line fits in `attainable` before the opponent completes one."""
    attainable &= ~rules.and_above(game, opponent_threats & opponent_cells)
    horizontal = lines(game, attainable, game.right) & ~(
        lines(game, opponent_cells, game.right) << UP
    )
    diagonal = lines(game, attainable, game.rising) | lines(game, attainable, game.falling)
    return (horizontal | diagonal | lines(game, attainable, UP)) != 0


@inline
def compute_upper_bound(game: Game, own: int, occupied: int, opponent_threats: int) -> int:
    """Return the mover's maximum score against the follow-up strategy: 0, -1 or NO_BOUND."""
    empty = game.board ^ occupied
    moves = rules.playable(game, occupied)
    mover_rows = rules.due_rows(game, game.cells & 1)  # The parity that excludes the top row.
    if count_bits(empty) & 1:
        # One cell is unpaired, so the opponent can follow up only by reserving a column in which
        # it has a threat on `mover_rows`. The row parity is inverted in that column.
        reserved_threats = opponent_threats & mover_rows & ~moves
        if reserved_threats == 0:
            return NO_BOUND
        mover_rows ^= rules.column_cells(game, rules.column_of(game, reserved_threats))
    attainable = own | moves | (empty & mover_rows)
    if _can_make_line(game, attainable, game.board ^ attainable, opponent_threats):
        return NO_BOUND
    return -1 if rules.has_line(game, game.board ^ attainable) else 0
