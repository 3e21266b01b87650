"""Files as spreadsheets save them and people type them."""

import json

import pytest

from agents.formats.position import GameDetails, StatedScores
from envs import Board, Game
from tests.agents.formats.test_reader import create_episode, format_grid, parse_text


@pytest.mark.parametrize(
    ("text", "expected_moves"),
    [
        ("4453.0,-2", "4453"),
        ('"4453.00","-2.00"', "4453"),
        ("4.453E+3 -2", "4453"),
        ("4.453000e+03\t-2", "4453"),
        ("4,453E+03;-2", "4453"),
        ("score;moves\n-2;4,453E+03", "4453"),
        ('moves,score\n"4,453",-2', "4453"),
        ("moves;score\n4.453.627;-2", "4453627"),
        ('moves,score\n"[4.0, 4.0, 5.0, 3.0]",-2', "4453"),
        ("\uff14\uff14\uff15\uff13\uff0c-2", "4453"),
        ("7.177556425424177511762E+21,-2", "7177556425424177511762"),
    ],
)
def test_moves_formatted_as_number(tmp_path, text, expected_moves):
    (position,) = parse_text(tmp_path, text)
    assert (position.board.moves, position.scores) == (expected_moves, StatedScores(-2))


@pytest.mark.parametrize(
    "number",
    [
        "4.45362E+13",
        "4,45E+03",
        "4.450E+03",
        "4.4536E+03",
        "4450.0",
        repr(float(12345671234567123)),  # It has 17 digits, and the last is incorrect.
    ],
)
@pytest.mark.parametrize("header", ["", "moves;score\n"])
def test_number_with_lost_digits_is_rejected(tmp_path, header, number):
    with pytest.raises(ValueError, match=r"line \d: .* may have rounded"):
        parse_text(tmp_path, f"{header}{number};2")


@pytest.mark.parametrize("convert_integer", [float, str, "{}.0".format])
def test_json_integers_as_floats_or_strings(tmp_path, convert_integer):
    game = Game(5, 4)
    records = [
        {"moves": 445, "board": "5x4", "connect": 4, "result": "1-0", "opening": 2},
        create_episode("445", game) | {"rewards": [0, None], "statuses": ["DONE", "ERROR"]},
        {
            "configuration": {"openSpielGameParameters": {"columns": 5, "rows": 4}},
            "steps": [],
            "info": {"actionHistory": [3, 3, 4]},
            "rewards": [10, 9],
            "statuses": ["DONE", "DONE"],
        },
        {
            "board": Board("445", game).grid().ravel().tolist(),
            "score": 2,
            "move score": [-1, 0, 2, 0, -3],
        },
    ]
    converted = json.loads(json.dumps(records), parse_int=convert_integer)
    positions = parse_text(tmp_path, json.dumps(converted), game)
    assert [position.board for position in positions] == [Board("445", game)] * 4
    assert [position.result for position in positions] == ["1-0", "1-0", "1-0", None]
    assert positions[0].opening == 2
    assert positions[3].scores == StatedScores(1, {0: -1, 1: 0, 2: 1, 3: 0, 4: -1})


@pytest.mark.parametrize("opening", [1.5, True, "two", "inf", [1]])
def test_json_non_integer_is_rejected(tmp_path, opening):
    with pytest.raises(ValueError, match="`opening` must be a whole number; got"):
        parse_text(tmp_path, json.dumps({"moves": "44", "result": "1-0", "opening": opening}))


def test_json_null_values_use_defaults(tmp_path):
    keys = "first", "second", "result", "reason", "opening", "board", "connect"
    (position,) = parse_text(tmp_path, json.dumps({"moves": "44"} | dict.fromkeys(keys)))
    assert (position.board, position.details) == (Board("44"), GameDetails())


def test_json_whitespace_is_normalised(tmp_path):
    record = {"moves": "44", "first": "my\xa0bot", "result": " 1-0", "reason": " on\xa0time "}
    (position,) = parse_text(tmp_path, json.dumps(record))
    assert position.details == GameDetails("my bot", "O", "1-0", "on time")


BLANK_SYMBOLS = ["", "x", "o"]


def parse_boards(tmp_path, lines):
    return [position.board for position in parse_text(tmp_path, "\n".join(lines))]


@pytest.mark.parametrize(
    ("symbols", "separator", "left", "right"),
    [
        (" XO", "|", "|", "||checked"),
        ("_XO", "|", "|", "|checked"),
        (".XO", " ", "", "  checked, twice"),
        ("012", ";", "", ";ok;2"),
        (BLANK_SYMBOLS, ",", "", ",checked"),
        (BLANK_SYMBOLS, ",", "", ",,checked"),
        (BLANK_SYMBOLS, ",", "", ","),
        (BLANK_SYMBOLS, "\t", "\t\t", ""),
    ],
)
def test_grid_with_extra_columns(tmp_path, symbols, separator, left, right):
    board = Board("1744")
    assert parse_boards(tmp_path, format_grid(board, symbols, separator, left, right)) == [board]


def test_uci_row_with_text_column(tmp_path):
    (position,) = parse_text(tmp_path, "x," + "b," * 41 + "loss,checked twice")
    assert (position.board, position.scores) == (Board("1"), StatedScores(1))
    with pytest.raises(ValueError, match="then win, draw or loss"):
        parse_text(tmp_path, "x," + "b," * 41 + "win for o")


def test_grid_with_ambiguous_first_column_is_rejected(tmp_path):
    with pytest.raises(ValueError, match=r"line 6: .* first column is ambiguous"):
        parse_boards(tmp_path, format_grid(Board("445"), BLANK_SYMBOLS, ",", right=","))


@pytest.mark.parametrize("blank_row_count", [0, 1, 2, 7])
@pytest.mark.parametrize("symbols", [BLANK_SYMBOLS, "_XO"])
def test_blank_rows_around_grids(tmp_path, symbols, blank_row_count):
    boards = [Board(moves) for moves in ("4453", "1111117", "4", "44444")]
    blank_rows = [",,,,,,"] * blank_row_count
    lines = ["Weekly report,,,,,,", *blank_rows]
    for board in boards:
        lines += format_grid(board, symbols, ",") + blank_rows
    assert parse_boards(tmp_path, lines) == boards


def test_grid_border_and_labels_in_csv(tmp_path):
    lines = [*format_grid(Board("445"), "_XO", ","), '"=",' * 7 + "note", "0,1,2,3,4,5,6,note"]
    assert parse_boards(tmp_path, lines) == [Board("445")]


@pytest.mark.parametrize("index", [0, 6])
def test_reordered_column_labels_are_rejected(tmp_path, index):
    lines = format_grid(Board("445"), ".XO")
    lines.insert(index, "7 6 5 4 3 2 1")
    with pytest.raises(ValueError, match="labelled 7654321: order them 1234567"):
        parse_boards(tmp_path, lines)


@pytest.mark.parametrize(
    "header",
    [
        "Values,,,,,,,,\nmoves,score,s1,s2,s3,s4,s5,s6,s7",
        "Position,Scores,,,,,,,\nmoves,score,s1,s2,s3,s4,s5,s6,s7",
        "moves,score,by column,,,,,,\n,,1,2,3,4,5,6,7",
        "moves,score,s1,s2,s3,s4,s5,s6,s7\n-,-,,,,,,,",
    ],
)
def test_two_row_header(tmp_path, header):
    (position,) = parse_text(tmp_path, f"{header}\n4457,7,1,2,3,4,5,6,7")
    assert position.board.moves == "4457"
    assert position.scores == StatedScores(7, dict(enumerate(range(1, 8))))


def test_first_data_row_is_not_a_header(tmp_path):
    assert parse_boards(tmp_path, ["moves,phase", "447,opening"]) == [Board("447")]
    with pytest.raises(ValueError, match="line 2: the row has no moves"):
        parse_text(tmp_path, "moves,score,note\n,2,checked\n447,2,")


@pytest.mark.parametrize("title", ["Board:", "Game 1", "Values,,,,,,"])
def test_short_title_is_skipped_only_above_grid(tmp_path, caplog, title):
    lines = [title, "1 2 3 4 5 6 7", *format_grid(Board("445"), ".XO")]
    assert parse_boards(tmp_path, lines) == [Board("445")]
    assert f"line 1: skipped as a title: {title}" in caplog.text
    with pytest.raises(ValueError, match="line 1"):
        parse_boards(tmp_path, [title, "447", *lines[2:]])


def test_replay_lists_a_log_that_another_program_saved(cli):
    game = '{"first": "a", "second": "b", "moves": "1212121", "result": "1-0", '
    lines = [game + '"reason": "four in a row"}', game + '"reason": null, "opening": 4.0}']
    (cli.directory / "saved.jsonl").write_text("\n".join(lines) + "\n")
    assert cli("replay", "saved.jsonl").count("1-0") == 2
