import json
import shutil

import numpy as np
import pytest

import agents
from agents.arena.game_log import read_games
from agents.arena.ratings import fit_ratings
from tests.conftest import STORED


def play_leftmost(board, rng):
    return board.legal_moves[0]


def play_tournament(specs, games, **options):
    return agents.tournament(specs, games, empty_board=True, workers=1, **options)


def list_games(directory):
    return sorted((game["first"], game["second"], game["moves"]) for game in read_games(directory))


@pytest.fixture(autouse=True)
def skip_figure(monkeypatch):
    monkeypatch.setattr("agents.arena.records.TournamentRecords.write_figure", lambda *_: None)


def test_repeated_games_are_one_observation():
    specs = ["champion,nodes=1", play_leftmost]
    single, repeated = (play_tournament(specs, games, sprt=(0, 200)) for games in (2, 60))
    assert (repeated["games"], repeated["distinct_games"]) == (60, 2)
    assert repeated["agents"][0]["wins"] == 60
    assert repeated["sprt"] == single["sprt"]
    assert repeated["agents"][0]["margin"] == single["agents"][0]["margin"]


def test_duplicating_pairs_preserves_ratings():
    half_points = np.array([4, 4, 3, 2, 0, 4])
    expected = fit_ratings([(0, 1)], half_points)
    actual = fit_ratings([(0, 1)], np.tile(half_points, 7), distinct_counts=[6])
    np.testing.assert_allclose(actual, expected)


def test_extended_tournament_matches_uninterrupted_one(tmp_path):
    specs = ["random,name=a", "random,name=b", "random,name=c"]
    expected = play_tournament(specs, 6, out=tmp_path / "whole")
    play_tournament(specs[:2], 4, out=tmp_path / "parts")
    actual = play_tournament(specs, 6, out=tmp_path / "parts")
    assert (actual["loaded"], actual["played"], actual["distinct_games"]) == (4, 14, 18)
    assert list_games(tmp_path / "parts") == list_games(tmp_path / "whole")
    assert actual["agents"][0]["margin"] == expected["agents"][0]["margin"]
    assert {game["opening"] for game in read_games(tmp_path / "parts")} == {0}


def test_stored_tournament_keeps_its_openings(tmp_path):
    specs = ["random", "alphabeta,depth=1"]
    empty = shutil.copytree(STORED / "tournament_format_3_empty_board", tmp_path / "empty")
    other = shutil.copytree(STORED / "tournament_format_3", tmp_path / "other")
    with pytest.raises(ValueError, match="began with --empty-board"):
        agents.tournament(specs, 6, out=empty, workers=1)
    with pytest.raises(ValueError, match="began without --empty-board"):
        play_tournament(specs, 6, out=other)
    with pytest.raises(ValueError, match="only one of them"):
        play_tournament(specs, 6, openings="file")
    standings = play_tournament(specs, 6, out=empty)
    assert (standings["loaded"], standings["played"]) == (4, 2)


@pytest.mark.parametrize(("spec", "distinct_count"), [("champion,nodes=1", 1), ("random", 3)])
def test_selfplay_counts_distinct_games(cli, tmp_path, spec, distinct_count):
    output = cli("selfplay", spec, "--games", 3, "--empty-board", "--out", "g.jsonl")
    games = list(map(json.loads, (tmp_path / "g.jsonl").read_text().splitlines()))
    assert {game["opening"] for game in games} == {0}
    assert len({game["moves"] for game in games}) == distinct_count
    assert f"3 games, {distinct_count} distinct" in output
