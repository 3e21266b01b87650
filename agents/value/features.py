"""The default encoding: stones, threats and open lines. docs/encodings.md lists its inputs.

Zugzwang assigns alternate rows to the two players: their `due` rows. So the inputs distinguish the
first player from the second, and the network's output is for the first player. Stored networks
depend on the exact bit layout.
"""

import numpy as np

from dropfour_jit import count_bits, inline, kernel
from envs import rules
from envs.game import UP, WORD_BITS, Game
from envs.rules import and_above, has_line, line_cells, lines, playable, threats
from nnet.sparse import Words

_PLANES_PER_PLAYER = 6

# Word 0 holds one-hot groups: the turn, the phase, and a summary of two groups for each player.
_TURN_BITS = 2
_PHASE_BITS = 11
_PROSPECT_BITS = 16
_THREAT_COUNT_BITS = 9
_SUMMARY_SHIFT = _TURN_BITS + _PHASE_BITS
_SUMMARY_BITS = _PROSPECT_BITS + _THREAT_COUNT_BITS


def compute_feature_masks(game: Game) -> tuple[int, ...]:
    """Return, for each word, the mask of the bits that are inputs."""
    line_words = np.zeros((1, 3), np.int64)
    word_count = _write_lines_within(game, game.board, line_words, 0, 0)
    line_masks = line_words[0, :word_count].tolist()
    player_masks = [game.board] * _PLANES_PER_PLAYER + line_masks * 2
    one_hot_mask = (1 << (_SUMMARY_SHIFT + 2 * _SUMMARY_BITS)) - 1
    return one_hot_mask, *player_masks, *player_masks


@inline
def _write_lines(
    game: Game, horizontal: int, rising: int, falling: int, words: Words, row: int, offset: int
) -> int:
    """Pack sets of lines, given by leftmost cell, in the fewest words. Return the next offset."""
    bit_span = max(game.columns - game.connect + 1, 0) * game.right
    if game.rows > 2 * (game.connect - 1):  # One cell can start both diagonals.
        words[row, offset] = horizontal
        words[row, offset + 1] = rising
        words[row, offset + 2] = falling
        return offset + 3
    if 2 * bit_span > WORD_BITS:
        words[row, offset] = horizontal
        words[row, offset + 1] = rising | falling
        return offset + 2
    words[row, offset] = horizontal | ((rising | falling) << bit_span)
    return offset + 1


@inline
def _write_lines_within(game: Game, cells: int, words: Words, row: int, offset: int) -> int:
    horizontal = lines(game, cells, game.right)
    rising = lines(game, cells, game.rising)
    falling = lines(game, cells, game.falling)
    return _write_lines(game, horizontal, rising, falling, words, row, offset)


@inline
def _find_two_gap_lines(game: Game, stones: int, empty: int, step: int) -> int:
    """Return the lines in direction `step` that consist of `stones` and exactly two empty cells."""
    if not rules.fits(game, step):
        return 0
    one_or_more, two_or_more, three_or_more = 0, 0, 0
    for i in range(game.connect):
        gap = empty >> (i * step)
        three_or_more |= two_or_more & gap
        two_or_more |= one_or_more & gap
        one_or_more |= gap
    return lines(game, stones | empty, step) & two_or_more & ~three_or_more


@inline
def _summarise_player(
    game: Game, stones: int, occupied: int, due: int, own_threats: int, opponent_threats: int
) -> int:
    """Return two one-hot groups for a player: prospects under zugzwang, and live threat counts."""
    empty = game.board ^ occupied
    moves = playable(game, occupied)
    reachable = empty & ~and_above(game, opponent_threats & ~due)
    prospects = (  # Four flags, packed without branches.
        has_line(game, stones | (reachable & due))
        + 2 * has_line(game, stones | (reachable & ~due))
        + 4 * has_line(game, stones | (empty & due) | moves)
        + 8 * has_line(game, stones | (empty & due & ~moves))
    )
    live_threats = own_threats & ~and_above(game, opponent_threats << UP)
    due_count = min(count_bits(live_threats & due), 2)
    other_count = min(count_bits(live_threats & ~due), 2)
    return (1 << prospects) | (1 << (_PROSPECT_BITS + due_count + 3 * other_count))


@inline
def _write_player_words(
    game: Game,
    stones: int,
    occupied: int,
    due: int,
    own_threats: int,
    words: Words,
    row: int,
    offset: int,
) -> int:
    """Write one player's planes and lines from `words[row, offset]` on. Return the next offset."""
    empty = game.board ^ occupied
    moves = playable(game, occupied)
    vertical = _find_two_gap_lines(game, stones, empty, UP)
    horizontal = _find_two_gap_lines(game, stones, empty, game.right)
    rising = _find_two_gap_lines(game, stones, empty, game.rising)
    falling = _find_two_gap_lines(game, stones, empty, game.falling)
    # A `threatening` cell creates a threat. A `forcing` cell creates an immediately playable one.
    threatening = line_cells(game, vertical, UP)
    forcing = threatening
    for starts, step in (horizontal, game.right), (rising, game.rising), (falling, game.falling):
        threatening |= line_cells(game, starts, step)
        forcing |= line_cells(game, starts & lines(game, stones | moves, step), step)
    words[row, offset] = stones
    words[row, offset + 1] = own_threats
    words[row, offset + 2] = threatening & moves
    words[row, offset + 3] = threatening & (moves << UP)
    words[row, offset + 4] = forcing & moves
    words[row, offset + 5] = threatening & empty & ((own_threats << UP) | (own_threats >> UP))
    offset += _PLANES_PER_PLAYER
    offset = _write_lines(game, horizontal, rising, falling, words, row, offset)
    return _write_lines_within(game, stones | (empty & due) | moves, words, row, offset)


@kernel
def encode_features(game: Game, words: Words) -> None:
    """Encode (samples, words) in place. Each row starts with `own` and `occupied`."""
    first_due, second_due = rules.due_rows(game, 0), rules.due_rows(game, 1)
    for row in range(len(words)):
        own, occupied = words[row, 0], words[row, 1]
        stone_count = count_bits(occupied)
        turn = stone_count & 1
        phase = stone_count * _PHASE_BITS // (game.cells + 2)
        first = own ^ occupied if turn else own
        second = first ^ occupied
        first_threats = threats(game, first, occupied)
        second_threats = threats(game, second, occupied)
        first_summary = _summarise_player(
            game, first, occupied, first_due, first_threats, second_threats
        )
        second_summary = _summarise_player(
            game, second, occupied, second_due, second_threats, first_threats
        )
        summaries = first_summary | (second_summary << _SUMMARY_BITS)
        words[row, 0] = (1 << turn) | (1 << (_TURN_BITS + phase)) | (summaries << _SUMMARY_SHIFT)
        offset = _write_player_words(game, first, occupied, first_due, first_threats, words, row, 1)
        _write_player_words(game, second, occupied, second_due, second_threats, words, row, offset)
