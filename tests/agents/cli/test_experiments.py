import json
import random

import onnxruntime
import pytest

import agents
from agents.value.champion import load_champion
from envs import Board


def test_selfplay_writes_games_that_replay_opens(cli):
    cli("selfplay", "champion,nodes=3", "--games", 25, "--out", "g.jsonl")
    lines = [json.loads(line) for line in (cli.directory / "g.jsonl").read_text().splitlines()]
    assert len({line["moves"][:4] for line in lines}) == len(lines) == 25
    assert lines[-1]["moves"] in cli("replay", "g.jsonl", 25)
    repeated = agents.selfplay("champion,nodes=3", 25, workers=1)
    assert [line["values"] for line in repeated] == [line["values"] for line in lines]
    for line in lines:
        assert len(line["values"]) == len(line["moves"])
        assert line["values"][3:5].count(None) == 1
        assert line["values"][-1] == (line["result"] != "1/2-1/2")
    (cli.directory / "mine.jsonl").write_text("{}")
    _, errors = cli.run("selfplay", "random", "--out", "mine.jsonl", status=1)
    assert "--force" in errors[0]


def test_selfplay_refuses_a_file_that_cannot_load(tmp_path):
    (tmp_path / "bot.py").write_text("import no_such_module")
    with pytest.raises(ValueError, match=r"cannot be loaded.*no_such_module"):
        next(agents.selfplay(tmp_path / "bot.py", 1))


def test_onnx_export_takes_encoded_boards(cli):
    for _ in range(2):
        cli("export", "champion,nodes=1", "--onnx", "c.onnx")
    inputs = agents.encode([Board(), Board("4453")])
    (values,) = onnxruntime.InferenceSession(cli.directory / "c.onnx").run(None, {"inputs": inputs})
    assert values == pytest.approx(load_champion().predict(inputs), abs=1e-5)
    (cli.directory / "c.onnx").write_text("my own model")
    cli("export", "champion", "--onnx", "c.onnx", status=1)


def test_changed_closure_refuses_stored_games(tmp_path):
    def create_agent_near(column):
        return lambda board, rng: min(board.legal_moves, key=lambda c: abs(c - column))

    def play(column):
        players = {"mine": create_agent_near(column), "other": "random"}
        return agents.tournament(players, 4, out=tmp_path, workers=1)

    assert [play(3)["played"] for _ in range(2)] == [4, 0]
    with pytest.raises(ValueError, match="differs in its agents"):
        play(0)


def test_callables_run_in_worker_processes():
    def last(board, rng):
        assert isinstance(rng, random.Random)
        return board.legal_moves[-1]

    def get_scores(workers):
        standings = agents.tournament([last, last, "random"], 10, workers=workers)
        return {agent["name"]: agent["score"] for agent in standings["agents"]}

    assert get_scores(2) == get_scores(1)
    assert get_scores(1).keys() == {"last#1", "last#2", "random"}
