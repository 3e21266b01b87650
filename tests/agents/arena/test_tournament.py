import csv
import itertools
import json
import multiprocessing
import shutil
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from agents import load_agent, register_agent
from agents.arena.game_log import read_games
from agents.arena.match import GameRecord
from agents.arena.openings import generate_random_openings, read_openings, remove_mirror_images
from agents.arena.rounds import run_tournament
from agents.arena.schedule import Schedule
from agents.arena.sprt import Sprt
from agents.arena.standings import TournamentResults
from agents.arena.stored_games import get_last_board
from agents.evaluation.solved import read_solved_positions
from agents.players.specs import read_specs
from agents.utils import workers
from envs import Board, Game, rules
from envs.game import STANDARD
from nnet import threads
from tests import naive
from tests.conftest import STORED

THREE_SPECS = ["random", "mcts,nodes=20", "champion,nodes=3"]


def play_tournament(directory, specs=THREE_SPECS, openings=None, workers=1, **options):
    schedule = Schedule(read_specs(specs), openings or generate_random_openings(4, 0), **options)
    *_, results = run_tournament(schedule, output_directory=directory, workers=workers)
    entries = map(json.loads, (directory / "games.jsonl").read_text().splitlines())
    games = [
        (entry["first"], entry["second"], entry["moves"], entry["result"]) for entry in entries
    ]
    return results.compute_standings(), games


def test_each_pairing_plays_each_opening_from_both_seats(tmp_path):
    standings, games = play_tournament(tmp_path)
    assert (
        len(games) == len({(first, second, moves[:4]) for first, second, moves, _ in games}) == 24
    )
    assert set(Counter(moves[:4] for _, _, moves, _ in games).values()) == {6}
    for _, _, moves, result in games:
        assert result == {0: "1-0", 1: "0-1", None: "1/2-1/2"}[naive.find_winner(moves)]
    for agent in standings["agents"]:
        wins = sum(
            agent["name"] == {"1-0": first, "0-1": second}.get(result)
            for first, second, _, result in games
        )
        assert (agent["games"], agent["wins"]) == (16, wins)
    assert standings["agents"][0]["name"] == "champion,nodes=3"


def test_seat_scores_and_times_are_per_agent():
    schedule = Schedule(read_specs(["random,name=a", "random,name=b"]), ["445"])
    results = TournamentResults(schedule)
    results.add_game(schedule.get_game(0), GameRecord("4455663", "1-0", "", 3, (0.002, 0.010)))
    results.add_game(
        schedule.get_game(1), GameRecord("445566" + "1" * 6, "1/2-1/2", "", 3, (0.020, 0.005))
    )
    keys = "name", "score_as_first", "score_as_second", "ms_per_move"
    actual = [tuple(agent[key] for key in keys) for agent in results.compute_standings()["agents"]]
    assert actual == [("a", 1, 0.5, 7 / (2 + 5)), ("b", 0.5, 0, 30 / (2 + 4))]


def test_gauntlet_has_first_agent_in_every_game(tmp_path):
    _, games = play_tournament(tmp_path, gauntlet=True)
    assert len(games) == 16
    assert all("random" in game[:2] for game in games)


def test_full_board_result(tmp_path):
    _, games = play_tournament(
        tmp_path, ["random"] * 2, [naive.LAST_STONE_WINS[:41], naive.DRAWN[:41]]
    )
    assert [game[3] for game in games] == ["0-1", "0-1", "1/2-1/2", "1/2-1/2"]


def test_results_depend_only_on_seed(tmp_path):
    _, games = play_tournament(tmp_path / "a")
    assert play_tournament(tmp_path / "b", workers=2)[1] == games
    assert play_tournament(tmp_path / "c", seed=1)[1] != games
    log = tmp_path / "a/games.jsonl"
    log.write_bytes(log.read_bytes()[:1500])
    assert play_tournament(tmp_path / "a")[1] == games
    assert (tmp_path / "a/games.pgn").read_bytes() == (tmp_path / "b/games.pgn").read_bytes()


@pytest.mark.parametrize("ending", [b"\r\n", b"\r", b"\n\n"])
def test_resume_log_with_bom_and_other_line_endings(tmp_path, ending):
    specs = ["random,name=é", "random"]
    play_tournament(tmp_path, specs)
    log = tmp_path / "games.jsonl"
    saved = b"\xef\xbb\xbf" + log.read_bytes().replace(b"\n", ending)
    log.write_bytes(saved + b'{"game":9,"fi')
    *_, results = run_tournament(
        Schedule(read_specs(specs), generate_random_openings(5, 0)),
        output_directory=tmp_path,
        workers=1,
    )
    assert (results.loaded_count, results.game_count) == (8, 10)
    assert log.read_bytes().startswith(saved.rstrip())
    assert len(list(read_games(tmp_path))) == 10


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"opening": "4"}, "opening must be an integer"),
        ({"board": 76}, "COLUMNSxROWS"),
        ({"connect": "four"}, "connect"),
        ({"moves": "48"}, "not a column"),
    ],
)
def test_invalid_record_error_names_record(tmp_path, change, message):
    valid_entry = dict.fromkeys(("first", "second", "moves", "result", "reason"), "4")
    (tmp_path / "games.jsonl").write_text(
        f"{json.dumps(valid_entry)}\n{json.dumps(valid_entry | change)}\n"
    )
    with pytest.raises(ValueError, match=f"record 2.*{message}"):
        list(map(get_last_board, read_games(tmp_path)))


def test_conflicting_directory_is_not_modified(tmp_path):
    play_tournament(tmp_path)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(ValueError, match="differs in its seed"):
        play_tournament(tmp_path, seed=1)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_resume_tournament_format_1(tmp_path):
    shutil.copytree(STORED / "tournament_format_1", tmp_path / "old")
    standings, games = play_tournament(
        tmp_path / "old", ["random", "mcts"], generate_random_openings(2, 0)
    )
    assert standings["games"] == 4
    stored = (STORED / "tournament_format_1/games.jsonl").read_text().splitlines()
    assert [game[2] for game in games] == [json.loads(line)["moves"] for line in stored]


@pytest.mark.parametrize(("order", "verdict"), [(1, "better"), (-1, "not better")])
def test_sprt_stops_early(tmp_path, order, verdict):
    specs = ["alphabeta,depth=2", "random"][::order]
    standings, games = play_tournament(
        tmp_path, specs, generate_random_openings(200, 0), sprt=Sprt()
    )
    assert standings["sprt"]["verdict"] == verdict
    assert len(games) == standings["games"] < 200


def test_names_are_escaped_in_csv_and_pgn(tmp_path):
    play_tournament(tmp_path, ["random,name==1+1", 'random,name=a"b\\'])
    rows = csv.DictReader((tmp_path / "standings.csv").read_text().splitlines())
    assert {row["name"] for row in rows} == {"'=1+1", 'a"b\\'}
    assert '[White "a\'b/"]' in (tmp_path / "games.pgn").read_text()


@pytest.mark.parametrize("count", [250, 3000])
def test_random_openings_are_distinct_and_undecided(count):
    boards = list(map(Board, generate_random_openings(count, 3)))
    assert (
        len({rules.position_key(STANDARD, board.own, board.occupied) for board in boards}) == count
    )
    assert not any(
        board.is_over or rules.winning_moves(STANDARD, board.own, board.occupied)
        for board in boards
    )


def test_no_random_opening_is_won_in_two():
    agent = load_agent("champion,nodes=1")
    assert all(
        agent.analyse(Board(moves)).verdict.score != 18
        for moves in generate_random_openings(250, 0)
    )
    assert agent.analyse(Board("4455")).verdict.score == 18


def test_read_files_with_bom_comments_and_separators(tmp_path):
    (path := tmp_path / "f.txt").write_bytes(
        b'\xef\xbb\xbf44\r\n\r\n# mine\r\n4, 5\r\n"START";\r\n44'
    )
    assert read_openings(path) == ["44", "45", ""]
    path.write_text("111111;-1;-;-1;-2;-2;-2;-2;-1\n;;;\n")
    assert read_solved_positions(path)[0].optimal_columns == set(range(1, 7))
    path.write_text("\n44 1 0 0 0 0 0 0 0")
    with pytest.raises(ValueError, match="line 2: the score 1 is not the best"):
        read_solved_positions(path)


def test_identical_agents_are_not_better(tmp_path):
    specs = ["champion,nodes=1"] * 2
    sprt = play_tournament(tmp_path, specs, generate_random_openings(200, 0), sprt=Sprt(-20, 0))[0][
        "sprt"
    ]
    assert (sprt["verdict"], sprt["elo"]) == ("not worse", 0)
    assert "better" not in sprt["words"]
    assert f"+0 ± {sprt['margin']:.0f} Elo, with an LLR of {sprt['llr']:+.2f}" in sprt["words"]


def test_read_openings_with_scores_and_mirror_images(tmp_path):
    (path := tmp_path / "f.txt").write_text("4 5\n43\n3556 3\n7 2\n12,-3\n64 0 -4 -5 -3 0 -4 0 -5")
    assert read_openings(path) == ["45", "43", "3556", "7", "12", "64"]
    assert remove_mirror_images(read_openings(path), STANDARD) == ["45", "3556", "7", "12", "64"]


@pytest.mark.parametrize("row", ["1,4453", "1,12", "44 53", "4453,1,2", "12 345"])
def test_multi_digit_fields_are_ambiguous(tmp_path, row):
    (path := tmp_path / "f.txt").write_text(row)
    with pytest.raises(ValueError, match=r"line 1: .* is ambiguous"):
        read_openings(path)


def test_concurrent_tournaments_are_isolated(tmp_path):
    (script := tmp_path / "slow.py").write_text(
        "import time\ndef act(obs):\n    time.sleep(0.02)\n    return obs.board.index(0)"
    )
    with ThreadPoolExecutor(1) as pool:
        slow_future = pool.submit(play_tournament, tmp_path / "slow", [str(script), "random"])
        for index in itertools.takewhile(lambda _: not slow_future.done(), itertools.count()):
            play_tournament(tmp_path / str(index), ["random"] * 2)
    assert [agent["forfeits"] for agent in slow_future.result()[0]["agents"]] == [0, 0]


def test_tournament_does_not_kill_caller_processes():
    updates = run_tournament(Schedule(read_specs(["random"] * 2), ["44"]), workers=2)
    next(updates)
    child = multiprocessing.get_context("spawn").Process(target=time.sleep, args=(60,))
    child.start()
    list(updates)
    child.join(0.2)
    survived = child.is_alive()
    child.kill()
    assert survived


def test_worker_count_is_limited_by_cores_and_tasks(monkeypatch):
    monkeypatch.setattr(threads, "count_cpus", lambda: 100)
    assert [workers.get_worker_count(*case) for case in [(640, 999), (None, 3), (2, 999)]] == [
        100,
        3,
        2,
    ]
    monkeypatch.setattr(workers, "os", SimpleNamespace(name="nt"))
    assert workers.get_worker_count(None, 999) == 61


def test_agent_count_is_validated_before_loading():
    with pytest.raises(ValueError, match="not 501"):
        read_specs(["missing.net"] * 501)


@pytest.mark.parametrize("workers", [1, 2])
def test_registered_callable_plays_by_name(tmp_path, workers):
    register_agent("Leftmost", lambda board, rng: board.legal_moves[0])
    _, games = play_tournament(tmp_path, ["leftmost", "leftmost,name=twin"], ["44"], workers)
    assert [moves for _, _, moves, _ in games] == ["441111112222223"] * 2
    with pytest.raises(ValueError, match="not built in"):
        register_agent("Random", print)


def test_small_game_opening_limit():
    game = Game(4, 4, 3)
    boards = [Board(moves, game) for moves in generate_random_openings(50, 0, game)]
    assert len({rules.position_key(game, board.own, board.occupied) for board in boards}) == 50
    with pytest.raises(ValueError, match="found only"):
        generate_random_openings(5000, 0, game)
