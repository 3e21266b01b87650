import random
from collections import Counter

import numpy as np
import pytest

import nnet
from agents import NetworkAgent, Solver, load_agent, play_game, train
from agents.algorithm.replay import SAMPLE, ReplayBuffer
from agents.algorithm.selfplay import play_games
from agents.algorithm.takebacks import Trajectory, create_trajectory, take_back_blunder
from agents.algorithm.targets import STEP, compute_lambda_returns
from agents.arena.openings import generate_random_openings
from agents.formats.results import POINTS
from agents.training.learners import create_self_play_settings, list_replica_specs
from agents.training.plan import create_plan
from agents.training.settings import Settings
from agents.value.champion import load_champion
from agents.value.checkpoint import Checkpoint
from agents.value.encodings import Encoding
from agents.value.lookahead import allocate_children, list_children
from envs import Board, rules
from envs.board import create_grid
from envs.game import STANDARD
from nnet.threads import ThreadPool
from tests import naive

GREEDY_STEPS = [(0.2, 0.2, -1), (-0.4, -0.4, 1), (0.1, 0.1, -1), (1, 1, -1)]  # best, played, side


def compute_targets(steps, lambda_, tolerance=0.1):
    records = np.array([(0, 0, *step) for step in steps], STEP)
    targets = np.zeros(len(steps))
    compute_lambda_returns(records, lambda_, tolerance, targets)
    return targets


def create_settings(**overrides):
    return create_self_play_settings(Settings(seed=1).apply_overrides(overrides))


def extract_first_moves(samples):
    """The `occupied` bitboard that follows each empty board."""
    return samples["occupied"][np.flatnonzero(samples["occupied"] == 0) + 1]


def test_lambda_0_returns_best_value():
    assert compute_targets(GREEDY_STEPS, 0) == pytest.approx([0.2, -0.4, 0.1, 1])


def test_lambda_1_returns_game_result():
    assert compute_targets(GREEDY_STEPS, 1) == pytest.approx([1, -1, -1, 1])


def test_correction_decays_by_lambda_per_step():
    assert compute_targets(GREEDY_STEPS, 0.5) == pytest.approx([0.3125, -0.425, -0.45, 1])


def test_off_policy_move_cuts_trace():
    steps = [GREEDY_STEPS[0], (-0.4, -0.9, 1), *GREEDY_STEPS[2:]]
    assert compute_targets(steps, 1) == pytest.approx([0.4, -0.4, -1, 1])


def test_targets_are_clipped():
    assert compute_targets([(0.9, 0.85, 1), (1, 1, -1)], 1).tolist() == [1, 1]


@pytest.mark.parametrize(("moves", "result"), [(naive.LAST_STONE_WINS, 1), (naive.DRAWN, 0)])
def test_last_stone_determines_target(moves, result):
    for length, sign in (41, 1), (40, -1):
        board = Board(moves[:length])
        move = rules.landing(STANDARD, board.occupied, int(moves[length]) - 1)
        children = allocate_children(STANDARD).view(np.recarray)
        list_children(STANDARD, True, board.own, board.occupied, move, children)
        value = children[0].value
        assert compute_targets([(value, value, -1)], 0.7) == [sign * result]


def test_self_play_is_independent_of_task_split():
    champion = Checkpoint.from_network(load_champion())
    settings = create_settings()
    parts = [play_games(champion, settings, indices) for indices in (range(7), range(7, 20))]
    assert play_games(champion, settings, range(20)).tobytes() == np.concatenate(parts).tobytes()
    assert play_games(champion, create_settings(seed=2), range(7)).tobytes() != parts[0].tobytes()


@pytest.mark.parametrize(("probability", "expected"), [(0, 0), (0.35, 0.3), (1, 6 / 7)])
def test_random_move_frequency(probability, expected):
    """The greedy first move is the centre, which a random move misses with probability 6/7."""
    settings = create_settings(
        temperature=0, opening_moves=0, random_moves=probability, takebacks=0
    )
    samples = play_games(Checkpoint.from_network(load_champion()), settings, range(1000))
    is_off_centre = extract_first_moves(samples) != Board("4").occupied
    assert np.mean(is_off_centre) == pytest.approx(expected, abs=0.04)


def test_truncation_probability():
    is_last_step = {"lost": [], "undecided": [], "won": []}

    def record_steps(steps):
        for index, (best, played) in enumerate(zip(steps.best, steps.played, strict=True)):
            if played in (-1, 0, 1):  # The move may be terminal.
                continue
            if best > 0.8:
                category = "won"
            elif best < -0.8:
                category = "lost"
            else:
                category = "undecided"
            is_last_step[category].append(index == len(steps) - 1)
        return steps.best

    settings = create_settings(takebacks=0, decided_value=0.8)
    play_games(Checkpoint.from_network(load_champion()), settings, range(2000), record_steps)
    frequencies = [np.mean(flags) for flags in is_last_step.values()]
    assert frequencies == pytest.approx([0.5, 0, 0.5], abs=0.05)


def test_target_rule_cannot_modify_samples():
    def overwrite_positions(steps):
        steps.own[:] = 0
        return steps.best

    champion = Checkpoint.from_network(load_champion())
    expected = play_games(champion, create_settings(), range(5), lambda steps: steps.best)
    samples = play_games(champion, create_settings(), range(5), overwrite_positions)
    assert samples.tobytes() == expected.tobytes()


def test_successive_batches_differ(tmp_path):
    sampled_inputs = []

    def record_inputs(layout, inputs, *_):
        sampled_inputs.extend(map(bytes, inputs))
        return 0

    (spec,) = list_replica_specs(create_plan(tmp_path, {"games": 10_000, "hidden": [4]}, 1))
    learner = spec.create_learner()
    learner.run_round(range(400), learning_rate=0.005)
    learner.trainer.epoch_bits = record_inputs
    for _ in range(2):
        learner.counters.pending_sample_count = 100
        learner.flush_pending_samples(0.005)
    assert len(set(sampled_inputs)) > 150


def test_replay_mirrors_half_of_samples():
    def count_sampled_inputs(moves):
        board = Board(moves)
        replay = ReplayBuffer(1, Encoding(STANDARD))
        replay.add_samples(np.array([(board.own, board.occupied, 0.5)], SAMPLE))
        inputs, _ = replay.sample_batch(1000, 0, 0, ThreadPool(1))
        return Counter(map(bytes, inputs))

    counts = count_sampled_inputs("1122")
    assert counts.keys() == count_sampled_inputs("7766").keys()
    assert sorted(counts.values()) == pytest.approx([500, 500], abs=50)


def test_replay_keeps_newest_samples_in_order():
    replay = ReplayBuffer(8, Encoding(STANDARD))
    samples = np.zeros(30, SAMPLE)
    samples["target"] = np.arange(30)
    for chunk in samples[:5], samples[5:11], samples[11:25], samples[25:]:
        replay.add_samples(chunk)
        newest = chunk["target"][-1]
        assert replay.copy_samples()["target"].tolist() == list(np.arange(newest + 1)[-8:])
    _, targets = replay.sample_batch(200, 0, 0, ThreadPool(1))
    assert set(targets.ravel()) == set(range(22, 30))


def test_short_run_beats_alphabeta_from_both_seats(tmp_path):
    *_, last = train(tmp_path, {"games": 60_000, "seed": 0})
    assert last.metrics["games"] == 60_000
    assert last.metrics["mistakes"] < 0.07

    agent = NetworkAgent(nnet.load(tmp_path / "latest.net"), nodes=1)
    baseline = load_agent("alphabeta,depth=2")
    boards = list(map(Board, generate_random_openings(100, 0)))
    rng = random.Random(0)

    def measure_first_player_score(first, second):
        return np.mean([POINTS[play_game(first, second, board, rng).result] for board in boards])

    assert measure_first_player_score(agent, baseline) > 0.75
    assert measure_first_player_score(baseline, agent) < 0.25


def build_trajectory(turns):
    """Each of `turns` is a tuple of move values. The first move of each is the one played."""
    trajectory = create_trajectory(STANDARD)
    for turn, values in enumerate(turns):
        trajectory.turns[turn]["move_count"] = len(values)
        trajectory.moves["side"][turn] = -1
        trajectory.moves["value"][turn, : len(values)] = values
    return Trajectory(*(array.view(np.recarray) for array in trajectory))


@pytest.mark.parametrize(
    ("turns", "max_depth", "expected_turn", "expected_value"),
    [
        ([(0.5, 0.3), (0.1, -0.9)], 1, 0, -0.1),
        ([(0.5, 0.3), (0.1, -0.9)], 0, 1, 0.1),
        ([(0.5, 0.3), (-0.25, -0.9)], 1, 1, -0.25),  # Within `regret` of the alternative.
        ([(-0.5, 0.3), (0.55, 0)], 1, 1, 0.55),  # Within `regret` of its own estimate.
        ([(0.5, 0.3), (-0.5, -0.6), (-0.4, -0.7)], 1, 2, -0.4),
        ([(0.5, 0.3), (-0.5, -0.6), (-0.4, -0.7)], 2, 0, -0.4),
        ([(0.5, 0.3), (-0.5, -0.6), (0.9, 0)], 2, 1, -0.9),
    ],
)
def test_take_back_blunder(turns, max_depth, expected_turn, expected_value):
    trajectory = build_trajectory(turns)
    last_turn = len(turns) - 1
    assert take_back_blunder(trajectory, last_turn, max_depth, 0.1) == expected_turn
    assert trajectory.moves[expected_turn, 0].value == pytest.approx(expected_value)
    assert trajectory.turns[expected_turn].played_index == (1 if expected_turn < last_turn else 0)


def test_takebacks_add_samples_and_reduce_target_error(tmp_path):
    *_, last = train(tmp_path, {"games": 20_000, "seed": 0})
    checkpoint = Checkpoint.load(tmp_path / "latest.net")
    solver = Solver()

    def generate_targets(takebacks):
        overrides = {"takebacks": takebacks, "opening_moves": 30, "decided_value": 1.0}
        settings = create_self_play_settings(last.settings.apply_overrides(overrides))
        samples = play_games(checkpoint, settings, range(3000))
        return {(own, occupied): target for own, occupied, target in samples.tolist()}

    def solve_outcome(own, occupied):
        grid = create_grid(STANDARD, own if occupied.bit_count() % 2 else own ^ occupied, occupied)
        return np.sign(solver.score(Board.from_grid(grid), -1, 1))

    without_takebacks = generate_targets(takebacks=0)
    with_takebacks = generate_targets(takebacks=2)
    outcomes = {
        (own, occupied): solve_outcome(own, occupied)
        for own, occupied in without_takebacks.keys() & with_takebacks
        if occupied.bit_count() >= 20
    }

    def compute_mean_squared_error(targets):
        return np.mean([(targets[key] - outcome) ** 2 for key, outcome in outcomes.items()])

    assert len(with_takebacks) > 1.2 * len(without_takebacks)
    baseline_error = compute_mean_squared_error(without_takebacks)
    assert compute_mean_squared_error(with_takebacks) < 0.9 * baseline_error


def test_two_views_remove_asymmetry():
    layers = [nnet.Layer(8, "tanh", initial_range=0.5), nnet.Layer(1, "tanh")]
    checkpoint = Checkpoint.from_network(nnet.Network(759, layers, seed=0))

    def measure_asymmetry(views):
        settings = create_settings(opening_moves=0, takebacks=0, temperature=0.05, views=views)
        first_moves = extract_first_moves(play_games(checkpoint, settings, range(3000)))
        frequencies = np.array([np.mean(first_moves == Board(move).occupied) for move in "1234567"])
        return abs(frequencies - frequencies[::-1]).max()

    assert measure_asymmetry(views=1) > 0.1
    assert measure_asymmetry(views=2) < 0.04
