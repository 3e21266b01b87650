from collections import Counter
from xml.etree import ElementTree

import pytest

from envs import Board, IllegalMoveError
from tests import naive


def perft(position, depth, get_moves, play):
    if depth == 0:
        return 1
    children = (play(position, move) for move in get_moves(position))
    return sum(perft(child, depth - 1, get_moves, play) for child in children)


@pytest.mark.parametrize(
    ("start", "depth"), [("", 4), ("445566", 4), ("1111122222", 4), (naive.DRAWN[:30], 7)]
)
def test_perft_matches_naive(start, depth):
    actual = perft(Board(start), depth, lambda board: board.legal_moves, Board.play)
    assert actual == perft(start, depth, naive.list_legal_moves, str.__add__)


def test_position_counts_by_ply():
    boards = {Board()}
    counts = []
    for _ in range(7):
        boards = {board.play(column) for board in boards for column in board.legal_moves}
        counts.append(len(boards))
    assert counts == [7, 49, 238, 1120, 4263, 16422, 54859]


def test_full_board_win_and_draw():
    assert (Board(naive.LAST_STONE_WINS).winner, Board(naive.LAST_STONE_WINS).is_over) == (1, True)
    assert (Board(naive.DRAWN).winner, Board(naive.DRAWN).is_over) == (None, True)


@pytest.mark.parametrize(
    ("moves", "message"),
    [
        ("44x", "move 3 .*'x' is not a column"),
        ("408", "move 2 .*'0' is not a column"),
        ("1111111", "move 7 .*column 1 is full"),
        ("12121213", "move 8 .*already over"),
    ],
)
def test_illegal_move_messages(moves, message):
    with pytest.raises(IllegalMoveError, match=message):
        Board(moves)


def test_parsing_and_text_output():
    board = Board(" 1, 2 1,2 1 2 1\r\n")
    assert repr(board) == "Board('1212121')"
    assert str(board).splitlines()[-2:] == ["X O . . . . .", "1 2 3 4 5 6 7"]
    assert board.winning_cells() == {(2, 0), (3, 0), (4, 0), (5, 0)}
    assert Board("START") == Board()
    assert Board("1234") == Board("3214") != Board("2134")


def test_repr_svg():
    svg = ElementTree.fromstring(Board("1212121")._repr_svg_())
    circles = [(c.get("fill"), c.get("cx")) for c in svg.findall("{*}circle")]
    assert Counter(circles)["black", "0.5"] == 4
    assert sorted(Counter(fill for fill, _ in circles).values()) == [3, 4, 4, 35]
