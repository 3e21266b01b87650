"""Each agent's mistake rate in a tournament's games."""

from functools import partial

from agents.arena.standings import TournamentResults
from agents.evaluation.accuracy import MistakeCount, count_mistakes_by_seat
from agents.players.agent_pool import AgentPool
from agents.utils.workers import map_chunks

GAMES_PER_TASK = 10


def add_accuracy(results: TournamentResults, pool: AgentPool) -> None:
    """Requires `results.retained_games`, and the solver as the last agent of `pool`."""
    played_games = results.retained_games or []
    totals = [MistakeCount() for _ in results.schedule.specs]
    games = [(record.moves, record.opening) for _, record in played_games]
    task = partial(count_mistakes_by_seat, pool.specs[-1], results.schedule.game)
    game_counts = map_chunks(pool.workers, task, games, GAMES_PER_TASK)
    for (scheduled, _), seat_counts in zip(played_games, game_counts, strict=True):
        for seat, count in enumerate(seat_counts):
            total = totals[scheduled.get_agent_index(seat)]
            total.mistakes += count.mistakes
            total.moves += count.moves
    results.mistake_counts = totals
