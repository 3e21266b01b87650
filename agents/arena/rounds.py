"""Playing a schedule on a worker pool, with results collected in schedule order."""

import contextlib
import itertools
import math
import random
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from agents.arena.accuracy import add_accuracy
from agents.arena.interleaving import INTERLEAVED_GAME_COUNT, play_interleaved
from agents.arena.match import GameRecord, play_game
from agents.arena.records import TournamentRecords, open_records
from agents.arena.schedule import Schedule, ScheduledGame
from agents.arena.standings import TournamentResults
from agents.players.agent_pool import AgentPool, SerialisedSpec, open_agent_pool
from agents.players.registry import SOLVER
from agents.utils.workers import map_tasks
from envs import Board, Game

TASK_SECONDS = 0.2  # Long enough to amortise dispatch, and short enough to lose in a crash.
STANDINGS_INTERVAL_SECONDS = 5

type GameCallback = Callable[[ScheduledGame, GameRecord], object]
# Workers exchange plain tuples, which pickle several times as fast as named ones.
# The seed, the first and the second agent, the opening, and whether the game is interleaved.
type _GameArguments = tuple[int, int, int, str, bool]
type _TaskResult = tuple[list[tuple[Any, ...]], float]  # Game records, and seconds per game.


def run_tournament(
    schedule: Schedule,
    *,
    output_directory: Path | None = None,
    anchor: str | None = None,
    accuracy: bool = False,
    draw_figure: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    on_game: GameCallback | None = None,
) -> Generator[TournamentResults]:
    """Play the games that are not stored yet.

    Yields the same results object at the start and after each task.
    """
    results = TournamentResults(schedule, anchor)
    specs = list(schedule.specs)
    if accuracy:
        results.retained_games = []
        specs.append(SOLVER)
    with contextlib.ExitStack() as stack:
        pool = stack.enter_context(
            open_agent_pool(
                specs,
                schedule.game,
                schedule.clock,
                task_count=len(schedule),
                workers=workers,
                scheduler=scheduler,
            )
        )
        records = (
            stack.enter_context(open_records(output_directory, schedule))
            if output_directory
            else None
        )
        if records:
            for scheduled, record in records.recover_games():
                results.add_game(scheduled, record)
            results.loaded_count = results.game_count
            stack.callback(lambda: records.write_standings(results.compute_standings()))
        yield results
        yield from _play_remaining_games(results, pool, records, on_game)
        if accuracy:
            add_accuracy(results, pool)
        if records and draw_figure:
            records.write_figure(results.compute_standings())


def _play_remaining_games(
    results: TournamentResults,
    pool: AgentPool,
    records: TournamentRecords | None,
    on_game: GameCallback | None,
) -> Iterator[TournamentResults]:
    schedule = results.schedule
    remaining_games = map(schedule.get_game, results.iterate_unplayed_indices())
    pending_batches: deque[list[ScheduledGame]] = deque()
    interleaved_pairs = _list_interleaved_pairs(schedule)
    min_batch_size = 1
    if interleaved_pairs:
        games_per_worker = math.ceil(len(schedule) / pool.workers.thread_count)
        min_batch_size = min(INTERLEAVED_GAME_COUNT, games_per_worker)
    batch_size = min_batch_size
    last_write_time = time.monotonic()

    def create_tasks() -> Iterator[Callable[[], _TaskResult]]:
        """Lazy, so that each task uses the latest `batch_size`."""
        while batch := list(itertools.islice(remaining_games, batch_size)):
            pending_batches.append(batch)
            specs = {
                index: pool.specs[index] for game in batch for index in (game.first, game.second)
            }
            arguments = [
                (
                    schedule.compute_seed(game),
                    game.first,
                    game.second,
                    game.opening,
                    (game.first, game.second) in interleaved_pairs,
                )
                for game in batch
            ]
            yield partial(_play_batch, specs, schedule.game, arguments)

    task_results = map_tasks(pool.workers, create_tasks())
    while not results.is_finished:
        previous_count = results.game_count
        record_tuples, seconds_per_game = next(task_results)
        game_records = map(GameRecord._make, record_tuples)
        played_games = list(zip(pending_batches.popleft(), game_records, strict=True))
        for scheduled, record in played_games:
            if results.is_finished:  # The SPRT can stop within a batch.
                break
            results.add_game(scheduled, record)
            if on_game:
                on_game(scheduled, record)
        if records:
            records.append_games(played_games[: results.game_count - previous_count])
            if time.monotonic() > last_write_time + STANDINGS_INTERVAL_SECONDS:
                records.write_standings(results.compute_standings())
                last_write_time = time.monotonic()
        target_size = int(TASK_SECONDS / (seconds_per_game + 1e-4))
        batch_size = max(min_batch_size, min(2 * batch_size, target_size))
        yield results


def _list_interleaved_pairs(schedule: Schedule) -> set[tuple[int, int]]:
    """The ordered pairs of agent indices whose games are interleaved, to batch a model's calls."""
    specs = schedule.specs
    models = [index for index, spec in enumerate(specs) if spec.is_model]
    opponents = [index for index, spec in enumerate(specs) if spec.can_interleave_games]
    return {*itertools.product(models, opponents), *itertools.product(opponents, models)}


def _play_batch(
    specs: dict[int, SerialisedSpec], game: Game, batch: list[_GameArguments]
) -> _TaskResult:
    """Runs on a worker. Each game's randomness depends only on its own seed."""
    agents = {agent_index: spec.get_agent() for agent_index, spec in specs.items()}
    records: dict[int, GameRecord] = {}
    interleaved_setups = {}
    board = Board(game=game)
    start_time = time.perf_counter()
    for index, (seed, first, second, opening, is_interleaved) in enumerate(batch):
        if board.moves != opening:
            board = Board(opening, game)
        setup = agents[first], agents[second], board, random.Random(seed)
        if is_interleaved:
            interleaved_setups[index] = setup
        else:
            records[index] = play_game(*setup)
    interleaved_records = play_interleaved(list(interleaved_setups.values()))
    records.update(zip(interleaved_setups, interleaved_records, strict=True))
    record_tuples = [tuple(records[index]) for index in range(len(batch))]
    return record_tuples, (time.perf_counter() - start_time) / len(batch)
