"""Games of an agent against itself, with its values, as data for other tools."""

import contextlib
import math
import random
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import orjson

from agents.agent import Agent, Analyst, Rng, analyse, can_choose_in_batches
from agents.arena.game_log import serialise_game
from agents.arena.interleaving import INTERLEAVED_GAME_COUNT, play_interleaved
from agents.arena.match import play_game
from agents.arena.openings import MAX_OPENINGS, generate_random_openings
from agents.players.agent_pool import SerialisedSpec, open_agent_pool
from agents.players.external.process import TimeControl
from agents.players.game_choice import resolve_game
from agents.players.specs import AgentLike, read_spec
from agents.utils import outputs
from agents.utils.filesystem import find_unused_path
from agents.utils.workers import map_chunks
from dropfour_jit.guards import validate_integer
from envs import Board, Game
from nnet.atomic import commit_partial, open_partial

GAMES_PER_TASK = 20
VALUE_DECIMALS = 4
OUTPUT_TYPE = "selfplay file"


def selfplay(
    agent: AgentLike,
    games: int,
    *,
    seed: int = 0,
    empty_board: bool = False,
    board: str | None = None,
    connect: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
) -> Generator[dict[str, Any]]:
    """Yield a `games.jsonl` entry plus `values` for each game.

    No opening is used twice, unless `empty_board` starts every game from the empty board.
    """
    spec = read_spec(agent)
    seed = validate_integer("seed", seed, 0, 2**63 - 1)
    game = resolve_game([spec], board, connect)
    if empty_board:
        openings = [""] * validate_integer("games", games, 1, MAX_OPENINGS)
    else:
        openings = generate_random_openings(validate_integer("games", games, 1), seed, game)
    task_size = INTERLEAVED_GAME_COUNT if spec.is_model else GAMES_PER_TASK
    task_count = math.ceil(games / task_size)
    with open_agent_pool(
        [spec], game, TimeControl(), task_count=task_count, workers=workers, scheduler=scheduler
    ) as pool:
        task = partial(_play_games, pool.specs[0], spec.name, game, seed)
        yield from map_chunks(pool.workers, task, list(enumerate(openings)), task_size)


class _ValueRecorder:
    """Plays as `agent`, and records each position's value by its game's generator and its ply."""

    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        self.values: dict[tuple[Rng, int], float] = {}

    def __call__(self, board: Board, rng: Rng, /) -> int:
        analysis = analyse(self._agent, board, rng)
        self.values[rng, len(board.moves)] = round(analysis.verdict.value, VALUE_DECIMALS)
        return analysis.best

    def decide_all(self, boards: Sequence[Board], rngs: Sequence[Rng]) -> list[tuple[int, bool]]:
        """Much faster than full analyses. It keeps no proof."""
        assert can_choose_in_batches(self._agent)
        own = [board.own for board in boards]
        occupied = [board.occupied for board in boards]
        choices = self._agent.choose_all(own, occupied).tolist()
        for board, rng, (_, value) in zip(boards, rngs, choices, strict=True):
            self.values[rng, len(board.moves)] = round(value, VALUE_DECIMALS)
        return [(column, False) for column, _ in choices]


def _play_games(
    spec: SerialisedSpec, name: str, game: Game, seed: int, openings: list[tuple[int, str]]
) -> list[dict[str, Any]]:
    """Runs on a worker. Each of `openings` is a game index and a move string."""
    agent = spec.get_agent()
    recorder = _ValueRecorder(agent)
    player = recorder if isinstance(agent, Analyst) else agent
    setups = [
        (player, player, Board(opening, game), random.Random((seed << 64) | game_index))
        for game_index, opening in openings
    ]
    if can_choose_in_batches(agent):
        records = play_interleaved(setups)
    else:
        records = [play_game(*setup) for setup in setups]
    entries = []
    for (game_index, _), (*_, rng), record in zip(openings, setups, records, strict=True):
        values = [recorder.values.get((rng, ply)) for ply in range(len(record.moves))]
        entries.append(serialise_game(game, game_index, name, name, record) | {"values": values})
    return entries


@dataclass
class GameWriter:
    """Writes the games of `selfplay` to a file, and keeps those played before a failure.

    After `write`, `path` is the file that was written. It is a new sibling of the requested file
    if that exists and either the games are incomplete or it was edited in the meantime.
    """

    path: Path
    force: bool = False
    game_count: int = 0
    game_hashes: set[int] = field(default_factory=set)  # One for each distinct game.
    is_saved: bool = False

    def write(self, games: Generator[dict[str, Any]], on_game: Callable[[], object]) -> None:
        if not self.force:
            outputs.require_replaceable(self.path, OUTPUT_TYPE)
        try:
            file = open_partial(self.path.resolve())
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(self.path)) from error
        is_complete = False
        with file, contextlib.closing(games):
            try:
                for game in games:
                    file.write(orjson.dumps(game, option=orjson.OPT_APPEND_NEWLINE))
                    self.game_count += 1
                    self.game_hashes.add(hash(game["moves"]))
                    on_game()
                is_complete = True
            finally:
                self._commit(file, is_complete)

    def _commit(self, file: BinaryIO, is_complete: bool) -> None:
        if self.game_count == 0:
            file.close()
            Path(file.name).unlink()
            return
        may_replace = is_complete and (self.force or outputs.is_replaceable(self.path, OUTPUT_TYPE))
        if self.path.exists() and not may_replace:
            self.path = find_unused_path(self.path, "new")
        commit_partial(file, self.path.resolve())
        self.is_saved = True
        outputs.register_output(self.path, OUTPUT_TYPE)
