"""The Gymnasium environment: one learner against a built-in or a given opponent."""

from collections.abc import Callable
from typing import Any, Literal

import gymnasium
import numpy as np
from numpy.typing import NDArray

from envs import drawing, seating
from envs.board import Board
from envs.observations import (
    Int8Array,
    create_game,
    create_observation_space,
    get_start_position,
    observe,
    validate_action,
)
from envs.rewards import compute_reward, take_action
from envs.rng import create_rng

Opponent = Callable[[Board, np.random.Generator], int]


class DropFourEnv(gymnasium.Env[Int8Array, Any]):
    """`opponent(board, rng)` returns a column from 0; `rng` follows the reset seed."""

    metadata = {"render_modes": drawing.RENDER_MODES, "render_fps": 2}  # noqa: RUF012

    def __init__(
        self,
        opponent: Opponent | Literal["random"] = "random",
        seat: str = "first",
        render_mode: str | None = None,
        *,
        board: str | None = None,
        columns: int | None = None,
        rows: int | None = None,
        connect: int = 4,
    ) -> None:
        game = create_game(board, columns, rows, connect)
        self.game = game
        if opponent != "random" and not callable(opponent):
            raise ValueError(f"the opponent is 'random' or a callable, not {opponent!r}")
        self.observation_space = create_observation_space(game)
        self.action_space = gymnasium.spaces.Discrete(game.columns)
        self.render_mode = drawing.validate_render_mode(render_mode)
        self.position = Board(game=game)
        self.player = 0
        self._opponent = opponent
        self._seat = seating.parse_seat(seat)
        self._rng = create_rng(seating.normalise_seed(None))
        self._is_running = False

    @property
    def np_random(self) -> np.random.Generator:
        return super().np_random

    @np_random.setter
    def np_random(self, generator: np.random.Generator) -> None:
        """Also reseed the compiled generator, which draws the seat and the random replies."""
        self._np_random = generator
        self._np_random_seed = -1
        self._rng = create_rng(seating.derive_seed(generator))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Int8Array, dict[str, Any]]:
        board = get_start_position(self.game, options)
        seating.check_learner_moves(board, self._seat)
        super().reset(seed=seed)
        if seed is not None:
            self._rng = create_rng(seating.normalise_seed(seed))
        player = seating.select_seat(self._rng, self._seat)
        self.position = board if board.player == player else self._play_reply(board)
        self.player = player
        self._is_running = True
        return self._create_observation(illegal=False)

    def step(self, action: Any) -> tuple[Int8Array, float, bool, bool, dict[str, Any]]:
        if not self._is_running:
            raise gymnasium.error.ResetNeeded("no game is running: call reset()")
        previous_board = self.position
        board, reward, terminated = take_action(
            previous_board, validate_action(previous_board.game, action)
        )
        if not terminated:
            board = self._play_reply(board)
            opponent_reward, terminated = compute_reward(
                True, board.winner is not None, board.is_over
            )
            reward -= opponent_reward
        self.position = board
        self._is_running = not terminated
        planes, info = self._create_observation(illegal=board is previous_board)
        return planes, reward, terminated, False, info

    def action_masks(self) -> NDArray[np.bool_]:
        """The open columns, under the name that MaskablePPO calls."""
        return observe(self.position, self.player)[1].view(np.bool_)

    def render(self) -> Any:
        return drawing.render(self.position.grid(), self.render_mode)

    def _play_reply(self, board: Board) -> Board:
        """An illegal reply raises IllegalMoveError: it is a bug in the opponent, not a win."""
        if callable(self._opponent):
            return board.play(self._opponent(board, self.np_random))
        moves = board.legal_moves
        return board.play(moves[seating.sample_index(self._rng, len(moves))])

    def _create_observation(self, illegal: bool) -> tuple[Int8Array, dict[str, Any]]:
        if self.render_mode == "human":
            self.render()
        planes, mask = observe(self.position, self.player)
        return planes, {"action_mask": mask, "illegal_move": illegal}
