"""The players of a session."""

import dataclasses
import re
from functools import cached_property

from agents.agent import Agent
from agents.players.agent_spec import AgentSpec
from agents.players.specs import make_spec_absolute, read_spec
from envs.game import STANDARD, Game

_BUDGET_OPTION = re.compile(r",\s*(level|nodes|ms)\s*=[^,]*", re.IGNORECASE)
_LEVEL_IN_NAME = re.compile(rf", level \d+$|{_BUDGET_OPTION.pattern}", re.IGNORECASE)


class Player:
    """A human, or an agent that is built on first use.

    `spec_text` is stored with each game, so that resuming can rebuild the agent.
    """

    def __init__(
        self, name: str, spec: AgentSpec | None = None, game: Game = STANDARD, spec_text: str = ""
    ) -> None:
        self.name = name
        self.spec = spec
        self._game = game
        self.spec_text = (spec_text or spec.name) if spec else None

    @classmethod
    def from_spec(cls, text: str, game: Game, spec: AgentSpec | None = None) -> Player:
        spec = spec or read_spec(text)
        return cls(spec.name, spec, game, make_spec_absolute(text))

    @classmethod
    def create_strongest(cls, game: Game) -> Player:
        """Create the strongest fast agent that needs no training for `game`."""
        return cls.from_spec("perfect" if game is STANDARD else "alphabeta,depth=9", game)

    @property
    def is_human(self) -> bool:
        return self.spec is None

    @property
    def supports_levels(self) -> bool:
        return self.spec is not None and self.spec.checkpoint is not None

    @property
    def is_champion(self) -> bool:
        return self.spec is not None and self.spec.is_champion

    @property
    def level(self) -> int | None:
        return self.spec.options.get("level") if self.spec else None

    @cached_property
    def agent(self) -> Agent:
        if self.spec is None:
            raise TypeError(f"player {self.name!r} is human, and has no agent")
        return self.spec.build(self._game)

    def copy_with_level(self, level: int) -> Player:
        """Return a player with the same network, and `level` instead of its search budget."""
        assert self.spec
        assert self.spec_text
        name = f"{_LEVEL_IN_NAME.sub('', self.name)}, level {level}"
        spec = dataclasses.replace(self.spec, options={"level": level})
        spec_text = f"{_BUDGET_OPTION.sub('', self.spec_text)},level={level}"
        return Player(name, spec, self._game, spec_text)
