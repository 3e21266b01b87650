"""Agents embedded in another program."""

import json
import random
import subprocess
import sys
import time

import gymnasium
import numpy as np
import pytest

import agents
from agents.players.external.protocol import answer_requests
from envs import Board, Game


@pytest.fixture
def clock_readings(monkeypatch):
    """A clock that advances a millisecond at each reading."""
    readings = []

    def read_clock():
        readings.append(len(readings) + 1)
        return readings[-1] / 1000

    monkeypatch.setattr(time, "perf_counter", read_clock)
    return readings


@pytest.mark.parametrize("spec", ["champion,nodes=900", "champion,level=10", "mcts,nodes=900"])
def test_time_limit_caps_node_budget(spec, clock_readings):
    unlimited, loose_limit, time_limited = (
        agents.load_agent(spec + time_option).analyse(Board("44"), random.Random(0))
        for time_option in ("", ",ms=5000", ",ms=1.5")
    )
    assert loose_limit == unlimited
    assert time_limited.nodes < unlimited.nodes / 2


def test_depth_limit_applies_with_time_limit():
    board = Board("4453")
    depth_limited, time_limited = (
        agents.load_agent(f"alphabeta,depth=3{time_option}") for time_option in ("", ",ms=60000")
    )
    assert time_limited.analyse(board).columns == depth_limited.analyse(board).columns


@pytest.mark.parametrize(
    "spec", ["champion,nodes=100000", "champion,ms=900", "mcts,nodes=100000", "alphabeta,depth=13"]
)
@pytest.mark.parametrize("clock", ["20 60000", "0 440"])
def test_engine_respects_time_control(spec, clock, clock_readings):
    (answer,) = answer_requests([f"move start {clock}"], agents.load_agent(spec), Game())
    assert answer.startswith("bestmove")
    assert 10 < len(clock_readings) <= 20


@pytest.mark.parametrize(
    "spec", ["champion,level=3", "champion,level=10", "mcts", "alphabeta", "perfect", "random"]
)
def test_rng_argument_is_optional(spec):
    assert agents.load_agent(spec)(Board("444444")) in {0, 1, 2, 4, 5, 6}


@pytest.mark.parametrize("option", ["level=3", "ms=5", "nodes=100"])
def test_onnx_export_rejects_search_options(cli, option):
    _, (error,) = cli.run("export", f"champion,{option}", "--onnx", "a.onnx", status=2)
    assert f"cannot carry {option.partition('=')[0]}" in error
    assert not (cli.directory / "a.onnx").exists()


def test_analyze_without_values_reports_null(cli):
    record = json.loads(cli("analyze", "random", "44", "--json"))
    assert (record["value"], record["score"], record["columns"]) == (None, None, [None] * 7)
    assert "even" not in cli("analyze", "random", "44")


def test_move_imports_no_environment_library():
    code = (
        "import sys, agents, envs; agents.load_agent('champion,level=3')(envs.Board());"
        "agents.PolicyAgent(lambda observation, mask: 0)(envs.Board());"
        "print({'gymnasium', 'pettingzoo'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_policy_observation_matches_environment():
    def record_observation(observation, action_mask):
        observations.append((observation.tolist(), action_mask.tolist()))
        return np.array(3)

    observations = []
    env = gymnasium.make("envs:DropFour-v0", seat="second")
    observation, info = env.reset(options={"position": "1111112"})
    assert agents.PolicyAgent(record_observation)(Board("1111112")) == 3
    assert observations == [(observation.tolist(), info["action_mask"].tolist())]


def test_policy_full_column_is_forfeit_and_mistake():
    agent = agents.PolicyAgent(lambda observation, action_mask: 0)
    assert agents.play_game(agent, agent, Board(), random.Random(0))[:2] == ("111111", "0-1")
    assert agents.evaluate(agent)["mistakes"] == agents.evaluate(lambda board, rng: 0)["mistakes"]
