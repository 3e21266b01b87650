"""Where the learner's samples come from: self-play, a teacher, or labelled positions."""

import threading
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from agents.algorithm.agent_values import compute_position_values
from agents.algorithm.batched_selfplay import play_agent_games
from agents.algorithm.replay import Samples
from agents.algorithm.selfplay import SelfPlaySettings, play_games
from agents.algorithm.targets import TargetRule
from agents.players.agent_spec import AgentSpec
from agents.search.network_agent import NetworkAgent
from agents.value.checkpoint import Checkpoint

SAMPLES_PER_GAME = 16  # About what a self-play game gives, so that budgets in games are comparable.


class SampleSource(Protocol):
    """A pure function from a network, a seed and a range of game indices to samples."""

    @property
    def task_size(self) -> int | None:
        """The game count of each call, if the samples can depend on how the indices are split."""

    def __call__(
        self, actor: Checkpoint, settings: SelfPlaySettings, game_indices: range
    ) -> Samples: ...


@dataclass(frozen=True)
class SelfPlay:
    """The network's own games. Above 1 node, a search gives the values of the moves."""

    search_nodes: int = 1
    rule: TargetRule | None = None  # It replaces the lambda-return.
    task_size = None

    def __call__(
        self, actor: Checkpoint, settings: SelfPlaySettings, game_indices: range
    ) -> Samples:
        if self.search_nodes == 1:
            return play_games(actor, settings, game_indices, self.rule)
        agent = NetworkAgent(actor, self.search_nodes)
        return play_agent_games(agent, actor.game, actor.tactics, settings, game_indices, self.rule)


class Teacher:
    """The samples of `games`, with their targets moved towards another agent's values.

    The student plays, so that the teacher corrects the positions that the student's own mistakes
    lead to. The teacher's games would seldom reach those.
    """

    task_size = 128  # An evaluator's rounding may depend on the batch that a position is in.

    def __init__(self, games: SelfPlay, spec: AgentSpec, weight: float) -> None:
        self._games = games
        self._spec = spec
        self._weight = weight
        self._thread_state = threading.local()  # An agent serialises its calls.

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._games, self._spec, self._weight)

    def __call__(
        self, actor: Checkpoint, settings: SelfPlaySettings, game_indices: range
    ) -> Samples:
        if not hasattr(self._thread_state, "agent"):
            self._thread_state.agent = self._spec.build(actor.game)
        samples = self._games(actor, settings, game_indices)
        values = compute_position_values(
            self._thread_state.agent, actor.game, actor.tactics, samples["own"], samples["occupied"]
        )
        samples["target"] = self._weight * values + (1 - self._weight) * samples["target"]
        return samples


class LabelledPositions:
    """Fixed samples, repeated in one random order. Each game index stands for SAMPLES_PER_GAME."""

    task_size = None

    def __init__(self, samples: Samples, seed: int) -> None:
        self._samples = samples[np.random.default_rng(seed).permutation(len(samples))]

    def __call__(
        self, actor: Checkpoint, settings: SelfPlaySettings, game_indices: range
    ) -> Samples:
        start = game_indices.start * SAMPLES_PER_GAME
        offsets = np.arange(start, start + len(game_indices) * SAMPLES_PER_GAME)
        return self._samples[offsets % len(self._samples)]
