"""The agent protocol, its optional capabilities, and the results of an analysis."""

import contextlib
import operator
import random
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, TypeGuard, runtime_checkable

from dropfour_jit.guards import SetOnce
from envs import Board, IllegalMoveError, rules
from envs.board import validate_board
from envs.rules import outcome


class Rng(Protocol):
    """Satisfied by both `random.Random` and `numpy.random.Generator`."""

    def random(self) -> float: ...


DEFAULT_RNG = random.Random()
_MAX_REPR_LENGTH = 60


class Agent(Protocol):
    """Returns a 0-based column. All randomness comes from `rng`, so games are reproducible."""

    def __call__(self, board: Board, rng: Rng, /) -> int: ...


@runtime_checkable
class Prover(Protocol):
    """An agent that can prove a win, and then converts it."""

    def decide(self, board: Board, rng: Rng, /) -> tuple[int, bool]:
        """Return a column, and whether it is part of a proven win."""


class BatchAgent(Protocol):
    """An agent that chooses moves for a batch of positions."""

    def choose_all(self, own: Any, occupied: Any) -> Any:
        """Return a record of `column` and `value` for each of the (positions,) bitboard pairs."""

    def evaluate_moves(self, own: Any, occupied: Any) -> Any:
        """Return the (positions, columns) values of the moves, each for the side that plays it."""


class ConcurrentAgent(Agent, Protocol):
    """An agent that is much faster when it decides in many games at once, as a model on a GPU."""

    def decide_all(self, boards: Sequence[Board], rngs: Sequence[Rng]) -> list[tuple[int, bool]]:
        """Return what `Prover.decide` does, for each board and the generator of its game."""


class ManagedAgent(Agent, Protocol):
    """An agent that runs in a subprocess, whose lifecycle the match manages."""

    def start_game(self, board: Board, rng: Rng, seat: int) -> None: ...

    def get_report(self) -> "AgentReport": ...

    def close(self) -> None: ...


def is_managed(agent: object) -> TypeGuard[ManagedAgent]:
    """Called once per game, so it avoids the much slower `isinstance` with a protocol."""
    return hasattr(agent, "start_game") and hasattr(agent, "get_report") and hasattr(agent, "close")


def can_choose_in_batches(agent: object) -> TypeGuard[BatchAgent]:
    """Batched search does not support a time limit."""
    return hasattr(agent, "choose_all") and not getattr(agent, "ms", None)


def can_decide_concurrently(agent: object) -> TypeGuard[ConcurrentAgent]:
    return hasattr(agent, "decide_all") and not getattr(agent, "ms", None)


class ForfeitError(ValueError):
    """An agent returned no legal move within its time limit. The message is the reason."""

    def __init__(self, reason: str, details: str = "") -> None:
        super().__init__(reason)
        self.details = details  # Such as a traceback.


class IllegalColumnError(ForfeitError):
    """An agent returned an integer that is not a legal column."""


class AgentReport(NamedTuple):
    """An external agent's output during a game, and diagnostics for its author."""

    output: str = ""
    notes: tuple[str, ...] = ()
    files: tuple[tuple[str, str], ...] = ()  # The path and digest of each file that it has read.


class Verdict(NamedTuple):
    """A value in -1..1 for the side to move, and the score if the outcome is proven.

    Unless the score is `exact` it is a bound: the win or the loss may take fewer moves.
    """

    value: float
    score: int | None = None
    exact: bool = False

    @classmethod
    def from_score(cls, score: int, exact: bool = True) -> "Verdict":
        return cls(outcome(score), score, exact)

    def count_moves_to_end(self, board: Board) -> int | None:
        """Count the winner's remaining moves from the analysed `board`, if a win is proven."""
        if not self.score:
            return None
        return (rules.plies_to_end(board.game, self.score, board.occupied) + 1) // 2


@dataclass(frozen=True)
class Analysis:
    """An agent's evaluation of a position. Columns are 0-based."""

    best: int
    columns: dict[int, Verdict]
    line: tuple[int, ...] = ()  # The principal variation, starting with `best`.
    nodes: int = 0

    @property
    def verdict(self) -> Verdict:
        return self.columns[self.best]


class Analyst(SetOnce, ABC):
    """An agent that can evaluate each legal move."""

    @abstractmethod
    def analyse(self, board: Board, rng: Rng = DEFAULT_RNG) -> Analysis: ...

    def __call__(self, board: Board, rng: Rng = DEFAULT_RNG, /) -> int:
        return self.analyse(board, rng).best


def require_moves(board: Board) -> tuple[int, ...]:
    """Return the legal columns, or raise IllegalMoveError if the position is terminal."""
    if validate_board(board).is_over:
        raise IllegalMoveError(f"the game {board.moves} is over: there is no legal move")
    return board.legal_moves


def validate_column(value: Any, board: Board) -> int:
    """Convert an agent's return value to int. NumPy integers and scalar tensors are accepted."""
    if not isinstance(value, bool):
        with contextlib.suppress(TypeError):
            return operator.index(value)
    value_repr = " ".join(repr(value).split())[:_MAX_REPR_LENGTH]
    raise TypeError(
        f"an agent must return an integer column; got {value_repr} at {board.moves or 'start'}"
    )


def sample_element(choices: Sequence[int], rng: Rng) -> int:
    return choices[int(rng.random() * len(choices))]


def analyse(agent: Agent, board: Board, rng: Rng) -> Analysis:
    """Analyse `board` with any agent. `columns` is empty unless the agent is an `Analyst`."""
    require_moves(board)
    if isinstance(agent, Analyst):
        return agent.analyse(board, rng)
    best = validate_column(agent(board, rng), board)
    return Analysis(best, {}, (best,))


def random_agent(board: Board, rng: Rng = DEFAULT_RNG, /) -> int:
    """Return a uniformly random legal column."""
    return sample_element(board.legal_moves or require_moves(board), rng)
