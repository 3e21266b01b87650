"""No use of a public object may crash, hang or return a wrong result."""

import contextlib
import copy
import itertools
import math
import pickle
import random
from concurrent.futures import ThreadPoolExecutor

import gymnasium
import numpy as np
import pytest

import nnet
from agents import NetworkAgent, Solver, load_agent
from agents.players.levels import LevelledAgent
from agents.search.alphabeta import AlphaBeta
from agents.search.uct import UctAgent
from envs import Board, Game
from tests import naive

SPECS = ["champion,nodes=300", "champion,level=8", "perfect", "mcts", "alphabeta", "random"]
SMALL_NETWORK = nnet.Network(42, [nnet.Layer(3), nnet.Layer(1, "tanh")], seed=0)
WIN_IN_1 = Board("121212")


class FakeBoard:
    own = -1
    occupied = 2**62
    moves = ""
    is_over = False
    legal_moves = (0,)
    winner = None


ONE_TO_SIX = [1, 2, 3, 4, 5, 6]
POSITIVE_INTEGERS = [*ONE_TO_SIX, 5000, 2**31, 2**63 - 1, 2**70]
POSITIVE_NUMBERS = [*POSITIVE_INTEGERS, 2.5, True]
INTEGERS = [-(2**63), -3, -2, -1, 0, *POSITIVE_INTEGERS]
NUMBERS = [*INTEGERS, 2.5, math.nan, math.inf, True]
ARRAY = np.zeros((2, 3))
NON_VALUE_NETWORK = nnet.Network(900, [nnet.Layer(200), nnet.Layer(3)])
EDGE_VALUES = [
    *NUMBERS,
    None,
    "3",
    (),
    [1, 2],
    ARRAY,
    FakeBoard(),
    SMALL_NETWORK,
    NON_VALUE_NETWORK,
]


def is_listed(value, values):
    """Like `in`, but distinguishes True from 1 and accepts arrays."""
    return any(type(value) is type(other) and value == other for other in values)


def expect_rejection(value, parameter):
    """NumPy raises its own error, which names no parameter, for an array used as an integer."""
    pattern = f"{parameter}|scalar index" if value is ARRAY else parameter
    return pytest.raises((TypeError, ValueError), match=pattern)


def choose_columns(agent, boards):
    return [agent(board, random.Random(0)) for board in boards]


@pytest.mark.parametrize("spec", SPECS)
def test_agent_is_thread_safe(spec):
    agent = load_agent(spec)
    boards = list(map(Board, naive.generate_quiet_positions(16, 25)))
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(choose_columns, [agent] * 4, [boards] * 4))
    assert results == [choose_columns(load_agent(spec), boards)] * 4


def test_solver_is_thread_safe():
    boards = list(map(Board, naive.generate_quiet_positions(16, 25)))
    shared = Solver()
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(shared.scores, boards)) == list(map(Solver().scores, boards))


def test_solver_rejects_reentrant_call():
    solver = Solver(book=False, on_progress=lambda _: solver.score(Board("44")))
    with pytest.raises(RuntimeError, match="on_progress"):
        solver.score(Board())


def test_trainer_and_layout_are_thread_safe():
    layout = nnet.bit_layout([2**42 - 1])
    rng = np.random.default_rng(0)
    words = rng.integers(2**42, size=(3000, 1))
    targets = rng.uniform(-1, 1, (3000, 1))
    shared = nnet.Trainer(SMALL_NETWORK.copy(), 0.01, 0.5)
    sequential = nnet.Trainer(SMALL_NETWORK.copy(), 0.01, 0.5)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: shared.epoch_bits(layout, words, targets, 50), range(16)))
    for _ in range(16):
        sequential.epoch_bits(layout, words, targets, 50)
    assert np.array_equal(shared.network.get_weights(0), sequential.network.get_weights(0))


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
@pytest.mark.parametrize("spec", SPECS)
def test_agent_pickle_and_deepcopy(spec, clone):
    agent = load_agent(spec)
    boards = list(map(Board, naive.generate_quiet_positions(16, 25)[:5]))
    assert choose_columns(agent, boards) == choose_columns(clone(agent), boards)


def test_board_is_immutable():
    board = Board("44")
    for name in "own", "occupied", "moves", "winner", "is_over", "__class__", "other":
        with pytest.raises(AttributeError):
            setattr(board, name, 1)
        with pytest.raises(AttributeError):
            delattr(board, name)
    assert (board, board.moves) == (Board("44"), "44")


def test_epoch_bits_rejects_nan():
    trainer = nnet.Trainer(SMALL_NETWORK.copy())
    with pytest.raises(ValueError, match="finite"):
        trainer.epoch_bits(nnet.bit_layout([2**42 - 1]), [[1]], [[math.nan]])
    with pytest.raises(TypeError, match="integers"):
        trainer.epoch_bits(nnet.bit_layout([2**42 - 1]), [[math.nan]], [[0]])
    assert np.array_equal(trainer.network.get_weights(0), SMALL_NETWORK.get_weights(0))


# For each parameter: a constructor, a pattern for its error messages, and the accepted EDGE_VALUES.
CONSTRUCTOR_CASES = [
    (lambda value: NetworkAgent(SMALL_NETWORK, nodes=value), "nodes", [*ONE_TO_SIX, 5000, None]),
    (lambda value: NetworkAgent(SMALL_NETWORK, ms=value), "^ms ", [*POSITIVE_NUMBERS, None]),
    (NetworkAgent, "Network|900 inputs", [SMALL_NETWORK]),
    (lambda value: LevelledAgent(SMALL_NETWORK, value), "level", ONE_TO_SIX),
    (lambda value: Solver(megabytes=value, network=SMALL_NETWORK), "megabytes", ONE_TO_SIX),
    (lambda value: Solver(megabytes=1, network=value), "Network|900 inputs", [SMALL_NETWORK, None]),
    (lambda value: Solver(value, megabytes=1), "Game", [None]),
    (lambda value: AlphaBeta(2, value), "Game", []),
    (lambda value: UctAgent(9, value), "Game", []),
    (AlphaBeta, "depth", [*ONE_TO_SIX, None]),
    (UctAgent, "nodes", [*ONE_TO_SIX, 5000, None]),
]


@pytest.mark.parametrize(("create_agent", "parameter", "accepted"), CONSTRUCTOR_CASES)
def test_constructor_validation(create_agent, parameter, accepted):
    for value in EDGE_VALUES:
        if not is_listed(value, accepted):
            with expect_rejection(value, parameter):
                create_agent(value)
            continue
        agent = create_agent(value)
        assert agent(Board(naive.DRAWN[:41]), random.Random(0)) == 6
        for non_board in EDGE_VALUES:
            with pytest.raises(TypeError, match="Board"):
                agent(non_board, random.Random(0))


def test_score_is_clamped_to_integer_range():
    solver = Solver(megabytes=1, network=SMALL_NETWORK)
    for low, high in itertools.product([*INTEGERS, True], repeat=2):
        if low <= high:
            assert solver.score(Board("4455"), low, high) == min(max(18, low), high)
        else:
            with pytest.raises(ValueError, match="low must not exceed high"):
                solver.score(Board("4455"), low, high)


@pytest.mark.parametrize("parameter", ["low", "high"])
def test_score_rejects_non_integer_bound(parameter):
    solver = Solver(megabytes=1, network=SMALL_NETWORK)
    for value in EDGE_VALUES:
        if not isinstance(value, int):
            with pytest.raises(TypeError, match=f"{parameter} must be an integer"):
                solver.score(Board("4455"), **{parameter: value})


def check_agent(agent):
    assert agent(WIN_IN_1, random.Random(0)) == 0
    assert agent(Board("4455"), random.Random(0)) in range(7)


def check_trainer(trainer):
    assert isinstance(trainer.epoch(np.ones((70, 42)), np.zeros(70)), float)
    assert trainer.network.inputs == 42


def check_game(game):
    assert Board("8", game).legal_moves[-1] == 7


def check_network(network):
    assert network.predict(np.ones((70, 42))).shape == (70, 1)


def check_layout(layout):
    assert layout.inputs == 3


def check_vector_env(env):
    env.reset()
    assert env.step([3, 3])[0].shape == (2, 6, 7, 2)


def create_vector_env():
    return gymnasium.make_vec("envs:DropFour-v0", 2).unwrapped


# A constructor, a check that its object works, and attributes that must be read-only.
ATTRIBUTE_CASES = [
    (
        lambda: NetworkAgent(SMALL_NETWORK, 20),
        check_agent,
        ["checkpoint", "game", "network", "nodes"],
    ),
    (lambda: LevelledAgent(SMALL_NETWORK, 7), check_agent, ["level"]),
    (
        lambda: Solver(megabytes=1, network=SMALL_NETWORK),
        check_agent,
        ["book", "megabytes", "nodes"],
    ),
    (lambda: AlphaBeta(2), check_agent, ["depth", "ms"]),
    (lambda: UctAgent(20), check_agent, ["ms", "nodes"]),
    (lambda: nnet.Trainer(SMALL_NETWORK.copy()), check_trainer, ["loss", "network", "threads"]),
    (lambda: Game(8, 7), check_game, ["columns", "connect", "rows"]),
    (SMALL_NETWORK.copy, check_network, ["dtype", "inputs", "layers", "outputs"]),
    (lambda: nnet.bit_layout([7]), check_layout, ["inputs", "masks"]),
    (create_vector_env, check_vector_env, ["game", "num_envs"]),
]
# Validated on use rather than on assignment. Each maps to its accepted EDGE_VALUES.
HYPERPARAMETERS = {
    "learning_rate": [0, *POSITIVE_NUMBERS],
    "momentum": [0],
    "weight_decay": [0, *POSITIVE_NUMBERS],
}


def list_public_attributes(instance):
    names = [name for name in dir(instance) if not name.startswith("_")]
    return [name for name in names if not callable(getattr(instance, name))]


@pytest.mark.parametrize(("create", "check", "read_only_names"), ATTRIBUTE_CASES)
def test_assignment_does_not_break_object(create, check, read_only_names):
    names = list_public_attributes(create())
    assert set(read_only_names) <= set(names)
    for name, value in itertools.product(names, EDGE_VALUES):
        if name in HYPERPARAMETERS:
            continue
        instance = create()
        is_read_only = name in read_only_names
        with (pytest.raises if is_read_only else contextlib.suppress)(AttributeError):
            setattr(instance, name, value)
        if name == "render_mode" and value is ARRAY:
            with pytest.raises(ValueError, match="truth value of an array"):
                check(instance)
        else:
            check(instance)


@pytest.mark.parametrize(("name", "accepted"), HYPERPARAMETERS.items())
def test_hyperparameter_is_validated_on_use(name, accepted):
    for value in EDGE_VALUES:
        trainer = nnet.Trainer(SMALL_NETWORK.copy())
        setattr(trainer, name, value)
        if is_listed(value, accepted):
            check_trainer(trainer)
            continue
        # A non-number fails in the range comparison, with Python's or NumPy's own message.
        is_number = isinstance(value, int | float)
        with expect_rejection(value, name if is_number else f"{name}|not supported|truth value"):
            check_trainer(trainer)


EPOCH_ARGUMENTS = [nnet.bit_layout([2**42 - 1]), [[1], [2], [3]], [[0], [0], [0]], 3]


def run_epoch_with(argument_index, value):
    arguments = list(EPOCH_ARGUMENTS)
    arguments[argument_index] = value
    return nnet.Trainer(SMALL_NETWORK.copy()).epoch_bits(*arguments)


# Scalar targets count as one sample, so they are reported as a mismatch in the shape of `samples`.
@pytest.mark.parametrize(
    ("argument_index", "parameter"),
    [(0, "Layout"), (1, "samples|words"), (2, r"targets|samples|words|float\(\) argument")],
)
def test_epoch_bits_rejects_invalid_data(argument_index, parameter):
    for value in EDGE_VALUES:
        with pytest.raises((TypeError, ValueError), match=parameter):
            run_epoch_with(argument_index, value)


def test_epoch_bits_validates_batch_size():
    full_batch_error = nnet.Trainer(SMALL_NETWORK.copy()).epoch_bits(*EPOCH_ARGUMENTS)
    for batch_size in EDGE_VALUES:
        if is_listed(batch_size, [1, 2]):
            assert 0 <= run_epoch_with(3, batch_size) <= 1.5
        elif is_listed(batch_size, [*POSITIVE_INTEGERS, None]):
            assert run_epoch_with(3, batch_size) == pytest.approx(full_batch_error)
        else:
            with expect_rejection(batch_size, "batch_size"):
                run_epoch_with(3, batch_size)
