"""A tournament's running totals, and the standings that follow from them."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from agents.arena.match import GameRecord
from agents.arena.ratings import UNPLAYED, Ratings, fit_ratings
from agents.arena.schedule import Schedule, ScheduledGame
from agents.arena.sprt import UNDECIDED
from agents.evaluation.accuracy import MistakeCount
from agents.formats.results import DRAW, FIRST_WINS, POINTS, SECOND_WINS
from agents.utils.errors import create_unknown_name_error

_HALF_POINTS = {result: int(2 * points) for result, points in POINTS.items()}

# One agent's game counts by opponent index, own seat and own half points.
type _OutcomeCounts = Counter[tuple[int, int, int]]


class TournamentResults:
    """Accumulates a tournament's games, in any order."""

    def __init__(self, schedule: Schedule, anchor: str | None = None) -> None:
        if anchor is not None and anchor not in schedule.names:
            raise create_unknown_name_error("anchor", anchor, schedule.names)
        agent_count = len(schedule.names)
        self.schedule = schedule
        self.anchor = anchor
        self.game_count = 0
        self.loaded_count = 0  # The games that were read from stored records.
        self.verdict = UNDECIDED
        self.mistake_counts: list[MistakeCount] = []  # By agent, if accuracy was measured.
        # If the caller sets this to a list, `add` appends each game to it.
        self.retained_games: list[tuple[ScheduledGame, GameRecord]] | None = None

        # By agent index.
        self._notes = [set(spec.notes) for spec in schedule.specs]
        self._seconds = [0.0] * agent_count
        self._move_counts = [0] * agent_count
        self._forfeit_counts = [0] * agent_count
        self._last_forfeits: dict[int, GameRecord] = {}

        self._result_counts: Counter[tuple[int, int, str]] = Counter()  # By first, second, result.
        self._game_hashes: set[int] = set()
        # From the empty board only: the hashes of the games, by first and second agent.
        self._hashes_by_seating: defaultdict[tuple[int, int], set[int]] = defaultdict(set)
        self._pair_half_points = bytearray()  # By pair index, as `fit_ratings` takes them.
        self._pair_counts = [0] * 5  # By half points, for the SPRT.
        self._unpaired_half_points: dict[int, int] = {}  # By game index, until the pair completes.

    @property
    def is_finished(self) -> bool:
        return self.game_count == len(self.schedule) or self.verdict != UNDECIDED

    def iterate_unplayed_indices(self) -> Iterator[int]:
        """Yield the indices of the games that are missing when iteration starts."""
        pairs = bytes(self._pair_half_points)
        unpaired_indices = set(self._unpaired_half_points)
        for game_index in range(len(self.schedule)):
            pair_index = game_index // 2
            is_paired = pair_index < len(pairs) and pairs[pair_index] != UNPLAYED
            if not (is_paired or game_index in unpaired_indices):
                yield game_index

    def add_game(self, scheduled: ScheduledGame, record: GameRecord) -> None:
        game_index, first, second, _ = scheduled
        moves, result, reason, opening, seconds, _, reports = record
        if self.retained_games is not None:
            self.retained_games.append((scheduled, record))
        if reports:
            for seat, report in reports.items():
                self._notes[scheduled.get_agent_index(seat)].update(report.notes)
        self.game_count += 1
        self._result_counts[first, second, result] += 1
        self._game_hashes.add(hash(moves))
        if self.schedule.empty_board:
            self._hashes_by_seating[first, second].add(hash(moves))
        self._seconds[first] += seconds[0]
        self._seconds[second] += seconds[1]
        self._move_counts[first] += (len(moves) + 1) // 2 - (opening + 1) // 2
        self._move_counts[second] += len(moves) // 2 - opening // 2
        if reason.startswith("forfeit"):
            loser = second if result == FIRST_WINS else first
            self._forfeit_counts[loser] += 1
            self._last_forfeits[loser] = record

        half_points = _HALF_POINTS[result]
        if game_index % 2:  # The pairing's first agent has the second seat.
            half_points = 2 - half_points
        other_half_points = self._unpaired_half_points.pop(game_index ^ 1, None)
        if other_half_points is None:
            self._unpaired_half_points[game_index] = half_points
            return
        half_points += other_half_points
        pair_index = game_index // 2
        while len(self._pair_half_points) <= pair_index:
            self._pair_half_points.append(UNPLAYED)
        self._pair_half_points[pair_index] = half_points
        if self.schedule.sprt:
            self._pair_counts[half_points] += 1
            self.verdict = self.schedule.sprt.compute_verdict(self._weight_pair_counts())

    def compute_standings(self) -> dict[str, Any]:
        """The content of standings.json, with agents in descending order of rating."""
        names = self.schedule.names
        anchor_index = None if self.anchor is None else names.index(self.anchor)
        elo, margin = self._fit_ratings(anchor_index)
        outcomes: list[_OutcomeCounts] = [Counter() for _ in names]
        result_totals: Counter[str] = Counter()
        for (first, second, result), game_count in self._result_counts.items():
            half_points = _HALF_POINTS[result]
            outcomes[first][second, 0, half_points] += game_count
            outcomes[second][first, 1, 2 - half_points] += game_count
            result_totals[result] += game_count
        agents = [
            {
                "name": name,
                "elo": round(elo[index].item(), 1) + 0,  # Adding 0 turns -0.0 into 0.0.
                "margin": round(margin[index].item(), 1),
                **self._summarise_agent(index, outcomes[index]),
                **self._summarise_accuracy(index),
            }
            for index, name in enumerate(names)
        ]
        return {
            "games": self.game_count,
            "scheduled": len(self.schedule),
            "finished": self.is_finished,
            "distinct_games": len(self._game_hashes),
            "empty_board": self.schedule.empty_board,
            "first_player_wins": result_totals[FIRST_WINS],
            "draws": result_totals[DRAW],
            "second_player_wins": result_totals[SECOND_WINS],
            "anchor": self.anchor,
            "agents": sorted(agents, key=lambda agent: -agent["elo"]),
            "sprt": self._summarise_sprt(),
        }

    def _count_distinct_pairs(self, first: int, second: int) -> int:
        hashes = self._hashes_by_seating
        return (len(hashes[first, second]) + len(hashes[second, first])) // 2

    def _fit_ratings(self, anchor_index: int | None) -> Ratings:
        pairings = self.schedule.pairings
        counts = None
        if self.schedule.empty_board:
            counts = [self._count_distinct_pairs(*pairing) for pairing in pairings]
        return fit_ratings(pairings, self._pair_half_points, anchor_index, distinct_counts=counts)

    def _weight_pair_counts(self) -> Sequence[float]:
        """The SPRT's counts, scaled so that repeated games add no evidence."""
        if not self.schedule.empty_board:
            return self._pair_counts
        weight = min(self._count_distinct_pairs(0, 1) / max(sum(self._pair_counts), 1), 1)
        return [weight * count for count in self._pair_counts]

    def _summarise_agent(self, agent_index: int, outcomes: _OutcomeCounts) -> dict[str, Any]:
        # Each list counts losses, draws and wins, so half points index it.
        totals = [0, 0, 0]
        by_seat = ([0, 0, 0], [0, 0, 0])
        by_opponent: defaultdict[str, list[int]] = defaultdict(lambda: [0, 0, 0])
        for (opponent, seat, half_points), game_count in outcomes.items():
            totals[half_points] += game_count
            by_seat[seat][half_points] += game_count
            by_opponent[self.schedule.names[opponent]][half_points] += game_count
        losses, draws, wins = totals
        forfeit = self._last_forfeits.get(agent_index)
        move_count = max(self._move_counts[agent_index], 1)
        return {
            "games": sum(totals),
            "score": _compute_score(*totals),
            "wins": wins,
            "draws": draws,
            "losses": losses,
            "forfeits": self._forfeit_counts[agent_index],
            "last_forfeit": forfeit.reason if forfeit else None,
            "forfeit_details": forfeit.details if forfeit else None,
            "notes": sorted(self._notes[agent_index]),
            "score_as_first": _compute_score(*by_seat[0]),
            "score_as_second": _compute_score(*by_seat[1]),
            "ms_per_move": round(1000 * self._seconds[agent_index] / move_count, 4),
            "score_against": {
                name: _compute_score(*counts) for name, counts in by_opponent.items()
            },
        }

    def _summarise_accuracy(self, agent_index: int) -> dict[str, Any]:
        if not self.mistake_counts:
            return {}
        count = self.mistake_counts[agent_index]
        rate = round(count.mistakes / count.moves, 5) if count.moves else None
        return {"mistakes": count.mistakes, "moves_judged": count.moves, "mistake_rate": rate}

    def _summarise_sprt(self) -> dict[str, Any] | None:
        sprt = self.schedule.sprt
        if not sprt:
            return None
        ratings = self._fit_ratings(anchor_index=1)
        elo = ratings.elo[0].item()
        margin = ratings.margin[0].item()
        llr = sprt.compute_llr(self._weight_pair_counts())
        description = (
            f"{sprt.describe_verdict(self.verdict, *self.schedule.names)} Measured: {round(elo):+} "
            f"± {margin:.0f} Elo, with an LLR of {llr:+.2f} (bounds ±{sprt.bound:.2f})."
        )
        return {
            "verdict": self.verdict,
            "words": description,
            "elo": round(elo, 1),
            "margin": round(margin, 1),
            "llr": round(llr, 3),
            "bound": round(sprt.bound, 3),
            **sprt._asdict(),
        }


def _compute_score(losses: int, draws: int, wins: int) -> float | None:
    game_count = losses + draws + wins
    return round((2 * wins + draws) / (2 * game_count), 4) if game_count else None
