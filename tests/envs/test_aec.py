import copy
import random
import subprocess
import sys
from functools import partial
from operator import methodcaller

import numpy as np
import pettingzoo
import pytest
from pettingzoo.test import api_test, seed_test

import envs
from tests import naive


@pytest.mark.filterwarnings("ignore")
def test_pettingzoo_api():
    api_test(envs.aec_env(), num_cycles=300)
    seed_test(envs.aec_env)


def create_env_pair():
    return envs.aec_env(), pettingzoo.make("aec", "classic/connect_four-v3")


def get_env_state(env):
    observations = {
        agent: {key: (array.dtype, array.tolist()) for key, array in env.observe(agent).items()}
        for agent in env.possible_agents
    }
    flags = env.rewards, env.terminations, env.truncations, env.infos
    return env.agents, env.agent_selection, flags, env.agents and env.last(False), observations


def test_steps_match_pettingzoo():
    actual, reference = create_env_pair()
    assert actual.observation_space("player_1") == reference.observation_space("player_1")
    rng = random.Random(0)
    illegal_move_count = 0
    for script in [naive.DRAWN, naive.LAST_STONE_WINS, *[""] * 2000]:
        actual.reset()
        reference.reset()
        scripted_moves = iter(script)
        max_iterations = 99 if script else rng.randrange(5, 90)
        for agent in actual.agent_iter(max_iterations):
            action = int(next(scripted_moves, rng.randint(1, 7))) - 1
            action = None if actual.terminations[agent] else action
            actual.step(action)
            reference.step(action)
            assert get_env_state(actual) == get_env_state(reference)
            if any(actual.truncations.values()):
                illegal_move_count += 1
    assert illegal_move_count > 100


def test_render_without_pygame():
    code = (
        "import sys; sys.modules['pygame'] = None; import envs, pettingzoo;"
        "env = pettingzoo.make('aec', 'dropfour/dropfour-v0', render_mode='rgb_array');"
        "env.reset(); print(env.render().shape)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "(774, 891, 3)\n"


@pytest.mark.parametrize("action", [7, -1, 2.0, "3", None, True, np.array([1, 2])])
def test_invalid_action_keeps_state(action):
    env = envs.aec_env(render_mode="ansi")
    env.reset(options={"position": "445"})
    with pytest.raises((TypeError, ValueError), match="an action is an integer"):
        env.step(action)
    assert (env.agent_selection, env.render()) == ("player_1", str(envs.Board("445")))


def test_agent_iter_requires_step():
    env = envs.aec_env()
    env.reset()
    with pytest.raises(AssertionError, match=r"call step\(\)"):
        list(env.agent_iter())


def test_board_attribute_matches_pettingzoo():
    actual, reference = create_env_pair()
    for env in actual, reference:
        env.reset()
        for column in 3, 3, 4:
            env.step(column)
    assert actual.env.board == actual.board == list(reference.env.board)
    assert not hasattr(actual.env.env.env, "env")  # Unwrapping loops must terminate.


def write_attribute(env, name, agent, value):
    getattr(env.unwrapped, name)[agent] = value


def get_exception_type(action, env):
    """The type of the exception, if `action` raises one."""
    try:
        action(env)
    except Exception as error:
        return type(error)
    return None


def test_random_calls_and_writes_match_pettingzoo():
    actual, reference = create_env_pair()
    assert actual.unwrapped.agents == reference.unwrapped.agents
    rng = random.Random(0)
    dead_step_count = 0
    for _ in range(1500):
        actual.reset()
        reference.reset()
        while actual.agents and actual.agent_selection in actual.agents:
            agent = rng.choice(actual.agents)
            mover = actual.agent_selection
            is_dead = actual.terminations[mover] or actual.truncations[mover]
            writes = [
                ("truncations", True),
                ("terminations", True),
                ("rewards", 0.5),
                ("infos", {"a": 1}),
            ]
            if rng.random() < 0.08:
                name, value = rng.choice(writes)
                action = partial(write_attribute, name=name, agent=agent, value=value)
            else:
                is_invalid = rng.random() < 0.05
                action = methodcaller(
                    "step", None if is_dead and not is_invalid else rng.randrange(7)
                )
                if is_dead:
                    dead_step_count += 1
            assert get_exception_type(action, actual) == get_exception_type(action, reference)
            if actual.agent_selection in actual.agents or not actual.agents:
                assert get_env_state(actual) == get_env_state(reference)
                assert actual.unwrapped.board == reference.unwrapped.board
    assert dead_step_count > 1500


@pytest.mark.parametrize(
    "statement",
    [
        "env.unwrapped.board[38] = 1",
        "env.env.env.board = [0] * 42",
        "env.board.reverse()",
        "env.unwrapped.agent_selection = 'player_1'",
        "env.env.agent_selection = 'player_1'",
    ],
)
def test_unsupported_write_raises(statement):
    env = envs.aec_env()
    env.reset()
    with pytest.raises((AttributeError, TypeError, ValueError)):
        exec(statement)
    for cells in copy.deepcopy(env.board), env.board.copy(), env.board[:]:
        cells[0] = 1
    assert (env.board, env.agent_selection) == ([0] * 42, "player_0")


def test_agent_iter_is_reusable():
    env = envs.aec_env()
    env.reset()
    agent_iterable = env.agent_iter()
    for _ in range(2):
        env.reset()
        for agent in agent_iterable:
            env.step(None if env.terminations[agent] else int(agent[-1]))
        assert env.position.moves == "1212121"


@pytest.mark.parametrize("imports", ["envs, gymnasium, pettingzoo", "gymnasium, pettingzoo, envs"])
def test_registration_in_any_import_order(imports):
    code = f"import {imports}; gymnasium.spec('DropFour-v0');"
    code += "pettingzoo.make('aec', 'dropfour/dropfour-v0')"
    subprocess.run([sys.executable, "-W", "error", "-c", code], check=True)
