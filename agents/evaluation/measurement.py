"""Counting an agent's mistakes: moves that worsen the game-theoretic outcome."""

import itertools
import random
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from agents.agent import Agent, IllegalColumnError, can_decide_concurrently, validate_column
from agents.evaluation.solved import SolvedPosition

POSITIONS_PER_BATCH = 8192  # For an agent that decides concurrently. Progress advances in between.


class Measurement(NamedTuple):
    position_count: int
    mistakes: list[SolvedPosition]
    seconds: float

    @property
    def mistake_count(self) -> int:
        return len(self.mistakes)

    @property
    def mistake_rate(self) -> float:
        return self.mistake_count / self.position_count


class TimedMove(NamedTuple):
    column: int | None  # None stands for an illegal move, a mistake.
    seconds: float


def count_mistakes(positions: Sequence[SolvedPosition], columns: Iterable[int]) -> int:
    """`columns` has one move for each position."""
    pairs = zip(positions, columns, strict=True)
    return sum(column not in position.optimal_columns for position, column in pairs)


def measure_mistakes(agent: Agent, positions: Sequence[SolvedPosition]) -> Measurement:
    """Find the agent's mistakes, and time its moves."""
    return measure_position_sets(agent, [positions])[0]


def measure_position_sets(
    agent: Agent,
    position_sets: Sequence[Sequence[SolvedPosition]],
    on_position: Callable[[], object] = lambda: None,
) -> list[Measurement]:
    """One measurement for each set. Calls `on_position` after each position."""
    moves = _generate_moves(agent, position_sets)
    measurements = []
    for positions in position_sets:
        mistakes = []
        seconds = 0.0
        for position, move in zip(positions, moves, strict=False):  # Later sets take the rest.
            if move.column is None or move.column not in position.optimal_columns:
                mistakes.append(position)
            seconds += move.seconds
            on_position()
        measurements.append(Measurement(len(positions), mistakes, seconds))
    return measurements


def _generate_moves(
    agent: Agent, position_sets: Sequence[Sequence[SolvedPosition]]
) -> Iterator[TimedMove]:
    """Lazy, so that progress includes the solving that checking a column can require."""
    if can_decide_concurrently(agent):
        boards = (position.board for positions in position_sets for position in positions)
        for batch in itertools.batched(boards, POSITIONS_PER_BATCH, strict=False):
            start_time = time.perf_counter()
            decisions = agent.decide_all(batch, [random.Random(0)] * len(batch))
            seconds_per_move = (time.perf_counter() - start_time) / len(batch)
            yield from (TimedMove(column, seconds_per_move) for column, _ in decisions)
        return
    for positions in position_sets:
        rng = random.Random(0)
        for position in positions:
            start_time = time.perf_counter()
            try:
                column = validate_column(agent(position.board, rng), position.board)
            except IllegalColumnError:
                column = None
            yield TimedMove(column, time.perf_counter() - start_time)
