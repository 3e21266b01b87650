"""The compiled vector environment behind `gymnasium.make_vec`."""

from collections.abc import Sequence
from typing import Any, Protocol, runtime_checkable

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from dropfour_jit.guards import validate_integer
from envs import batch, drawing, seating
from envs.batch import Flags
from envs.board import create_grid
from envs.game import Game
from envs.observations import Int8Array, create_game, create_observation_space, get_start_position


@runtime_checkable
class BatchOpponent(Protocol):
    """An opponent that selects moves for a batch of positions, such as a `NetworkAgent`."""

    @property
    def game(self) -> Game: ...

    def choose_all(self, own: NDArray[np.int64], occupied: NDArray[np.int64]) -> NDArray[Any]:
        """A record with a `column` for each pair of bitboards."""


class DropFourVectorEnv(VectorEnv[Int8Array, Any, Any]):
    """Games against an opponent or, with `opponent=None`, with the caller on both sides.

    On both sides, an observation is for the player to move and a reward for the one who moved.
    """

    def __init__(
        self,
        num_envs: int = 1,
        opponent: str | BatchOpponent | None = "random",
        seat: str = "first",
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        render_mode: str | None = None,
        *,
        board: str | None = None,
        columns: int | None = None,
        rows: int | None = None,
        connect: int = 4,
        max_episode_steps: int | None = None,
    ) -> None:
        game = create_game(board, columns, rows, connect)
        self._game = game
        num_envs = validate_integer("num_envs", num_envs, 1)
        self._opponent = opponent if isinstance(opponent, BatchOpponent) else None
        if not self._opponent and opponent not in ("random", None):
            expected = "the compiled opponent is 'random', None or a network with nodes"
            raise ValueError(f"{expected}: for others, vectorization_mode='sync'")
        if self._opponent:
            if self._opponent.game is not game:
                raise ValueError(f"the opponent plays {self._opponent.game}, not {game}")
            # An empty batch makes an unsupported opponent raise now, and not in `step`.
            self._opponent.choose_all(*np.zeros((2, 0), np.int64))
        is_unlimited = max_episode_steps in (None, -1)  # The convention of `gymnasium.make`.
        limit = game.cells + 1 if is_unlimited else max_episode_steps
        max_steps = min(validate_integer("max_episode_steps", limit, 1), game.cells + 1)
        self.render_mode = drawing.validate_render_mode(render_mode)
        self.autoreset_mode = AutoresetMode(autoreset_mode)
        self.metadata = {
            "render_modes": drawing.RENDER_MODES,
            "render_fps": 2,
            "autoreset_mode": self.autoreset_mode,
        }
        self.single_observation_space = create_observation_space(game)
        self.single_action_space = gymnasium.spaces.Discrete(game.columns)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        rngs = np.random.default_rng().integers(2**64, size=(num_envs, 1), dtype=np.uint64)
        seat_index = seating.parse_seat(seat)
        if opponent is None:
            seat_index = batch.BOTH_SIDES
        episodes = np.zeros(num_envs, batch.EPISODE)
        self._batch = batch.Batch(episodes, rngs, seat_index, self._opponent is None, max_steps)
        self._is_running = False
        self._all_games = np.ones(num_envs, np.bool_)
        self._all_games.flags.writeable = False

    @property
    def num_envs(self) -> int:  # type: ignore[override]
        return len(self._batch.episodes)

    @property
    def game(self) -> Game:
        return self._game

    @property
    def np_random(self) -> np.random.Generator:
        return super().np_random

    @np_random.setter
    def np_random(self, generator: np.random.Generator) -> None:
        """Also reseed each game's compiled generator."""
        self._np_random = generator
        self._np_random_seed = -1
        seed = seating.derive_seed(generator)
        self._batch.rngs[:, 0] = np.arange(self.num_envs, dtype=np.uint64) + seed

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[Int8Array, dict[str, Any]]:
        """Game i is seeded with seed + i. A start position also holds for later autoresets."""
        start = get_start_position(self._game, options)
        episodes, rngs, seat, *_ = self._batch
        if seat != batch.BOTH_SIDES:
            seating.check_learner_moves(start, seat)
        reset_mask = np.array((options or {}).get("reset_mask", self._all_games))
        if reset_mask.shape != (self.num_envs,) or reset_mask.dtype != np.bool_:
            raise ValueError(f"reset_mask must be {self.num_envs} booleans")
        if isinstance(seed, int | np.integer):
            super().reset(seed=int(seed))
            game_indices = reset_mask.nonzero()[0].view(np.uint64)
            rngs[reset_mask, 0] = np.uint64(seating.normalise_seed(int(seed))) + game_indices
        elif seed is not None:
            if len(seed) != self.num_envs:
                raise ValueError(f"expected {self.num_envs} seeds, one per game, not {len(seed)}")
            for i, game_seed in enumerate(seed):
                if reset_mask[i] and game_seed is not None:
                    rngs[i] = seating.normalise_seed(game_seed)
        episodes["start_own"][reset_mask] = start.own
        episodes["start_occupied"][reset_mask] = start.occupied
        self._is_running = True
        planes, info = self._restart_games(reset_mask)
        return planes, info | {"_action_mask": reset_mask, "_illegal_move": reset_mask}

    def step(
        self, actions: Any
    ) -> tuple[Int8Array, NDArray[np.float64], Flags, Flags, dict[str, Any]]:
        mode = self.autoreset_mode
        game = self._game
        columns = np.asarray(actions)
        rewards = np.empty(len(self._all_games))
        max_action = game.columns - 1
        if not self._is_running or (
            mode is AutoresetMode.DISABLED and self._batch.episodes["done"].any()
        ):
            raise gymnasium.error.ResetNeeded("a game is not running: call reset()")
        if columns.dtype.kind not in "iu":
            raise TypeError(f"actions are integers from 0 to {max_action}, not {columns.dtype}")
        if columns.shape != rewards.shape:
            raise ValueError(f"actions must have shape {rewards.shape}, not {columns.shape}")
        planes, masks, flags = self._allocate_outputs()
        action_array = np.ascontiguousarray(columns, np.int64)
        if not batch.step_games(game, self._batch, action_array, rewards, planes, masks, flags):
            index = np.flatnonzero((columns < 0) | (columns > max_action))[0]
            raise ValueError(
                f"actions are from 0 to {max_action}, not {columns[index]} (game {index})"
            )
        if self._opponent:
            self._play_replies(self._opponent, rewards, planes, masks, flags)
        terminated, truncated = flags[0], flags[1]
        info = self._create_info(masks, flags)
        if mode is AutoresetMode.SAME_STEP and (done := terminated | truncated).any():
            final_observations = np.full(self.num_envs, None, object)
            final_observations[done] = np.fromiter(planes[done], object)
            final_info = info | {"_action_mask": done, "_illegal_move": done}
            planes, info = self._restart_games(done)
            info |= {
                "final_obs": final_observations,
                "_final_obs": done,
                "final_info": final_info,
                "_final_info": done,
            }
        if self.render_mode == "human":
            self.render()
        return planes, rewards, terminated, truncated, info

    def action_masks(self) -> Flags:
        planes, masks, flags = self._allocate_outputs()
        batch.restart_games(self._game, self._batch, ~self._all_games, planes, masks, flags)
        return masks.view(np.bool_)

    def render(self) -> tuple[Any, ...]:
        return tuple(
            drawing.render(
                create_grid(self._game, viewer if player else viewer ^ occupied, occupied),
                self.render_mode,
            )
            for viewer, occupied, player, *_ in self._batch.episodes.tolist()
        )

    def _restart_games(self, reset_mask: Flags) -> tuple[Int8Array, dict[str, Any]]:
        planes, masks, flags = self._allocate_outputs()
        batch.restart_games(self._game, self._batch, reset_mask, planes, masks, flags)
        if self._opponent:
            self._play_replies(self._opponent, np.zeros(len(reset_mask)), planes, masks, flags)
        return planes, self._create_info(masks, flags)

    def _play_replies(self, opponent: BatchOpponent, *outputs: Any) -> None:
        """Play the external opponent's moves. Updates `outputs`: rewards, planes, masks, flags."""
        episodes = self._batch.episodes
        game_indices = np.flatnonzero(episodes["awaits_reply"])
        occupied = episodes["occupied"][game_indices]
        own = episodes["viewer"][game_indices] ^ occupied
        self._is_running = False  # If the opponent fails, require a reset: its move was skipped.
        columns = np.array(opponent.choose_all(own, occupied)["column"], np.int64)
        if columns.shape != game_indices.shape or not batch.play_replies(
            self._game, self._batch, game_indices, columns, *outputs
        ):
            raise ValueError("the opponent must give one legal column for each position")
        self._is_running = True

    def _allocate_outputs(self) -> tuple[Int8Array, Int8Array, Flags]:
        game = self._game
        game_count = len(self._all_games)
        planes = np.empty((game_count, game.rows, game.columns, 2), np.int8)
        masks = np.empty((game_count, game.columns), np.int8)
        flags = np.empty((3, game_count), np.bool_)
        return planes, masks, flags

    def _create_info(self, masks: Int8Array, flags: Flags) -> dict[str, Any]:
        return {
            "action_mask": masks,
            "illegal_move": flags[2],
            "_action_mask": self._all_games,
            "_illegal_move": self._all_games,
        }
