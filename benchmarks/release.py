"""Compare this checkout with another on 7x6: `python -m benchmarks.release CHECKOUT`.

The checkouts alternate in running the probes, which use only public calls. Each probe's highest
rate of three runs is reported.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).parent.parent


def measure_rate(work):
    """Return units per second for `work`, a callable that returns its unit count."""
    start_time = time.perf_counter()
    return work() / (time.perf_counter() - start_time)


def run_probes():
    import gymnasium
    import numpy as np

    import agents
    import envs

    def load_suite(name, count):
        lines = (ROOT / f"agents/data/suite/{name}.txt").read_text().splitlines()
        return [envs.Board(line.split()[0]) for line in lines[:count]]

    def measure_training(**overrides):
        with tempfile.TemporaryDirectory() as directory:
            *_, last_report = agents.train(
                directory, {"games": 40_000, "seed": 1} | overrides, workers=1
            )
        return last_report.totals.positions / last_report.totals.seconds

    def play_aec_games():
        env, rng = envs.aec_env(), random.Random(0)
        for _ in range(3000):
            env.reset()
            for _ in env.agent_iter():
                env.step(None if env.last()[2] else rng.choice(env.position.legal_moves))
        return 3000

    def step_single_env():
        env = gymnasium.make("envs:DropFour-v0")
        env.reset(seed=0)
        return len([env.step(i % 7)[2] and env.reset() for i in range(50_000)])

    def measure_vector_env(games, steps):
        env = gymnasium.make_vec("envs:DropFour-v0", num_envs=games)
        actions = np.random.default_rng(0).integers(7, size=(steps, games))
        env.reset(seed=0)
        return measure_rate(lambda: sum(len(env.step(columns)[1]) for columns in actions))

    def measure_solver(boards):
        solver = agents.Solver(book=False)
        return measure_rate(lambda: len([solver.score(board) for board in boards]))

    def measure_agent(spec, boards):
        agent, rng = agents.load_agent(spec), random.Random(0)
        return measure_rate(lambda: len([agent(board, rng) for board in boards]))

    champion, opening_boards = agents.load_agent("champion"), load_suite("begin-hard", 40)
    mixed_boards = [
        *load_suite("begin-medium", 60),
        *load_suite("middle-medium", 60),
        *load_suite("end-easy", 60),
    ]
    envs.aec_env()  # Imports PettingZoo now, so that no timing includes it.
    return {
        "self-play, positions/s": measure_training(reuse=0.01),
        "self-play and learning, positions/s": measure_training(),
        "search, nodes/s": measure_rate(
            lambda: sum(champion.analyse(board).nodes for board in opening_boards)
        ),
        "champion, moves/s": measure_agent("champion", mixed_boards),
        "champion,nodes=1, moves/s": measure_agent("champion,nodes=1", mixed_boards * 50),
        "mcts, moves/s": measure_agent("mcts", mixed_boards * 5),
        "alphabeta, moves/s": measure_agent("alphabeta", mixed_boards * 20),
        "solver on begin-hard, positions/s": measure_solver(opening_boards[:8]),
        "solver on middle-medium, positions/s": measure_solver(load_suite("middle-medium", 500)),
        "AEC, games/s": measure_rate(play_aec_games),
        "DropFour-v0, steps/s": measure_rate(step_single_env),
        "vector of 1, steps/s": measure_vector_env(1, 30_000),
        "vector of 4,096, steps/s": measure_vector_env(4096, 500),
    }


def measure_checkout(checkout):
    command, env = [sys.executable, "-P", __file__], os.environ | {"PYTHONPATH": str(checkout)}
    return json.loads(subprocess.check_output(command, env=env))


def compare_checkouts(other_checkout):
    from benchmarks.tools import row

    rounds = [(measure_checkout(ROOT), measure_checkout(other_checkout)) for _ in range(3)]
    for label in rounds[0][0]:
        rate, other_rate = (max(pair[side][label] for pair in rounds) for side in (0, 1))
        row(f"{label} ({rate / other_rate - 1:+.0%})", rate, "/s", other_rate, other_checkout.name)


if __name__ == "__main__":
    compare_checkouts(Path(sys.argv[1]).resolve()) if sys.argv[1:] else print(
        json.dumps(run_probes())
    )
