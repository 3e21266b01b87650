"""An agent's mistakes on sets of solved positions."""

from collections.abc import Callable
from pathlib import Path
from statistics import fmean
from typing import Any

from agents.evaluation.measurement import Measurement, measure_position_sets
from agents.evaluation.solved import SolvedPosition, read_solved_positions
from agents.evaluation.suites import load_suite
from agents.players.game_choice import resolve_game
from agents.players.specs import AgentLike, read_spec
from agents.utils import outputs
from envs.board import START

MISTAKES_OUTPUT_TYPE = "file of mistakes"


def evaluate(
    agent: AgentLike,
    *files: str | Path,
    board: str | None = None,
    connect: int | None = None,
    mistakes_out: str | Path | None = None,
    force: bool = False,
    on_progress: Callable[[int], object] = lambda _: None,
) -> dict[str, Any]:
    """The output of `evaluate --json`. `on_progress` gets the total count after each position.

    `mistakes_out` gets the positions of the mistakes. `force` lets it replace any file.
    """
    if mistakes_out is not None and not force:
        outputs.require_replaceable(Path(mistakes_out), MISTAKES_OUTPUT_TYPE)
    spec = read_spec(agent)
    game = resolve_game([spec], board, connect)
    player = spec.build(game)
    if files:
        position_sets = {
            str(path): read_solved_positions(Path(path), game, verify=True) for path in files
        }
    else:
        position_sets = load_suite(game)
    position_count = sum(map(len, position_sets.values()))
    measurements = measure_position_sets(
        player, list(position_sets.values()), lambda: on_progress(position_count)
    )
    results = dict(zip(position_sets, measurements, strict=True))
    mistakes = [position for result in measurements for position in result.mistakes]
    if mistakes_out is not None:
        content = _serialise_positions(mistakes)
        outputs.write_output(Path(mistakes_out), content, MISTAKES_OUTPUT_TYPE, force)
    total = Measurement(position_count, mistakes, sum(result.seconds for result in measurements))
    overall = _serialise_measurement(total)
    overall["mistake_rate"] = fmean(result.mistake_rate for result in results.values())
    rows = [{"file": name} | _serialise_measurement(result) for name, result in results.items()]
    return {"agent": spec.name} | overall | {"files": rows}


def _serialise_positions(positions: list[SolvedPosition]) -> bytes:
    """The header keeps a line such as `4 1` from being read as two moves."""
    rows = [f"{position.board.moves or START} {position.score}\n" for position in positions]
    return "".join(["moves score\n", *rows]).encode()


def _serialise_measurement(result: Measurement) -> dict[str, Any]:
    return {
        "positions": result.position_count,
        "mistakes": result.mistake_count,
        "mistake_rate": result.mistake_rate,
        "ms_per_move": round(1000 * result.seconds / result.position_count, 4),
    }
