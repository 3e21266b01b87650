import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode

import envs
from agents import load_agent

ENV_ID = "envs:DropFour-v0"


def create_scripted_opponent(digits):
    moves = iter(digits)
    return lambda board, rng: int(next(moves)) - 1


@pytest.mark.parametrize("seat", ["first", "second", "random"])
def test_gymnasium_api(seat):
    check_env(gymnasium.make(ENV_ID, seat=seat).unwrapped)


@pytest.mark.parametrize(("seat", "last_reward"), [("first", -1), ("second", 1)])
def test_reward_is_for_learner(seat, last_reward):
    learner_moves, opponent_moves = ("1137", "2222") if seat == "first" else ("2222", "1137")
    env = gymnasium.make(ENV_ID, opponent=create_scripted_opponent(opponent_moves), seat=seat)
    env.reset()
    steps = [env.step(int(digit) - 1)[1:3] for digit in learner_moves]
    assert env.unwrapped.position.moves == "12123272"
    assert steps == [(0, False)] * 3 + [(last_reward, True)]


def test_full_column_loses():
    env = gymnasium.make(ENV_ID)
    _, info = env.reset(options={"position": "111111"})
    assert info["action_mask"].tolist() == env.unwrapped.action_masks().tolist() == [0] + [1] * 6
    _, reward, terminated, _, info = env.step(0)
    assert (reward, terminated, info["illegal_move"]) == (-1, True, True)


@pytest.mark.parametrize("opponent", ["random", "mcts,nodes=20"])
def test_opponent_is_seeded(opponent):
    env = gymnasium.make(
        ENV_ID, opponent=opponent if opponent == "random" else load_agent(opponent)
    )

    def play_game(seed):
        env.reset(seed=seed)
        for column in 0, 3, 6:
            env.step(column)
        return env.unwrapped.position.moves

    assert play_game(1) == play_game(1)
    assert len({play_game(seed) for seed in range(8)}) > 3


def test_reset_rejects_opponent_win():
    with pytest.raises(ValueError, match="before the learner moves"):
        gymnasium.make(ENV_ID, seat="second").reset(options={"position": "121212"})


def assert_same(actual, expected):
    if isinstance(expected, tuple):
        for pair in zip(actual, expected, strict=True):
            assert_same(*pair)
    elif isinstance(expected, dict):
        assert actual.keys() == expected.keys()
        for key in expected:
            valid = expected.get(f"_{key}", ...)
            if key == "final_info":
                assert_same(actual[key], expected[key])
            else:
                assert_same(actual[key][valid], expected[key][valid])
    else:
        assert [np.asarray(row).tolist() for row in actual] == [
            np.asarray(row).tolist() for row in expected
        ]


@pytest.mark.parametrize(
    ("seat", "opponent", "limit"),
    [("first", None, None), ("random", None, 5), ("random", "champion,nodes=1", 6)],
)
@pytest.mark.parametrize("mode", list(AutoresetMode))
def test_vector_env_matches_sync_env(mode, seat, opponent, limit):
    options = {"num_envs": 24, "seat": seat, "render_mode": "ansi", "max_episode_steps": limit}
    options["opponent"] = load_agent(opponent) if opponent else "random"
    actual = gymnasium.make_vec(ENV_ID, autoreset_mode=mode, **options)
    expected = gymnasium.make_vec(
        ENV_ID, vectorization_mode="sync", vector_kwargs={"autoreset_mode": mode}, **options
    )
    assert_same(actual.reset(seed=5), expected.reset(seed=5))
    results = []
    for actions in np.random.default_rng(0).integers(7, size=(250, 24)):
        results.append((actual.step(actions), expected.step(actions)))
        if mode is AutoresetMode.DISABLED and (done := np.logical_or(*results[-1][1][2:4])).any():
            assert_same(*(env.reset(options={"reset_mask": done}) for env in (actual, expected)))
    for pair in results:  # Compare at the end, to detect buffer reuse.
        assert_same(*pair)
    assert actual.render() == expected.render()


def test_both_sides_matches_aec_env():
    vector = gymnasium.make_vec(ENV_ID, opponent=None)
    single = envs.aec_env()
    for actions in np.random.default_rng(0).integers(7, size=(200, 50)):
        vector.reset(options={"position": "44"})
        single.reset(options={"position": "44"})
        for action in actions:
            mover = single.agent_selection
            single.step(action)
            planes, reward, done, _, info = vector.step([action])
            assert (reward[0], done[0]) == (single.rewards[mover], single.terminations[mover])
            if done[0]:
                break
            assert (planes[0] == single.last()[0]["observation"]).all()
            assert (info["action_mask"][0] == single.last()[0]["action_mask"]).all()


@pytest.mark.parametrize("actions", [[0, 7], [-1, 0], [0.0, 1.0], [0], [True, False]])
def test_invalid_vector_actions_keep_state(actions):
    env = gymnasium.make_vec(ENV_ID, num_envs=2, render_mode="ansi")
    env.reset()
    with pytest.raises((TypeError, ValueError), match="actions"):
        env.step(actions)
    assert env.render() == (str(envs.Board()),) * 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"opponent": "champion,ms=5"}, "budget in nodes"),
        ({"opponent": "mcts"}, "vectorization_mode='sync'"),
        ({"opponent": "champion", "rows": 5}, "plays 7x6"),
        ({"opponent": "champion", "max_episode_steps": 0}, "max_episode_steps"),
    ],
)
def test_vector_env_rejects_invalid_options(options, message):
    with pytest.raises(ValueError, match=message):
        gymnasium.make_vec(ENV_ID, **options | {"opponent": load_agent(options["opponent"])})


@pytest.mark.parametrize("columns", [[7, 0], [-1, 0], [0]])
def test_illegal_reply_raises(columns):
    class InvalidOpponent:
        game = envs.Game()

        def choose_all(self, own, occupied):
            return {"column": columns[: len(own)]}

    env = gymnasium.make_vec(ENV_ID, num_envs=2, opponent=InvalidOpponent())
    env.reset()
    with pytest.raises(ValueError, match="one legal column"):
        env.step([0, 0])
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step([0, 0])


@pytest.mark.parametrize("is_vector", [False, True])
def test_np_random_seeds_opponent(is_vector):
    def play(seed):
        env = gymnasium.make_vec(ENV_ID, 2) if is_vector else gymnasium.make(ENV_ID)
        env.np_random = np.random.default_rng(seed)
        env.reset()
        return [env.step([column] * 2 if is_vector else column)[0].tolist() for column in (0, 3, 6)]

    assert play(1) == play(1) != play(2)


def test_board_argument():
    assert gymnasium.make(ENV_ID, board="5x4").observation_space.shape == (4, 5, 2)
    assert gymnasium.make_vec(ENV_ID, 2, board="5x4").single_action_space.n == 5
    with pytest.raises(ValueError, match="either board, or columns and rows"):
        gymnasium.make(ENV_ID, board="5x4", rows=5)
