"""An outside model under the search, against the fused search of the same network."""

import pickle
import random

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import agents
import nnet
from agents.arena.interleaving import play_interleaved
from agents.players.random_games import play_random_game
from agents.value.encodings import Encoding
from envs import Board, Game
from envs.game import STANDARD
from envs.observations import observe

# Multiples of 1/256, so that every sum is exact in float32, in any order and in any batch.
WEIGHTS = np.random.default_rng(0).integers(-12, 13, (6, 7)).astype(np.float32) / 256


def evaluate_linear(observations):
    return np.einsum("nrc,rc->n", observations[..., 0] - observations[..., 1], WEIGHTS)


@pytest.fixture(scope="module")
def network():
    """The `stones` network that computes `evaluate_linear`."""
    return nnet.Network.from_weights([nnet.Layer(1, "linear")], [WEIGHTS.reshape(1, 42)])


@pytest.fixture(scope="module")
def boards():
    rng = random.Random(3)
    return [board for _ in range(8) for board in play_random_game(STANDARD, rng)]


class RecordingModel:
    def __init__(self):
        self.batch_sizes = []

    def __call__(self, observations):
        self.batch_sizes.append(len(observations))
        return evaluate_linear(observations)


def save_onnx(path, shape, nodes=None, outputs=(("value", ["n"]),), **options):
    weights = np.stack([WEIGHTS, -WEIGHTS], axis=0 if shape[1] == 2 else -1)
    nodes = nodes or [
        helper.make_node("Flatten", ["board"], ["flat"]),
        helper.make_node("MatMul", ["flat", "weights"], ["value"]),
        helper.make_node("Identity", ["flat"], ["policy"]),
    ]
    graph = helper.make_graph(
        nodes,
        "linear",
        [helper.make_tensor_value_info("board", TensorProto.FLOAT, shape)],
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, size) for name, size in outputs],
        [numpy_helper.from_array(weights.ravel(), "weights")],
    )
    model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 17)])
    onnx.save(model, path, **options)
    return path


@pytest.mark.parametrize("nodes", [1, 130])
def test_model_gets_the_analyses_of_the_same_network(network, boards, nodes):
    native = agents.NetworkAgent(network, nodes)
    model_agent = agents.ModelAgent(evaluate_linear, nodes, batch_size=50)
    for board in boards[::9]:
        assert model_agent.analyse(board) == native.analyse(board)
    bitboards = [board.own for board in boards], [board.occupied for board in boards]
    assert model_agent.choose_all(*bitboards).tolist() == native.choose_all(*bitboards).tolist()
    values = model_agent.evaluate_moves(*bitboards)
    np.testing.assert_array_equal(values, native.evaluate_moves(*bitboards))
    for board, row in zip(boards[::9], values[::9], strict=True):
        expected = {column: each.value for column, each in native.analyse(board).columns.items()}
        assert {column: value for column, value in enumerate(row) if value == value} == expected
    rngs = [random.Random() for _ in boards]
    assert model_agent.decide_all(boards, rngs) == list(
        map(native.decide, boards, rngs, strict=True)
    )


def test_observations_are_those_of_the_environment():
    def record_inputs(observations):
        batches.append(observations)
        return np.zeros(len(observations))

    batches = []
    board = Board("443")
    agents.ModelAgent(record_inputs, nodes=1, tactics=False)(board)
    (observations,) = batches
    assert observations.dtype == np.float32
    planes = [observe(child, child.player)[0] for child in map(board.play, range(7))]
    expected = {view.tobytes() for each in planes for view in (each, each[:, ::-1])}
    assert {each.astype(np.int8).tobytes() for each in observations} == expected


def test_interleaved_games_equal_games_in_turn(network):
    """The wins that either side proves are converted from its cache, as in a single game."""
    opponent = agents.load_agent("champion,nodes=30")
    native = agents.NetworkAgent(network, 30)
    model_agent = agents.ModelAgent(evaluate_linear, 30)
    openings = [Board(f"{first}{second}") for first in "1234" for second in "1234567"]

    def list_setups(agent):
        pairs = [(agent, opponent), (opponent, agent), (agent, agents.load_agent("random"))]
        return [(*pair, board, random.Random(1)) for pair in pairs for board in openings]

    expected = [agents.play_game(*setup)[:4] for setup in list_setups(native)]
    assert [record[:4] for record in play_interleaved(list_setups(model_agent))] == expected


def test_commands_batch_the_calls_and_agree_with_the_network(network):
    def run_calls(agent):
        evaluation = agents.evaluate(agent)
        players = {"linear": agent, "opponent": "alphabeta,depth=2"}
        standings = agents.tournament(players, games=200, seed=1, workers=1)
        return (
            [row["mistakes"] for row in evaluation["files"]],
            agents.exploit(agent, stones=14, start="44444155", workers=1),
            [(row["name"], row["score"]) for row in standings["agents"]],
            list(agents.selfplay(agent, 100, workers=1))[-1]["values"],
        )

    model = RecordingModel()
    assert run_calls(agents.ModelAgent(model, 3)) == run_calls(agents.NetworkAgent(network, 3))
    assert max(model.batch_sizes) <= 1024
    assert np.mean(model.batch_sizes) > 200


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (lambda x: np.zeros((len(x), 7)), r"returned shape \(14, 7\); expected 14 numbers"),
        (lambda x: 0.5, r"returned shape \(\); expected 14 numbers"),
        (lambda x: np.full(len(x), np.nan), "returned NaN; values must be from -1 to 1"),
        (lambda x: np.full((len(x), 1), -1.5), "returned -1.5; values must be from -1 to 1"),
        (lambda x: None, "returned a NoneType; expected 14 numbers"),
        (lambda x: (np.zeros((len(x), 7)), np.zeros(len(x))), "returned a tuple; expected 14"),
    ],
)
def test_invalid_outputs_are_named(model, message):
    with pytest.raises((TypeError, ValueError), match=message):
        agents.ModelAgent(model)(Board())


def test_model_agent_is_bound_to_its_game_and_can_be_pickled():
    agent = pickle.loads(pickle.dumps(agents.ModelAgent(evaluate_linear, 5)))
    assert agent.analyse(Board()).nodes == 5
    with pytest.raises(ValueError, match="this model plays 7x6 connect 4, not 5x4"):
        agent(Board(game=Game(5, 4, 4)))


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        (["n", 6, 7, 2], {}),
        (["n", 2, 6, 7], {"outputs": [("policy", ["n", 84]), ("value", ["n"])]}),
        ([3, 2, 6, 7], {"outputs": [("value", [3])]}),
        (["n", "rows", "columns", 2], {"save_as_external_data": True, "size_threshold": 0}),
    ],
)
def test_onnx_layouts_give_the_same_analyses(tmp_path, network, boards, shape, options):
    agent = agents.load_agent(f"{save_onnx(tmp_path / 'Model.ONNX', shape, **options)},nodes=9")
    agent = pickle.loads(pickle.dumps(agent))
    native = agents.NetworkAgent(network, 9)
    for board in boards[::15]:
        assert agent.analyse(board) == native.analyse(board)


def test_exported_network_plays_as_the_original(cli, boards):
    """The output of a `features` network is for the first player."""
    assert Encoding(STANDARD).is_for_first_player
    cli("export", "champion", "--onnx", "champion.onnx")
    exported = agents.load_agent(f"{cli.directory / 'champion.onnx'},nodes=1")
    native = agents.load_agent("champion,nodes=1")
    bitboards = [board.own for board in boards], [board.occupied for board in boards]
    expected = native.evaluate_moves(*bitboards)
    np.testing.assert_allclose(exported.evaluate_moves(*bitboards), expected, atol=1e-4)
    assert "champion.onnx" in cli("tournament", "champion.onnx,nodes=2", "random", "--games", 2)


def test_unusable_onnx_files_get_one_line(cli):
    (cli.directory / "text.onnx").write_text("not a model")
    save_onnx(cli.directory / "flat.onnx", ["n", 84])
    save_onnx(cli.directory / "policy.onnx", ["n", 6, 7, 2], outputs=[("policy", ["n", 84])])
    save_onnx(cli.directory / "small.onnx", ["n", 4, 5, 2])
    save_onnx(cli.directory / "op.onnx", ["n", 6, 7, 2], [helper.make_node("X", [], ["value"])])
    for arguments, status, message in [
        (["text.onnx"], 1, "text.onnx: invalid ONNX model"),
        (["flat.onnx"], 1, "its input has shape (n, 84); expected (n, rows, columns, 2) or"),
        (
            ["policy.onnx"],
            1,
            "expected one output of shape (n) or (n, 1), the values; found (n, 84)",
        ),
        (["small.onnx", "--board", "7x6"], 2, "small.onnx plays on 5x4, not on 7x6"),
        (["op.onnx"], 1, "op.onnx cannot be loaded"),
    ]:
        _, errors = cli.run("analyze", *arguments, status=status)
        assert message in errors[-1]
        assert len(errors) == 1 or status == 2
