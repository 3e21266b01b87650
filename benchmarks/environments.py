"""The environments against PettingZoo's and pgx's, with pre-sampled actions."""

import random
import tempfile

import gymnasium
import numpy as np
import pettingzoo

import envs
from agents import load_agent
from benchmarks.tools import command, import_peer, row, seconds

STEP_COUNT = 20


def measure_aec_rate(env):
    rng, games = random.Random(0), []
    for _ in range(100):
        board = envs.Board()
        while not board.is_over:
            board = board.play(rng.choice(board.legal_moves))
        games.append([int(digit) - 1 for digit in board.moves])

    def play_games():
        for game in games:
            env.reset()
            for _, action in zip(env.agent_iter(), [*game, None, None], strict=True):
                env.last()
                env.step(action)

    return sum(map(len, games)) / seconds(play_games)


def measure_vector_rate(actions, opponent):
    env = gymnasium.make_vec("envs:DropFour-v0", num_envs=actions.shape[1], opponent=opponent)

    def play_games():
        env.reset()
        for columns in actions:
            env.step(columns)

    return actions.size / seconds(play_games)


def measure_pgx_rate(pgx, actions):
    """Return moves per second. Autoreset is omitted, which favours pgx."""
    import jax

    env = pgx.make("connect_four")
    step, moves = jax.jit(jax.vmap(env.step)), list(map(jax.numpy.asarray, actions))
    start = jax.jit(jax.vmap(env.init))(jax.random.split(jax.random.key(0), actions.shape[1]))

    def play_games():
        state = start
        for columns in moves:
            state = step(state, columns)
        jax.block_until_ready(state)

    return actions.size / seconds(play_games)


def run():
    peer_rate = import_peer("pygame") and measure_aec_rate(
        pettingzoo.make("aec", "classic/connect_four-v3")
    )
    row("AEC loop", measure_aec_rate(envs.aec_env()), "moves/s", peer_rate, "PettingZoo")
    single_env = gymnasium.make("envs:DropFour-v0")
    single_env.reset(seed=0)
    duration = seconds(
        lambda: [single_env.step(i % 7)[2] and single_env.reset() for i in range(1000)]
    )
    row("DropFour-v0, with the opponent's reply", 1000 / duration, "steps/s")
    pgx = import_peer("pgx")
    for games in 1, 64, 4096, 65_536:
        actions = np.random.default_rng(0).integers(7, size=(STEP_COUNT, games))
        peer_rate = pgx and measure_pgx_rate(pgx, actions)
        row(
            f"vector of {games:,}, both sides",
            measure_vector_rate(actions, None),
            "moves/s",
            peer_rate,
            "pgx",
        )
        row(
            f"vector of {games:,}, against random",
            measure_vector_rate(actions, "random"),
            "steps/s",
        )
    with tempfile.TemporaryDirectory() as directory:
        command("train", directory, "--games", 200_000, "--seed", 1)
        network = load_agent(f"{directory},nodes=1")
    for games in 64, 4096:
        actions = np.random.default_rng(0).integers(7, size=(STEP_COUNT, games))
        row(
            f"vector of {games:,}, against a network",
            measure_vector_rate(actions, network),
            "steps/s",
        )
