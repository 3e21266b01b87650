"""Self-play: a pure function from weights, a seed and game indices to samples.

Each game has its own random stream, so the samples do not depend on how games are split into tasks.
A move has three steps: list the moves, evaluate them, and play one. Here a network evaluates them
within one kernel. `batched_selfplay` runs the same steps on many games, for any other agent.
"""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from agents.algorithm.replay import SAMPLE, Samples
from agents.algorithm.takebacks import (
    Trajectory,
    create_trajectory,
    find_best_move,
    take_back_blunder,
)
from agents.algorithm.targets import (
    STEP,
    Steps,
    TargetRule,
    apply_target_rule,
    compute_lambda_returns,
)
from agents.value.checkpoint import Checkpoint
from agents.value.evaluator import Evaluator, create_evaluator, evaluate_children
from agents.value.lookahead import OPEN, Children, get_candidate_moves, list_children
from agents.value.softmax import sample_softmax
from dropfour_jit import inline, kernel, subroutine
from envs import Game
from envs.rng import RngState, create_rng, reseed, sample_integer, sample_move, sample_uniform
from nnet.vectors import Floats

# Per-move probability of ending the episode when `abs(best) > decided_value`. Episodes that
# continue correct overestimated values.
TRUNCATION_PROBABILITY = 0.5
TAKEBACKS_PER_CELL = 2  # One game may take back this many moves for each cell of the board.
CURSOR = np.dtype([("turn", "i8"), ("remaining_takebacks", "i8")])


class SelfPlaySettings(NamedTuple):
    """What self-play reads of a run's settings, mostly under the same names."""

    seed: int
    opening_moves: int
    temperature: float
    random_moves: float
    decided_value: float
    views: int
    takebacks: int
    regret: float
    lambda_: float
    trace_tolerance: float
    discount: float
    is_on_policy: bool


class GameState(NamedTuple):
    """A game in progress."""

    rng: RngState
    trajectory: Trajectory
    cursor: NDArray[Any]  # (1,) CURSOR


class Episodes(NamedTuple):
    """Preallocated output buffers. An episode is a game, or a branch of it that was taken back.

    Episode `i` occupies `steps[ends[i]:ends[i + 1]]`.
    """

    steps: Steps
    ends: NDArray[np.int64]
    size: NDArray[np.int64]  # (1,) The number of episodes. An array, so that kernels can update it.


def create_game_state(game: Game, shape: tuple[int, ...] = ()) -> GameState:
    """With a `shape` of (n,), each array has a leading axis for n games."""
    rng = np.tile(create_rng(), (*shape, 1))
    return GameState(rng, create_trajectory(game, shape), np.zeros((*shape, 1), CURSOR))


def allocate_episodes(game: Game, game_count: int, shape: tuple[int, ...] = ()) -> Episodes:
    capacity = game_count * game.cells * (1 + TAKEBACKS_PER_CELL)
    return Episodes(
        steps=np.empty((*shape, capacity), STEP),
        ends=np.zeros((*shape, capacity + 1), np.int64),
        size=np.zeros((*shape, 1), np.int64),
    )


def play_games(
    checkpoint: Checkpoint,
    settings: SelfPlaySettings,
    game_indices: range,
    rule: TargetRule | None = None,
) -> Samples:
    """A sample for each unforced position of these games. `rule` replaces the lambda-return."""
    game = checkpoint.game
    episodes = allocate_episodes(game, len(game_indices))
    _play_game_range(
        game,
        create_evaluator(checkpoint),
        settings,
        create_game_state(game),
        game_indices.start,
        game_indices.stop,
        episodes,
    )
    ends = episodes.ends[: episodes.size[0] + 1]
    return create_samples(episodes.steps[: ends[-1]], ends, settings, rule)


def create_samples(
    steps: Steps, ends: NDArray[np.int64], settings: SelfPlaySettings, rule: TargetRule | None
) -> Samples:
    """A sample for each step of the episodes that end at the offsets `ends[1:]`."""
    samples = np.empty(len(steps), SAMPLE)
    samples["own"] = steps["own"]
    samples["occupied"] = steps["occupied"]
    samples["target"] = _compute_targets(steps, ends, settings, rule)
    return samples


def _compute_targets(
    steps: Steps, ends: NDArray[np.int64], settings: SelfPlaySettings, rule: TargetRule | None
) -> Floats:
    targets = np.empty(len(steps), np.float32)
    if rule is None:
        _fill_lambda_returns(steps, ends, settings, targets)
    else:
        rule_steps = steps.copy()  # A rule that modifies its argument must not alter the samples.
        for start, end in pairwise(ends.tolist()):
            targets[start:end] = apply_target_rule(rule, rule_steps[start:end])
    return targets


@kernel
def _play_game_range(
    game: Game,
    evaluator: Evaluator,
    settings: SelfPlaySettings,
    state: GameState,
    first_game: int,
    end_game: int,
    episodes: Episodes,
) -> None:
    tactics = evaluator.tactics
    children = evaluator.children
    for game_index in range(first_game, end_game):
        start_game(game, tactics, settings, state, game_index, children)
        is_over = False
        while not is_over:
            move_count = list_moves(game, tactics, state, children)
            evaluate_children(game, evaluator, move_count, settings.views)
            is_over = play_move(settings, state, children, episodes)


@inline
def start_game(
    game: Game,
    tactics: bool,
    settings: SelfPlaySettings,
    state: GameState,
    game_index: int,
    children: Children,
) -> None:
    """Reset `state` to a random opening. `children` is a scratch buffer."""
    reseed(state.rng, settings.seed, game_index)
    position = state.trajectory.turns[0]
    opening = _sample_opening(game, tactics, state.rng, settings.opening_moves, children)
    position.own, position.occupied = opening
    state.cursor[0].turn = 0
    state.cursor[0].remaining_takebacks = TAKEBACKS_PER_CELL * game.cells


@inline
def list_moves(game: Game, tactics: bool, state: GameState, children: Children) -> int:
    """Write the moves of the current turn to `children`, and return their count."""
    position = state.trajectory.turns[state.cursor[0].turn]
    moves = get_candidate_moves(game, tactics, position.own, position.occupied)
    move_count = list_children(game, tactics, position.own, position.occupied, moves, children)
    position.move_count = move_count
    return move_count


@inline
def play_move(
    settings: SelfPlaySettings, state: GameState, children: Children, episodes: Episodes
) -> bool:
    """Play one of the evaluated `children`, or take back a blunder. Return whether it is over."""
    rng, trajectory, _ = state
    cursor = state.cursor[0]
    _store_moves(settings, trajectory, cursor.turn, children)
    _select_move(settings, rng, trajectory, cursor.turn, children)

    undone_count = _apply_takeback(
        settings, trajectory, cursor.turn, cursor.remaining_takebacks, episodes
    )
    cursor.turn -= undone_count
    cursor.remaining_takebacks -= undone_count

    move = trajectory.moves[cursor.turn, trajectory.turns[cursor.turn].played_index]
    if _should_truncate(settings, rng, trajectory, cursor.turn) or move.score != OPEN:
        _record_episode(trajectory, 0, cursor.turn, episodes)
        return True
    cursor.turn += 1
    trajectory.turns[cursor.turn].own = move.own
    trajectory.turns[cursor.turn].occupied = move.occupied
    return False


@inline
def _sample_opening(
    game: Game, tactics: bool, rng: RngState, max_moves: int, children: Children
) -> tuple[int, int]:
    """The bitboards of a non-terminal position after up to `max_moves` random moves."""
    own, occupied = 0, 0
    for _ in range(sample_integer(rng, max_moves + 1)):
        move = sample_move(rng, get_candidate_moves(game, tactics, own, occupied))
        list_children(game, tactics, own, occupied, move, children)
        child = children[0]
        if child.score == OPEN:
            own, occupied = child.own, child.occupied
    return own, occupied


@inline
def _store_moves(
    settings: SelfPlaySettings, trajectory: Trajectory, turn: int, children: Children
) -> None:
    """Discount the values of the moves that do not decide the game, and copy them all."""
    for index in range(trajectory.turns[turn].move_count):
        if children[index].score == OPEN:
            children[index].value *= settings.discount
        trajectory.moves[turn, index] = children[index]


@inline
def _select_move(
    settings: SelfPlaySettings, rng: RngState, trajectory: Trajectory, turn: int, children: Children
) -> None:
    """Sample uniformly with probability `random_moves`, and otherwise from the values' softmax."""
    position = trajectory.turns[turn]
    if sample_uniform(rng) < settings.random_moves:
        position.played_index = sample_integer(rng, position.move_count)
    else:
        values = children[: position.move_count]["value"]
        position.played_index = sample_softmax(values, settings.temperature, sample_uniform(rng))


@inline
def _apply_takeback(
    settings: SelfPlaySettings,
    trajectory: Trajectory,
    turn: int,
    remaining_takebacks: int,
    episodes: Episodes,
) -> int:
    """Take back a recent blunder, if there is one. Returns the number of turns undone."""
    max_depth = min(settings.takebacks, remaining_takebacks)
    blunder_turn = take_back_blunder(
        trajectory, turn, max_depth, settings.regret, settings.discount
    )
    if blunder_turn < turn:  # The network misjudged this branch, so its samples are informative.
        _record_episode(trajectory, blunder_turn + 1, turn, episodes)
    return turn - blunder_turn


@inline
def _should_truncate(
    settings: SelfPlaySettings, rng: RngState, trajectory: Trajectory, turn: int
) -> bool:
    _, best_value = find_best_move(trajectory, turn)
    return abs(best_value) > settings.decided_value and sample_uniform(rng) < TRUNCATION_PROBABILITY


@subroutine
def _record_episode(
    trajectory: Trajectory, first_turn: int, last_turn: int, episodes: Episodes
) -> None:
    """Append the turns from `first_turn` to `last_turn`, inclusive, as one episode."""
    offset = episodes.ends[episodes.size[0]]
    for turn in range(first_turn, last_turn + 1):
        position = trajectory.turns[turn]
        move = trajectory.moves[turn, position.played_index]
        _, best_value = find_best_move(trajectory, turn)
        step = episodes.steps[offset]
        step.own = position.own
        step.occupied = position.occupied
        step.best = best_value
        step.played = move.value
        step.side = move.side
        offset += 1
    episodes.size[0] += 1
    episodes.ends[episodes.size[0]] = offset


@kernel
def _fill_lambda_returns(
    steps: Steps, ends: NDArray[np.int64], settings: SelfPlaySettings, targets: Floats
) -> None:
    for episode in range(len(ends) - 1):
        start, end = ends[episode], ends[episode + 1]
        compute_lambda_returns(
            steps[start:end],
            settings.lambda_,
            settings.trace_tolerance,
            targets[start:end],
            settings.discount,
            settings.is_on_policy,
        )
