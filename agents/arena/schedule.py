"""A tournament's pairings and openings, and the order of its games."""

import hashlib
import itertools
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from agents.arena.sprt import Sprt
from agents.players.agent_spec import AgentSpec
from agents.players.external.process import TimeControl
from agents.players.game_choice import resolve_game
from agents.players.specs import MAX_AGENTS
from agents.utils.errors import UsageError
from envs.game import STANDARD, Game


class ScheduledGame(NamedTuple):
    """One game to play. Games 2n and 2n + 1 are a pair: one opening, from both seats."""

    game_index: int
    first: int  # An index into `Schedule.specs`, like `second`.
    second: int
    opening: str

    def get_agent_index(self, seat: int) -> int:
        return self.second if seat else self.first


@dataclass(frozen=True)
class Schedule:
    """A round robin or, as a gauntlet, the first agent against each of the others.

    All pairings play an opening before any plays the next, so an unfinished tournament is fair.
    """

    specs: list[AgentSpec]
    openings: list[str]
    seed: int = 0
    gauntlet: bool = False
    clock: TimeControl = field(default_factory=TimeControl)
    sprt: Sprt | None = None
    game: Game = STANDARD
    empty_board: bool = False  # Every opening is "", and games may repeat.

    def __post_init__(self) -> None:
        if not 2 <= len(self.specs) <= MAX_AGENTS:
            raise UsageError(f"a tournament takes 2 to {MAX_AGENTS} agents, not {len(self.specs)}")
        resolve_game(self.specs, self.game.size, self.game.connect)
        if self.sprt and len(self.specs) != 2:
            raise UsageError("--sprt compares two agents: the new one, then the old one")

    @cached_property
    def names(self) -> list[str]:
        return [spec.name for spec in self.specs]

    @cached_property
    def pairings(self) -> list[tuple[int, int]]:
        if self.gauntlet:
            return [(0, opponent) for opponent in range(1, len(self.specs))]
        return list(itertools.combinations(range(len(self.specs)), 2))

    def __len__(self) -> int:
        return 2 * len(self.pairings) * len(self.openings)

    def get_game(self, game_index: int) -> ScheduledGame:
        opening_index, pairing_index = divmod(game_index // 2, len(self.pairings))
        first, second = self.pairings[pairing_index]
        if game_index % 2:
            first, second = second, first
        return ScheduledGame(game_index, first, second, self.openings[opening_index])

    def find_game(
        self, first_name: str, second_name: str, opening: str, earlier_count: int
    ) -> ScheduledGame | None:
        """None if the game is not scheduled. Raises KeyError if the agents are not paired.

        `earlier_count` counts the earlier games of these agents in these seats. It identifies a
        game from the empty board.
        """
        offset, first, second, _ = self._first_round[first_name, second_name]
        opening_index = self._opening_indices.get(opening)
        if self.empty_board and not opening:
            opening_index = earlier_count
        if opening_index is None or opening_index >= len(self.openings):
            return None
        game_index = opening_index * len(self._first_round) + offset
        return ScheduledGame(game_index, first, second, opening)

    def compute_seed(self, scheduled: ScheduledGame) -> int:
        """Independent of `game_index`, which changes when agents are added."""
        digests = self._name_digests
        name_bits = (digests[scheduled.first] << 64) | digests[scheduled.second]
        opening_key = int(scheduled.opening or 0)
        if self.empty_board:
            opening_key = scheduled.game_index // len(self._first_round)
        opening_bits = (opening_key << 64) | self.seed
        return (opening_bits << 128) | name_bits

    @cached_property
    def _opening_indices(self) -> dict[str, int]:
        return {opening: index for index, opening in enumerate(self.openings)}

    @cached_property
    def _first_round(self) -> dict[tuple[str, str], ScheduledGame]:
        """The games of the first opening, by their agents' names."""
        games = map(self.get_game, range(2 * len(self.pairings)))
        return {(self.names[game.first], self.names[game.second]): game for game in games}

    @cached_property
    def _name_digests(self) -> list[int]:
        return [int.from_bytes(hashlib.sha256(name.encode()).digest()[:8]) for name in self.names]
