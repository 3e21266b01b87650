"""Self-play for any agent with values, which evaluates the moves of many games at once."""

import itertools

import numpy as np
from numpy.typing import NDArray

from agents.agent import Analyst
from agents.algorithm import selfplay
from agents.algorithm.agent_values import is_plain_evaluator, set_move_values
from agents.algorithm.replay import SAMPLE, Samples
from agents.algorithm.selfplay import Episodes, GameState, SelfPlaySettings
from agents.algorithm.takebacks import Trajectory
from agents.algorithm.targets import Steps, TargetRule
from agents.search.network_agent import NetworkAgent
from agents.value.lookahead import CHILD, Children, skip_children
from dropfour_jit import kernel, view
from envs import Game

MAX_CONCURRENT_GAMES = 4096  # A game's buffers take about 20 kB.


def play_agent_games(
    agent: Analyst,
    game: Game,
    tactics: bool,
    settings: SelfPlaySettings,
    game_indices: range,
    rule: TargetRule | None = None,
) -> Samples:
    """As `selfplay.play_games`, with the values of `agent`, after its search if it has one."""
    if isinstance(agent, NetworkAgent) and is_plain_evaluator(agent, tactics):
        return selfplay.play_games(agent.checkpoint, settings, game_indices, rule)
    chunks = itertools.batched(game_indices, MAX_CONCURRENT_GAMES, strict=False)
    samples = [np.empty(0, SAMPLE)]
    for chunk in chunks:
        episodes = _play_together(agent, game, tactics, settings, chunk[0], len(chunk))
        samples.append(selfplay.create_samples(*_join_episodes(episodes), settings, rule))
    return np.concatenate(samples)


def _play_together(
    agent: Analyst,
    game: Game,
    tactics: bool,
    settings: SelfPlaySettings,
    first_game: int,
    game_count: int,
) -> Episodes:
    """The result has a leading axis for the games."""
    states = selfplay.create_game_state(game, (game_count,))
    episodes = selfplay.allocate_episodes(game, 1, (game_count,))
    children = np.zeros((game_count, game.columns), CHILD)
    _start_games(game, tactics, settings, states, first_game, children)
    indices = np.arange(game_count, dtype=np.int64)  # Of the unfinished games.
    while len(indices):
        children = children[: len(indices)]
        _list_moves(game, tactics, states, indices, children)
        positions = states.trajectory.turns[indices, states.cursor["turn"][indices, 0]]
        bitboards = positions["own"], positions["occupied"]
        set_move_values(agent, game, tactics, settings.views, *bitboards, children)
        is_over = np.empty(len(indices), np.bool_)
        _play_moves(settings, states, indices, children, episodes, is_over)
        indices = indices[~is_over]
    return episodes


def _join_episodes(episodes: Episodes) -> tuple[Steps, NDArray[np.int64]]:
    """The steps of all games in order, and the offsets that delimit their episodes."""
    step_counts = np.take_along_axis(episodes.ends, episodes.size, axis=1)
    offsets = np.arange(episodes.steps.shape[1])
    episode_lengths = np.diff(episodes.ends)[offsets < episodes.size]
    ends = np.cumulative_sum(episode_lengths, include_initial=True)
    return episodes.steps[offsets < step_counts], ends


@view
def _get_state(states: GameState, index: int) -> GameState:
    trajectory = Trajectory(states.trajectory.turns[index], states.trajectory.moves[index])
    return GameState(states.rng[index], trajectory, states.cursor[index])


@kernel
def _start_games(
    game: Game,
    tactics: bool,
    settings: SelfPlaySettings,
    states: GameState,
    first_game: int,
    children: Children,
) -> None:
    for index in range(len(children)):
        state = _get_state(states, index)
        selfplay.start_game(game, tactics, settings, state, first_game + index, children[index])


@kernel
def _list_moves(
    game: Game, tactics: bool, states: GameState, indices: NDArray[np.int64], children: Children
) -> None:
    for row, index in enumerate(indices):
        move_count = selfplay.list_moves(game, tactics, _get_state(states, index), children[row])
        skip_children(children[row], move_count)


@kernel
def _play_moves(
    settings: SelfPlaySettings,
    states: GameState,
    indices: NDArray[np.int64],
    children: Children,
    episodes: Episodes,
    is_over: NDArray[np.bool_],
) -> None:
    for row, index in enumerate(indices):
        game_episodes = Episodes(episodes.steps[index], episodes.ends[index], episodes.size[index])
        state = _get_state(states, index)
        is_over[row] = selfplay.play_move(settings, state, children[row], game_episodes)
