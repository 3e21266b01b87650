import json

import numpy as np
import pytest

import agents
from agents.evaluation.solved import SUITE_DIRECTORY
from agents.formats.reader import read_file, read_position
from agents.solver.stated_scores import create_read_options
from envs import Board, Game
from envs.game import STANDARD
from tests import naive


def read_argument(argument, game):
    return read_position(argument, create_read_options(game))


def parse_text(tmp_path, text, game=STANDARD):
    path = tmp_path / "input.txt"
    path.write_text(text, "utf-8")
    return read_file(path, create_read_options(game))


def create_episode(moves, game=STANDARD):
    grids = [board.grid().ravel().tolist() for board in Board(moves, game).history()]
    steps = [
        [{"observation": {"board": grid}}, {"observation": {}}] for grid in [*grids, grids[-1]]
    ]
    size = {"rows": game.rows, "columns": game.columns, "inarow": game.connect}
    return {"configuration": size, "steps": steps}


@pytest.mark.parametrize(
    "text",
    [
        *("4453", "ddec", "D D E C", "d1 d2 e1 c1", "D1,D2,E1,C1", "d1d2e1c1", "1. d1 d2 2. e1 c1"),
        *("?pos=4453", "https://connect4.gamesolver.org/en/?pos=4453&x=1", "ddec -4"),
    ],
)
def test_move_notations(text):
    assert read_argument(text, STANDARD).board.moves == "4453"


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("3340", "count from 1"),
        ("?pos=0", "count from 1"),
        ("d1 d1", "lands on d2"),
        ("h1", "a to g"),
        ("dd4", "not a column"),
    ],
)
def test_invalid_moves_error_message(text, expected_message):
    with pytest.raises(ValueError, match=expected_message):
        read_argument(text, STANDARD)


@pytest.mark.parametrize(
    "transform",
    [
        str,
        lambda grid: "\ufeff\r\n" + grid.lower().replace("\n", "\r\n\r\n"),
        lambda grid: grid.replace(" ", "").rpartition("\n")[0],
        lambda grid: grid.replace(" ", "|"),
        lambda grid: grid.replace(" ", ","),
    ],
)
def test_grid_separators_and_line_endings(tmp_path, transform):
    for moves in "", naive.DRAWN, naive.LAST_STONE_WINS, *naive.generate_quiet_positions(25, 10):
        path = tmp_path / "grid"
        path.write_bytes(transform(str(Board(moves))).encode())
        assert read_argument(str(path), STANDARD)[:2] == (Board(moves), True)


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        (".......\n" * 5 + "...O...", "X starts"),
        ("X......\n" + ".......\n" * 5, "floating"),
        (".......\n" * 4 + "X......\nO......", "no game leads"),
        (".......\n" * 5, "has 5 rows"),
        ("......\n" * 6, "6 rows of 7"),
        ("44\n45", "several positions"),
        ("", "no position"),
        ('{"steps": []}', "needs `configuration`"),
        ("{", "not valid JSON"),
        (json.dumps(create_episode("12", Game(6, 5))), "of 6x5 connect 4, not 7x6"),
        (
            json.dumps(create_episode("12") | {"steps": create_episode("12")["steps"][::2]}),
            "step 1",
        ),
    ],
)
def test_invalid_file_error_message(tmp_path, content, expected_message):
    path = tmp_path / "p.txt"
    path.write_text(content)
    with pytest.raises(ValueError, match=expected_message):
        read_argument(str(path), STANDARD)


def test_commands_accept_all_input_formats(cli):
    (cli.directory / "e.json").write_text(json.dumps(create_episode("331", Game(5, 4)), indent=2))
    assert json.loads(cli("review", "e.json", "--json"))["moves"] == "331"
    grids = f"{Board('121212')}\n\n{Board('717171')}\nddee\n"
    lines = cli("analyze", "champion", "-", "--json", stdin=grids).splitlines()
    assert [json.loads(line)["best"] for line in lines[:2]] == [1, 7]
    assert json.loads(lines[2])["moves"] == "4455"
    mistakes = json.loads(cli("review", "ddec", "--json"))["mistakes"]
    assert [(entry["move"], entry["played"], entry["better"]) for entry in mistakes] == [(3, 5, 4)]


def test_evaluate_reads_third_party_formats(tmp_path):
    rows = [
        line.split() for line in (SUITE_DIRECTORY / "middle-medium.txt").read_text().splitlines()
    ]
    files = {"full": [], "pons": [], "uci": [], "refmoves": []}
    for moves, score, *scores in rows[:60]:
        board = Board(moves)
        best_score = int(score)
        cells = ["bxo"[board.grid()[5 - row][column]] for column in range(7) for row in range(6)]
        first_player_score = best_score * (-1) ** len(moves)
        uci_label = {1: "win", 0: "draw", -1: "loss"}[np.sign(first_player_score)]
        column_scores = [-99 if field == "-" else int(field) for field in scores]
        record = {
            "board": board.grid().ravel().tolist(),
            "score": best_score,
            "move score": column_scores,
        }
        files["full"].append(" ".join([moves, score, *scores]))
        files["pons"].append(f"{moves} {score}")
        files["uci"].append(",".join([*cells, uci_label]))
        files["refmoves"].append(json.dumps(record))
    for name, lines in files.items():
        (tmp_path / name).write_text("\n".join(lines))
    evaluation = agents.evaluate(
        lambda board, _: board.legal_moves[0], *(tmp_path / name for name in files)
    )
    counts = [row["mistakes"] for row in evaluation["files"]]
    assert counts == [counts[0]] * 4
    assert 0 < counts[0] < 60


def format_grid(board, symbols, separator=" ", left="", right=""):
    return [left + separator.join(symbols[cell] for cell in row) + right for row in board.grid()]


GRID_STYLES = {
    "dashes": lambda board: format_grid(board, "-XO"),
    "digits": lambda board: format_grid(board, "012", ""),
    "signs": lambda board: format_grid(board, ["0", "1", "-1"], ", ", "[", "],"),
    "blank cells": lambda board: ["_" * 15, *format_grid(board, " XO", "|", "|", "|"), "-" * 15],
    "spreadsheet": lambda board: format_grid(board, ["", "x", "o"], ";"),
    "rules": lambda board: [
        line
        for row in format_grid(board, "012", " | ", "| ", " |")
        for line in ("+---" * 7 + "+", row)
    ],
    "dashed borders": lambda board: [
        "-------",
        *format_grid(board, ".xo", ""),
        "-------",
        "0123456",
    ],
    "labels": lambda board: [
        "  a b c d e f g",
        *(f"{6 - i} {row}" for i, row in enumerate(format_grid(board, ".XO"))),
    ],
    "heading": lambda board: ["1 2 3 4 5 6 7", *format_grid(board, "_XO")],
    "numpy": lambda board: [str(board.grid().astype(float))],
    "numpy repr": lambda board: [repr(board.grid())],
    "nested list": lambda board: [str(board.grid().tolist())],
    "flat list": lambda board: [str(board.grid().ravel().tolist())],
    "observation": lambda board: [json.dumps({"board": board.grid().ravel().tolist(), "mark": 1})],
}


@pytest.mark.parametrize("style", GRID_STYLES)
def test_grid_styles(tmp_path, style):
    boards = [
        Board(moves) for moves in ("4", "44", "1111117", *naive.generate_quiet_positions(25, 6))
    ]
    text = "\n".join(line for board in boards for line in GRID_STYLES[style](board))
    assert [position.board for position in parse_text(tmp_path, text)] == boards


def test_custom_symbols_require_unambiguous_first_player(tmp_path):
    (position,) = parse_text(tmp_path, "\n".join(format_grid(Board("445"), "⚪🟡🔴", "")))
    assert position.board == Board("445")
    with pytest.raises(ValueError, match="either of r and y may have moved first"):
        parse_text(tmp_path, "\n".join(format_grid(Board("45"), ".RY")))


def convert_to_zero_based(moves):
    return "".join(str(int(digit) - 1) for digit in moves)


def test_detect_zero_based_columns(tmp_path, caplog):
    rows = [line.split() for line in (SUITE_DIRECTORY / "begin-easy.txt").read_text().splitlines()]
    ambiguous_rows = [row for row in rows if not set(row[0]) & set("17")][:6]

    def read_moves(lines):
        return [position.board.moves for position in parse_text(tmp_path, "\n".join(lines))]

    lines_with_zero = [", ".join(convert_to_zero_based(moves)) for moves, *_ in rows[:9]]
    assert read_moves(lines_with_zero) == [row[0] for row in rows[:9]]
    expected_moves = [row[0] for row in ambiguous_rows]
    zero_based_lines = [
        f"{convert_to_zero_based(moves)} {score}" for moves, score, *_ in ambiguous_rows
    ]
    assert read_moves(zero_based_lines) == expected_moves
    assert caplog.text.count("counted from 0") == 2
    one_based_lines = [f"{moves} {score}" for moves, score, *_ in ambiguous_rows]
    assert read_moves(one_based_lines) == expected_moves


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("4450\n4457", "line 1 has a 0 and line 2 a 7"),
        ("3 -1", "fit columns counted from 0 better"),
        ("447 2\n#N/A 3", "line 2: #N/A is a spreadsheet's error value"),
        ("447,#REF!", "#REF! is a spreadsheet's error value"),
        ("ddex\n447", "line 1"),
        ("N/A 3\n447 2", "line 1"),
        ("my notes", "line 1"),
        ("moves,score\nabout 447,2\n447,2", "line 2"),
        ("about 447 2\n447 2", "line 1"),
        ("447 (2)", "ambiguous"),
        ("moves,score\n447,x", "expected scores"),
        (",".join(format_grid(Board("1212121"), ["0", "-1", "1"], ",")) + ",-1", "finished game"),
        ('[Event "x"]\n\n{44}', "does not end with a result"),
    ],
)
def test_ambiguous_line_error_message(tmp_path, text, expected_message):
    with pytest.raises(ValueError, match=expected_message):
        parse_text(tmp_path, text)


@pytest.mark.parametrize(
    "text",
    [
        "7777773 -2",
        "7777773 -31002",
        "```csv\nsep=;\n7777773;-2\n```",
        "s7,s6,s5,s4,s3,s2,s1,moves\n-,-4,-3,-2,-2,-3,-4,7777773",
        "7777773 -2 1811 263",
        "7777773 -4 -3 -2 -2 -3 -4 -1000",
        "7777773,-2,-4,-3,-2,-2,-3,-4,",
        "Positions of week 3\n\nid;score;moves;note\n1;-2.0;7777773;a, b",
        ',moves,score\n0,"7,7,7,7,7,7,3",-2',
    ],
)
def test_score_layouts(tmp_path, text):
    (position,) = parse_text(tmp_path, text)
    assert (position.board.moves, position.scores.score) == ("7777773", -2)


def test_uci_header_selects_columns(tmp_path):
    cells = {f"{letter}{row}": "b" for row in range(1, 7) for letter in "gfedcba"}
    row = {"class": "win", "note": "a b", **cells, "c1": "x"}
    (position,) = parse_text(tmp_path, f"{','.join(row)}\n{','.join(row.values())}")
    assert (position.board, position.scores.score) == (Board("3"), -1)


def test_title_is_not_parsed_as_header(tmp_path):
    assert parse_text(tmp_path, "Positions of week 3\n4 4 5 7")[0].board.moves == "4457"


def test_url_ignores_other_parameters():
    url = "https://example.org/?moves=4453&undone-moves=5&level=2"
    assert read_argument(url, STANDARD).board.moves == "4453"


@pytest.mark.parametrize(
    ("line", "subject"),
    [("4455 -3", "the position"), ("1212127 18 1 18 1 -18 -18 -18 -18", "column 3")],
)
def test_evaluate_rejects_incorrect_score(tmp_path, line, subject):
    path = tmp_path / "solved.txt"
    path.write_text(f"7 2\n{line}")
    with pytest.raises(ValueError, match=f"line 2: the stated score .* contradicts {subject}"):
        agents.evaluate("random", path)


def test_forfeited_episode_result(tmp_path):
    connectx = create_episode("445") | {"rewards": [0, None], "statuses": ["DONE", "TIMEOUT"]}
    arena = {
        "configuration": {"openSpielGameParameters": {"rows": 6}},
        "steps": [],
        "info": {"actionHistory": ["3", "3", "4"]},
        "rewards": [-1, 1],
        "statuses": ["DONE", "DONE"],
    }
    positions = parse_text(tmp_path, json.dumps([connectx, arena, create_episode("445")], indent=1))
    assert [(position.board.moves, position.result) for position in positions] == [
        ("445", "1-0"),
        ("445", "0-1"),
        ("445", None),
    ]


@pytest.mark.parametrize("name", ["cup", "cup/games.jsonl", "cup/games.pgn"])
def test_commands_accept_tournament_games(cli, name):
    cli("tournament", "random", "alphabeta,depth=1", "--board", "5x4", "--games", 4, "--out", "cup")
    games = [
        json.loads(line) for line in (cli.directory / "cup/games.jsonl").read_text().splitlines()
    ]
    reviews = [json.loads(line) for line in cli("review", name, "--json").splitlines()]
    assert [(review["moves"], review["result"]) for review in reviews] == [
        (game["moves"], game["result"]) for game in games
    ]
    move_count = sum(len(game["moves"]) - game["opening"] for game in games)
    assert len(cli("solve", name, "--json").splitlines()) == move_count
    evaluation = json.loads(cli("evaluate", "perfect", name, "--board", "5x4", "--json"))
    assert evaluation["positions"] == move_count
    assert str(Board(games[2]["moves"], Game(5, 4))) in cli("explore", name, "--game", 3)
    assert cli("replay", name) == cli("replay", "cup")
    output = cli("tournament", "random", "random", "--board", "5x4", "--openings", name, "--json")
    assert json.loads(output)["games"] == 4


def test_invalid_batch_produces_no_output(cli):
    text = "44\n45\n1212121\n"
    (cli.directory / "p.txt").write_text(text)
    for source in "p.txt", "-":
        output, (error,) = cli.run_process("solve", source, stdin=text, status=1)
        assert output == ""
        assert "line 3" in error


def test_stdin_streams_line_by_line(cli):
    process = cli.start("analyze", "random", "-", "--json")
    for moves in "44", "45":
        process.stdin.write(f"{moves}\n")
        process.stdin.flush()
        assert json.loads(process.stdout.readline())["moves"] == moves


def test_reference_field_formats(cli, reference_data):
    cli.directory = reference_data / "field"
    for case in json.loads((cli.directory / "expected.json").read_text()):
        expected = case["expect"].get("read_from_1", case["expect"])
        stdin = (cli.directory / case["file"]).read_text() if case.get("stdin") else ""
        if expected.get("finished"):
            assert "finished game" in cli.run(*case["command"], status=1)[1][0]
            continue
        lines = [json.loads(line) for line in cli(*case["command"], stdin=stdin).splitlines()]
        actual = lines[0]
        if case["command"][0] == "solve":
            actual = {
                "scores": [line["score"] for line in lines],
                "column_scores": [
                    [column and column["score"] for column in line["columns"]] for line in lines
                ],
                "moves": [line["moves"] for line in lines],
            }
        keys = expected.keys() - {"right_or_refused", "cause"}
        for key in keys:
            assert actual[key] == expected[key], case["file"]
