"""A game's moves on one line: digits, letters, cells, or a solver's URL."""

import re
from decimal import Decimal
from urllib.parse import parse_qs, urlsplit

from envs import Board, Game, IllegalMoveError
from envs.board import DIGITS

LETTERS = "abcdefghi"
_CELL = re.compile(r"([a-z])(\d{1,2})(?![\d.])")
_MOVE_NUMBER = re.compile(r"(?<!\w)\d+\.")
_URL_QUERY_KEYS = ("pos", "moves")  # Those of connect4.gamesolver.org and of Kite.
_LEADING_FLOAT = re.compile(r'"?(\d{2,99}\.0+|\d([.,]\d+)?[eE]\+?\d\d?)"?(?![^\s,;|])')
_MAX_EXACT_FLOAT = 2**53
_ZERO_TO_ONE_BASED = str.maketrans("012345678", DIGITS)


def parse_moves(text: str, game: Game, first_column: int = 1) -> Board:
    """`4453`, `ddec`, `d1 d2 e1 c1`, or a URL with `?pos=4453` or `?moves=4453`.

    `first_column` is the digit of the leftmost column. In a URL it is always 1.
    """
    moves = text.strip().lower()
    if "=" in moves:
        query = parse_qs(urlsplit(moves).query or moves, keep_blank_values=True)
        moves = next((query[key][0].strip() for key in _URL_QUERY_KEYS if key in query), moves)
        first_column = 1
    compact = moves if moves.isdecimal() else re.sub(r"[\s,]", "", moves)
    if compact.isdecimal():
        if first_column == 0:
            return Board(moves.translate(_ZERO_TO_ONE_BASED), game)
        if "0" in compact:
            raise IllegalMoveError(
                f"{moves[:70]!r} has a 0, but columns count from 1 to {game.columns}"
            )
        return Board(moves, game)
    if compact and set(compact) <= set(LETTERS):
        return Board(compact.translate(str.maketrans(LETTERS, DIGITS)), game)
    unnumbered = _MOVE_NUMBER.sub(" ", moves)
    cells = _CELL.findall(unnumbered)
    remainder = _CELL.sub("", unnumbered).strip(" \t,")
    if cells and not remainder:
        return _parse_cells(cells, game)
    return Board(moves, game)


def expand_leading_float(text: str) -> str:
    """Rewrite moves saved as `4453.0` or `4.453E+3` at the start of `text` as `4453`."""
    if not (match := _LEADING_FLOAT.match(text)):
        return text
    number = Decimal(match[1].replace(",", "."))
    moves = int(number)
    # Lost digits expand to 0, and a float drops the leading 0s of columns counted from 0.
    has_zero = "0" in str(moves)
    may_be_rounded = moves > _MAX_EXACT_FLOAT and float(moves) == moves
    if has_zero or may_be_rounded or moves != number:
        raise IllegalMoveError(
            f"{match[1][:70]!r} is a number that a spreadsheet may have rounded or shortened: "
            "save the moves as text"
        )
    return f"{moves}{text[match.end() :]}"


def _parse_cells(cells: list[tuple[str, str]], game: Game) -> Board:
    board = Board(game=game)
    for move_number, (letter, row) in enumerate(cells, 1):
        try:
            column = LETTERS.find(letter)
            if column not in range(game.columns):
                raise IllegalMoveError(f"the columns are a to {LETTERS[game.columns - 1]}")
            board = board.play(column)
            height = board.moves.count(board.moves[-1])
            if height != int(row):
                raise IllegalMoveError(f"that disc lands on {letter}{height}")
        except IllegalMoveError as error:
            raise IllegalMoveError(f"move {move_number}, {letter}{row}: {error}") from None
    return board
