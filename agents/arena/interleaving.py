"""Many games at once, a move at a time, so that a model evaluates their positions together.

Each game is the one that `play_game` would give. The agents must not forfeit, and must not keep a
game's state between moves, other than proofs.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from time import perf_counter

from agents.agent import Agent, Rng, can_decide_concurrently
from agents.arena.match import GameRecord, describe_ending
from agents.search.proofs import keep_proofs
from envs import Board

# A model's task has this many games if it can, which gives batches of several hundred positions.
INTERLEAVED_GAME_COUNT = 256


@dataclass
class _GameInProgress:
    agents: tuple[Agent, Agent]
    board: Board
    rng: Rng
    opening_length: int
    seconds: list[float] = field(default_factory=lambda: [0.0, 0.0])

    def create_record(self) -> GameRecord:
        result, reason = describe_ending(self.board)
        seconds = self.seconds[0], self.seconds[1]
        return GameRecord(self.board.moves, result, reason, self.opening_length, seconds)


def play_interleaved(setups: Sequence[tuple[Agent, Agent, Board, Rng]]) -> list[GameRecord]:
    """Each of `setups` holds the arguments of `play_game`. A batch's time is shared equally."""
    games = [
        _GameInProgress((first, second), opening, rng, len(opening.moves))
        for first, second, opening, rng in setups
    ]
    with keep_proofs(len(games)):
        while games_by_mover := _group_by_mover(games):
            _play_moves(max(games_by_mover, key=len))  # The smaller groups grow meanwhile.
    return [game.create_record() for game in games]


def _group_by_mover(games: list[_GameInProgress]) -> list[list[_GameInProgress]]:
    groups = defaultdict(list)
    for game in games:
        if not game.board.is_over:
            groups[id(game.agents[game.board.player])].append(game)
    return list(groups.values())


def _play_moves(games: list[_GameInProgress]) -> None:
    """Play one move in each of `games`, which have the same agent to move."""
    agent = games[0].agents[games[0].board.player]
    start_time = perf_counter()
    if can_decide_concurrently(agent):
        decisions = agent.decide_all([game.board for game in games], [game.rng for game in games])
        columns = [column for column, _ in decisions]
    else:
        columns = [agent(game.board, game.rng) for game in games]
    seconds_per_move = (perf_counter() - start_time) / len(games)
    for game, column in zip(games, columns, strict=True):
        game.seconds[game.board.player] += seconds_per_move
        game.board = game.board.play(column)
