"""The PettingZoo AEC environment, compatible with its `connect_four_v3`."""

from collections.abc import Iterator
from typing import Any, NoReturn

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray
from pettingzoo import AECEnv
from pettingzoo.utils.env_logger import EnvLogger

from envs import drawing
from envs.board import Board
from envs.observations import (
    Int8Array,
    create_game,
    create_observation_space,
    get_start_position,
    observe,
    validate_action,
)
from envs.rewards import take_action

PLAYERS = ("player_0", "player_1")
_RESET_HINT = 'start from another position with reset(options={"position": MOVES})'


class _WrapperProxy:
    """A proxy that emulates the chain of `env.env` wrappers in `connect_four_v3`."""

    def __init__(self, env: DropFourAEC, wrapper_count: int) -> None:
        vars(self)["unwrapped"] = env
        if wrapper_count:
            vars(self)["env"] = _WrapperProxy(env, wrapper_count - 1)

    def __setattr__(self, name: str, value: object) -> None:
        setattr(self.unwrapped, name, value)

    def __getattr__(self, name: str) -> Any:
        if name in ("env", "unwrapped"):
            raise AttributeError(name)
        return getattr(self.unwrapped, name)


class _ReadOnlyCells(list[int]):
    """Mutation raises TypeError, because it would not affect the position. Copies are lists."""

    def _reject_write(self, *arguments: object, **options: object) -> NoReturn:
        raise TypeError(f"the board is read-only: copy it with list(), or {_RESET_HINT}")

    __setitem__ = __delitem__ = __iadd__ = __imul__ = _reject_write
    append = clear = extend = insert = pop = remove = reverse = sort = _reject_write

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)


class _AgentIterable:
    """A reusable iterable of agents: each iteration restarts, so it can serve several games."""

    def __init__(self, env: DropFourAEC, max_iter: int) -> None:
        self._env = env
        self._max_iter = max_iter

    def __iter__(self) -> Iterator[str]:
        env = self._env
        for _ in range(self._max_iter):
            if not env.agents:
                return
            if not env.has_stepped:
                raise AssertionError("call step() or reset() in each turn of agent_iter()")
            env.has_stepped = False
            yield env.agent_selection


class DropFourAEC(AECEnv):  # type: ignore[misc]
    """The checks of PettingZoo's three wrappers are inlined, as wrappers cost more than a move."""

    _agent_selection: str
    terminations: dict[str, bool]
    truncations: dict[str, bool]
    metadata = {  # noqa: RUF012
        "name": "dropfour_v0",
        "render_modes": drawing.RENDER_MODES,
        "render_fps": 2,
        "is_parallelizable": False,
    }

    def __init__(
        self,
        render_mode: str | None = None,
        screen_scaling: int = drawing.DEFAULT_SCALING,
        *,
        board: str | None = None,
        columns: int | None = None,
        rows: int | None = None,
        connect: int = 4,
    ) -> None:
        super().__init__()
        game = create_game(board, columns, rows, connect)
        self.game = game
        self.render_mode = drawing.validate_render_mode(render_mode)
        self.screen_scaling = screen_scaling
        self.possible_agents = list(PLAYERS)
        self.agents = list(PLAYERS)
        self.has_stepped = True
        self.action_spaces = {player: spaces.Discrete(game.columns) for player in PLAYERS}
        self.observation_spaces = {
            player: spaces.Dict(
                observation=create_observation_space(game),
                action_mask=spaces.Box(0, 1, (game.columns,), np.int8),
            )
            for player in PLAYERS
        }
        self._position: Board | None = None

    @property
    def position(self) -> Board:
        if self._position is None:
            raise RuntimeError("call reset() before using the environment")
        return self._position

    @property
    def agent_selection(self) -> str:
        return self._agent_selection

    @agent_selection.setter
    def agent_selection(self, agent: str) -> None:
        mover = PLAYERS[self.position.player]
        has_ended = (
            len(self.agents) < 2
            or any(self.terminations.values())
            or any(self.truncations.values())
        )
        if agent != mover and not has_ended:
            raise ValueError(f"it is {mover}'s turn, and cannot be {agent}'s: {_RESET_HINT}")
        self._agent_selection = agent

    @property
    def board(self) -> list[int]:
        """The cells by rows from the top: 0 is empty, 1 and 2 are the players."""
        return _ReadOnlyCells((self._position or Board(game=self.game)).grid().ravel().tolist())

    @property
    def env(self) -> _WrapperProxy:
        return _WrapperProxy(self, wrapper_count=2)

    def observation_space(self, agent: str) -> spaces.Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        self._position = get_start_position(self.game, options)
        self.agents = list(PLAYERS)
        self.has_stepped = True
        self._agent_selection = PLAYERS[self._position.player]
        self.rewards: dict[str, float] = dict.fromkeys(PLAYERS, 0)
        self._cumulative_rewards = dict.fromkeys(PLAYERS, 0)
        self.terminations = dict.fromkeys(PLAYERS, False)
        self.truncations = dict.fromkeys(PLAYERS, False)
        self.infos: dict[str, dict[str, Any]] = {player: {} for player in PLAYERS}

    def agent_iter(self, max_iter: int = 2**63) -> _AgentIterable:
        return _AgentIterable(self, max_iter)

    def observe(self, agent: str) -> dict[str, Int8Array]:
        planes, mask = observe(self.position, PLAYERS.index(agent))
        if agent != self._agent_selection:
            mask.fill(0)
        return {"observation": planes, "action_mask": mask}

    def step(self, action: Any) -> None:
        board = self.position
        mover = self._agent_selection
        self.has_stepped = True
        if not self.agents:
            EnvLogger.warn_step_after_terminated_truncated()
            return
        if self.terminations[mover] or self.truncations[mover]:
            self._was_dead_step(action)
            return
        player = board.player
        if mover != PLAYERS[player] or len(self.agents) < 2:
            raise RuntimeError(f"{mover} cannot move after the other player's episode has ended")
        next_board, reward, terminated = take_action(board, validate_action(board.game, action))
        if next_board is board:
            self._end_by_illegal_move(mover, reward)
            return
        opponent = PLAYERS[1 - player]
        rewards = self.rewards
        self._position = next_board
        self._agent_selection = opponent
        if terminated:
            rewards[mover] += reward
            rewards[opponent] -= reward
            self.terminations = dict.fromkeys(PLAYERS, True)
        if rewards[mover] or rewards[opponent]:
            self._accumulate_rewards()
        if self.render_mode == "human":
            self.render()

    def render(self) -> str | NDArray[np.uint8] | None:
        return drawing.render(self.position.grid(), self.render_mode, self.screen_scaling)

    def close(self) -> None:
        """There are no resources to release."""

    def _end_by_illegal_move(self, mover: str, reward: float) -> None:
        EnvLogger.warn_on_illegal_move()
        self.terminations = dict.fromkeys(PLAYERS, True)
        self.truncations = dict.fromkeys(PLAYERS, True)
        self.rewards = dict.fromkeys(PLAYERS, 0) | {mover: reward}
        self._cumulative_rewards[mover] = 0
        self._accumulate_rewards()
        self._deads_step_first()


aec_env = DropFourAEC  # A drop-in replacement for PettingZoo's `connect_four_v3.env()`.
