import random
from pathlib import Path

import pytest

import nnet
from agents import load_agent
from agents.players.specs import read_specs
from agents.utils.errors import UsageError
from envs import Board


def test_duplicate_names_are_numbered():
    specs = ["random", "mcts,nodes=5", "random", "AlphaBeta, Depth=2,name=random#1"]
    names = [entry.name for entry in read_specs(specs)]
    assert names == ["random#2", "mcts,nodes=5", "random#3", "random#1"]


def test_run_directory_with_comma_loads_latest(tmp_path):
    run_directory = tmp_path / "a, é"
    run_directory.mkdir()
    nnet.save(nnet.Network(42, [nnet.Layer(1, "tanh")], seed=0), run_directory / "latest.net")
    assert load_agent(f"{run_directory},nodes=7").analyse(Board()).nodes == 7


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("champoin", "did you mean 'champion'"),
        ("champion,node=5", "did you mean 'nodes'"),
        ("champion,nodes=0", "nodes must be a whole number"),
        ("champion,ms=nan", "ms must be a number"),
        ("champion,nodes=5,level=5", "only one of"),
        ("alphabeta,6", "key=value"),
        ("alphabeta,depth=99", "up to 14"),
        ("random,ladder=true", "needs a run directory"),
        ("random,name=a\nb", "one line"),
    ],
)
def test_invalid_spec_error_message(spec, message):
    with pytest.raises(UsageError, match=message):
        load_agent(spec)


AGENT_SPECS = [
    "champion,nodes=1",
    "champion",
    "champion,ms=5",
    "champion,level=7",
    "alphabeta,depth=1",
    "mcts",
    "perfect",
]


@pytest.mark.parametrize("spec", AGENT_SPECS)
def test_immediate_win_and_block(spec):
    agent, rng = load_agent(spec), random.Random(0)
    assert {agent(Board("445566"), rng) for _ in range(5)} <= {2, 6}
    assert agent(Board("12121"), rng) == 0
    with pytest.raises(ValueError, match="is over"):
        agent(Board("1212121"), rng)


def test_path_object_overrides_agent_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    nnet.save(nnet.Network(42, [nnet.Layer(1, "tanh")], seed=0), "random")
    assert load_agent(Path("random")).network.inputs == 42


def test_mapping_key_is_not_parsed_as_spec():
    names = ["lambda=0.5, seed=1", "mcts,nodes=5"]
    specs = read_specs(dict.fromkeys(names, "mcts,nodes=7"))
    assert [(spec.name, spec.options) for spec in specs] == [(name, {"nodes": 7}) for name in names]
