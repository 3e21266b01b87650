"""The rules on bitboards, for any `Game`, callable from Python and from kernels. See `envs.game`.

A position is two sets: `own`, the stones of the side to move, and `occupied`, all stones.
A move is the set of the one cell where its stone lands.
"""

from dropfour_jit import count_bits, find_lowest_bit, inline, wrapping_add
from envs.game import UP, WORD_BITS, Game


@inline
def column_cells(game: Game, column: int) -> int:
    return game.left_column << (column * game.right)


@inline
def column_of(game: Game, move: int) -> int:
    return find_lowest_bit(move) // game.right


@inline
def playable(game: Game, occupied: int) -> int:
    """The lowest empty cell of each column that has one."""
    return wrapping_add(occupied, game.bottom_row) & game.board


@inline
def and_above(game: Game, cells: int) -> int:
    """These cells, and all above them in their columns."""
    below_lowest = wrapping_add(cells | (game.bottom_row << game.rows), -game.bottom_row)
    return (~below_lowest | cells) & game.board


@inline
def landing(game: Game, occupied: int, column: int) -> int:
    """The move in a column, or 0 if it is full."""
    return wrapping_add(occupied, game.bottom_row) & (game.left_column << (column * game.right))


@inline
def play(own: int, occupied: int, move: int) -> tuple[int, int]:
    """The position after a move, from the perspective of the next player."""
    return own ^ occupied, occupied | move


@inline
def due_rows(game: Game, player: int) -> int:
    """The cells that a player gets if every move is answered in the same column."""
    return game.first_players_rows ^ (game.board if player else 0)


@inline
def fits(game: Game, step: int) -> bool:
    """Whether a line in this direction fits in a word. Longer shifts are undefined behaviour."""
    return (game.connect - 1) * step < WORD_BITS


@inline
def lines(game: Game, stones: int, step: int) -> int:
    """The first cell of each winning line in one direction."""
    twos = stones & (stones >> step)
    if game.connect == 4:
        return twos & (twos >> (2 * step))
    if game.connect == 3:
        return twos & (twos >> step)
    fours = twos & (twos >> (2 * step))
    return fours & (fours >> ((game.connect - 4) * step)) if fits(game, step) else 0


@inline
def line_cells(game: Game, first_cells: int, step: int) -> int:
    """All cells of each line, given its first."""
    if not fits(game, step):
        return 0
    twos = first_cells | (first_cells << step)
    fours = twos | (twos << ((min(game.connect, 4) - 2) * step))
    return fours | (fours << (max(game.connect - 4, 0) * step))


@inline
def has_line(game: Game, stones: int) -> bool:
    straight = lines(game, stones, UP) | lines(game, stones, game.right)
    return (straight | lines(game, stones, game.rising) | lines(game, stones, game.falling)) != 0


@inline
def _completions(game: Game, stones: int, step: int) -> int:
    """The cells followed by k stones and preceded by `connect` - 1 - k, for any k."""
    if not fits(game, step):
        return 0
    cells = -1
    run_after = -1
    for k in range(1, game.connect):
        run_after &= stones >> (k * step)
        cells = (cells & (stones << ((game.connect - k) * step))) | run_after
    return cells


@inline
def threats(game: Game, stones: int, occupied: int) -> int:
    """The empty cells, playable or not, that would complete a line for these stones."""
    cells = -1
    for depth in range(1, game.connect):
        cells &= stones << (depth * UP)
    cells |= _completions(game, stones, game.right) | _completions(game, stones, game.rising)
    return (cells | _completions(game, stones, game.falling)) & (game.board ^ occupied)


@inline
def winning_moves(game: Game, own: int, occupied: int) -> int:
    return threats(game, own, occupied) & playable(game, occupied)


@inline
def moves_avoiding(game: Game, danger: int, occupied: int) -> int:
    """The moves after which none of the opponent's threats, `danger`, is playable."""
    moves = playable(game, occupied)
    forced_moves = moves & danger
    if forced_moves:
        moves = 0 if forced_moves & (forced_moves - 1) else forced_moves
    return moves & ~(danger >> UP)


@inline
def safe_moves(game: Game, own: int, occupied: int) -> int:
    """The moves that do not give the opponent an immediate win."""
    return moves_avoiding(game, threats(game, own ^ occupied, occupied), occupied)


@inline
def sensible_moves(game: Game, own: int, occupied: int) -> int:
    """The winning moves, or else the safe ones, or else all."""
    wins = winning_moves(game, own, occupied)
    return wins or safe_moves(game, own, occupied) or playable(game, occupied)


@inline
def mirror(game: Game, cells: int) -> int:
    """Swap left and right. The padding row is included, so this also mirrors position keys."""
    mirrored = 0
    column_mask = 2 * game.left_column + 1
    for column in range(game.columns):
        mirrored = (mirrored << game.right) | ((cells >> (column * game.right)) & column_mask)
    return mirrored


@inline
def position_key(game: Game, own: int, occupied: int) -> int:
    """A key that is unique to a position and its mirror image.

    If it reaches the sign bit, Python and compiled code return different values.
    """
    key = wrapping_add(own, occupied)
    return min(key, mirror(game, key))


@inline
def win_score(game: Game, stones_at_end: int) -> int:
    """1 for a win with the winner's last stone, and 1 more for each stone left over."""
    return (game.cells + 2 - stones_at_end) // 2


@inline
def outcome(score: int) -> float:
    """The value of a score: 1, 0 or -1."""
    if score > 0:
        return 1.0
    return -1.0 if score < 0 else 0.0


@inline
def plies_to_end(game: Game, score: int, occupied: int) -> int:
    """The number of plies until the game ends, given the score for the side to move."""
    empty_count = game.cells - count_bits(occupied)
    if score == 0:
        return empty_count
    max_plies = empty_count + 2 - 2 * abs(score)
    parity = 1 if score > 0 else 0  # The side to move plays the odd plies.
    return max_plies - (max_plies + parity) % 2
