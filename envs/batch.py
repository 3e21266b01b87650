"""Kernels that step many games at once, for the vector environment."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dropfour_jit import count_bits, inline, kernel
from envs import rules
from envs.game import Game
from envs.observations import Int8Array, fill_observation
from envs.rewards import compute_reward
from envs.rng import sample_move
from envs.seating import select_seat

Flags = NDArray[np.bool_]
BOTH_SIDES = -1  # The `seat` value when the caller plays every move.

EPISODE = np.dtype(
    [
        ("viewer", np.int64),  # The stones of `player`.
        ("occupied", np.int64),
        ("player", np.int64),  # The learner or, with BOTH_SIDES, the side to move.
        ("start_own", np.int64),
        ("start_occupied", np.int64),
        ("steps", np.int64),
        ("terminated", np.bool_),
        ("truncated", np.bool_),
        ("done", np.bool_),  # Terminated or truncated.
        ("illegal", np.bool_),
        ("awaits_reply", np.bool_),  # An external opponent is to move.
    ],
    align=True,
)


class Batch(NamedTuple):
    episodes: NDArray[Any]  # (games,) of EPISODE
    rngs: NDArray[np.uint64]  # (games, 1)
    seat: int
    has_random_opponent: bool
    max_steps: int


@inline
def _compute_move_reward(game: Game, own: int, occupied: int, move: int) -> tuple[float, bool]:
    return compute_reward(
        move != 0, rules.has_line(game, own | move), (occupied | move) == game.board
    )


@inline
def _play_reply(game: Game, episode: Any, move: int) -> float:
    """Play the opponent's move. Returns the opponent's reward."""
    opponent_stones = episode.viewer ^ episode.occupied
    reward, episode.terminated = _compute_move_reward(game, opponent_stones, episode.occupied, move)
    episode.occupied |= move
    episode.awaits_reply = False
    return reward


@inline
def _swap_viewer(episode: Any) -> None:
    episode.viewer ^= episode.occupied
    episode.player = 1 - episode.player


@inline
def _request_reply(game: Game, batch: Batch, i: int) -> float:
    """Play a random reply and return its reward, or mark the game as awaiting an external one."""
    episode = batch.episodes[i]
    if batch.has_random_opponent:
        move = sample_move(batch.rngs[i], rules.playable(game, episode.occupied))
        return _play_reply(game, episode, move)
    episode.awaits_reply = True
    return 0.0


@inline
def _restart_episode(game: Game, batch: Batch, i: int) -> None:
    episode = batch.episodes[i]
    episode.viewer = episode.start_own
    episode.occupied = episode.start_occupied
    episode.player = count_bits(episode.occupied) % 2
    episode.steps = 0
    episode.terminated = False
    episode.truncated = False
    episode.illegal = False
    episode.awaits_reply = False
    if batch.seat != BOTH_SIDES and select_seat(batch.rngs[i], batch.seat) != episode.player:
        _swap_viewer(episode)
        _request_reply(game, batch, i)


@inline
def _play_action(game: Game, batch: Batch, i: int, column: int) -> float:
    """Play the caller's move and any random reply. Returns the caller's reward."""
    episode = batch.episodes[i]
    move = rules.landing(game, episode.occupied, column)
    reward, episode.terminated = _compute_move_reward(game, episode.viewer, episode.occupied, move)
    episode.viewer |= move
    episode.occupied |= move
    episode.steps += 1
    episode.illegal = move == 0
    episode.truncated = episode.steps >= batch.max_steps
    if batch.seat == BOTH_SIDES:
        if move:
            _swap_viewer(episode)
    elif not episode.terminated:
        reward -= _request_reply(game, batch, i)
    return reward


@inline
def _write_outputs(
    game: Game, batch: Batch, i: int, planes: Int8Array, masks: Int8Array, flags: Flags
) -> None:
    episode = batch.episodes[i]
    episode.done = episode.terminated | episode.truncated
    fill_observation(game, episode.viewer, episode.occupied, planes[i], masks[i])
    flags[0, i] = episode.terminated
    flags[1, i] = episode.truncated
    flags[2, i] = episode.illegal


@kernel
def restart_games(
    game: Game, batch: Batch, reset_mask: Flags, planes: Int8Array, masks: Int8Array, flags: Flags
) -> None:
    """Restart the games in `reset_mask`, and write the outputs of all, as `step_games` does."""
    for i in range(len(reset_mask)):
        if reset_mask[i]:
            _restart_episode(game, batch, i)
        _write_outputs(game, batch, i, planes, masks, flags)


@kernel
def step_games(
    game: Game,
    batch: Batch,
    actions: NDArray[np.int64],
    rewards: NDArray[np.float64],
    planes: Int8Array,
    masks: Int8Array,
    flags: Flags,
) -> bool:
    """Step each game, or restart it if done. An out-of-range action returns False with no change.

    `planes` is (games, rows, columns, 2), and `masks` is (games, columns). `flags` is (3, games):
    whether each game is terminated, truncated, and lost by an illegal move.
    """
    for column in actions:
        if not 0 <= column < game.columns:
            return False
    for i in range(len(actions)):
        if batch.episodes[i].done:
            _restart_episode(game, batch, i)
            rewards[i] = 0.0
        else:
            rewards[i] = _play_action(game, batch, i, actions[i])
    for i in range(len(actions)):
        _write_outputs(game, batch, i, planes, masks, flags)
    return True


@kernel
def play_replies(
    game: Game,
    batch: Batch,
    game_indices: NDArray[np.int64],
    columns: NDArray[np.int64],
    rewards: NDArray[np.float64],
    planes: Int8Array,
    masks: Int8Array,
    flags: Flags,
) -> bool:
    """Play an external opponent's `columns` in `game_indices`. Returns False at an illegal move."""
    for k in range(len(game_indices)):
        i = game_indices[k]
        column = columns[k]
        episode = batch.episodes[i]
        move = rules.landing(game, episode.occupied, column) if 0 <= column < game.columns else 0
        if move == 0:
            return False
        rewards[i] -= _play_reply(game, episode, move)
        _write_outputs(game, batch, i, planes, masks, flags)
    return True
