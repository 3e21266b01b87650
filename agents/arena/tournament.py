"""`tournament`: validates the options, builds the schedule and plays it."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from agents.arena.match import GameRecord
from agents.arena.opening_selection import select_openings
from agents.arena.rounds import run_tournament
from agents.arena.schedule import Schedule, ScheduledGame
from agents.arena.sprt import Sprt
from agents.arena.standings import TournamentResults
from agents.players.agent_spec import MAX_MS
from agents.players.external.process import TimeControl
from agents.players.game_choice import resolve_game
from agents.players.specs import AgentLike, read_specs
from agents.utils.errors import UsageError
from dropfour_jit.guards import validate_integer

DEFAULT_GAME_COUNT = 100
DEFAULT_SPRT_GAME_COUNT = 6000
MIN_BANK_SECONDS = 0.1  # With `ms`, it absorbs scheduling delays on a busy machine.
MAX_CLOCK_SECONDS = 86_400


def tournament(
    agents: Iterable[AgentLike] | Mapping[str, AgentLike],
    games: int | None = None,
    *,
    seed: int = 0,
    openings: str | Path | None = None,
    empty_board: bool = False,
    gauntlet: bool = False,
    anchor: str | None = None,
    sprt: bool | tuple[int, int] = False,
    ms: float | None = None,
    move_time: float | None = None,
    bank: float | None = None,
    accuracy: bool = False,
    out: str | Path | None = None,
    board: str | None = None,
    connect: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    on_progress: Callable[[TournamentResults], object] = lambda _: None,
    on_output: Callable[[str, str], object] | None = None,
) -> dict[str, Any]:
    """Play specs, paths or callables against each other, and return the standings.

    The keywords are the command's options. `sprt` may be the Elo gains of the two hypotheses.
    `on_output` gets an external agent's name and each line that it prints, and may be called in a
    worker process.
    """
    sprt_test = _create_sprt(sprt)
    clock = _create_clock(ms, move_time, bank)
    output_directory = None if out is None else Path(out)
    specs = [spec.apply_time_limit(ms) if ms else spec for spec in read_specs(agents)]
    if on_output and not scheduler:
        specs = [
            dataclasses.replace(spec, listener=partial(on_output, spec.name)) for spec in specs
        ]
    game = resolve_game(specs, board, connect)
    seed = validate_integer("seed", seed, 0, 2**63 - 1)
    selected_openings = select_openings(
        game,
        seed,
        game_count=games,
        default_game_count=DEFAULT_SPRT_GAME_COUNT if sprt_test else DEFAULT_GAME_COUNT,
        openings_file=None if openings is None else Path(openings),
        empty_board=empty_board,
        directory=output_directory,
    )
    schedule = Schedule(
        specs, selected_openings, seed, gauntlet, clock, sprt_test, game, empty_board
    )

    def forward_output(scheduled: ScheduledGame, record: GameRecord) -> None:
        """On a cluster, an agent's output arrives with the game record."""
        if not (on_output and record.reports):
            return
        for seat, report in record.reports.items():
            for line in report.output.splitlines():
                on_output(specs[scheduled.get_agent_index(seat)].name, line)

    updates = run_tournament(
        schedule,
        output_directory=output_directory,
        anchor=anchor,
        accuracy=accuracy,
        draw_figure=True,
        workers=workers,
        scheduler=scheduler,
        on_game=forward_output if scheduler else None,
    )
    with contextlib.closing(updates):
        for results in updates:
            on_progress(results)
    played_count = results.game_count - results.loaded_count
    return results.compute_standings() | {"loaded": results.loaded_count, "played": played_count}


def _create_sprt(option: bool | tuple[int, int]) -> Sprt | None:
    if not option:
        return None
    sprt = Sprt() if option is True else Sprt(*option)
    if sprt.elo0 >= sprt.elo1:
        raise UsageError(f"the SPRT's LOW must be below its HIGH; got {sprt.elo0} and {sprt.elo1}")
    return sprt


def _create_clock(ms: float | None, move_time: float | None, bank: float | None) -> TimeControl:
    default = TimeControl()
    if ms is not None:
        if move_time is not None:
            raise UsageError("--ms replaces --move-time: give only one of them")
        if not 0 < ms <= MAX_MS:
            raise UsageError(f"--ms must be above 0 and at most {MAX_MS:,}; got {ms}")
        default = TimeControl(ms / 1000, max(2 * ms / 1000, MIN_BANK_SECONDS))
    if move_time is None:
        move_time = default.move_time
    if bank is None:
        bank = default.bank
    if not (0 < move_time <= MAX_CLOCK_SECONDS and 0 <= bank <= MAX_CLOCK_SECONDS):
        raise UsageError(
            f"move_time must be above 0, bank at least 0, and both at most {MAX_CLOCK_SECONDS:,} "
            f"seconds; got {move_time} and {bank}"
        )
    return TimeControl(move_time, bank)
