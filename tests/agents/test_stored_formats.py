"""Backward compatibility with files written by earlier versions."""

import shutil

import agents
from agents.interactive.history import History
from agents.training.provenance import read_provenance
from agents.training.state import load_state
from envs import Game
from tests.conftest import STORED


def copy_fixture(name, directory):
    return shutil.copytree(STORED / name, directory / name)


def test_resume_run_format_2(tmp_path):
    run = agents.Run(copy_fixture("sweep_format_1/lambda-0.5_seed-1", tmp_path))
    assert run.agent(nodes=1).game is Game(4, 4)
    first, *_, last = agents.train(run.folder, {"games": 3})
    assert (first.totals.games, first.totals.learned, last.totals.games) == (2, 15, 3)
    assert (last.settings.lambda_, last.settings.takebacks, last.set_aside) == (0.5, 2, ())


def test_extend_sweep_format_1(tmp_path):
    sweep = copy_fixture("sweep_format_1", tmp_path)
    stored_row, new_row = agents.sweep(sweep, {"lambda": [1]}, workers=1)
    assert (stored_row["lambda"], stored_row["mistakes"]) == (0.5, 0.344)
    assert (new_row["lambda"], new_row["games"]) == (1, 2)


def test_extend_tournament_format_2(tmp_path):
    directory = copy_fixture("tournament_format_2", tmp_path)
    players = ["random", "alphabeta,depth=1"]
    before = (directory / "games.jsonl").read_bytes()
    standings = agents.tournament(players, 6, out=directory, board="6x5", workers=1)
    assert (standings["loaded"], standings["played"]) == (4, 2)
    assert (directory / "games.jsonl").read_bytes().startswith(before)


def test_load_history_format_1(home):
    shutil.copytree(STORED / "history_format_1", home)
    history = History()
    assert [(game.moves, game.result) for game in history.list_games()] == [
        ("44", None),
        ("1212121", "1-0"),
    ]
    assert (history.list_unsolved_mistakes("7x6", 4), history.list_attempts()) == (
        ["12121", ""],
        [(870, 0)],
    )
    assert not history.error_message


def test_extend_tournament_format_3(tmp_path):
    directory = copy_fixture("tournament_format_3", tmp_path)
    standings = agents.tournament(["random", "alphabeta,depth=1"], 4, out=directory, workers=1)
    assert (standings["loaded"], standings["played"]) == (2, 2)


def test_resume_preserves_provenance(tmp_path):
    run = copy_fixture("run_format_2", tmp_path)
    agents.train(run, {"games": 6})
    stages = read_provenance(run).stages
    assert [(stage.games, stage.settings.lambda_) for stage in stages] == [
        (0, 0.9),
        (2, 0.5),
        (4, 0.5),
    ]


def test_resume_run_format_3(tmp_path):
    run = copy_fixture("run_format_3", tmp_path)
    first, *_, last = agents.train(run, {"games": 6})
    assert (first.totals.games, last.totals.games, last.set_aside) == (4, 6, ())
    assert (last.settings.replicas, last.settings.teacher) == (2, "champion")
    assert [replica.counters.games for replica in load_state(run / "state.npz").replicas] == [3, 3]
