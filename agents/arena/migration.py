"""Tournament formats 1 and 2, which stored less about agents and allowed mirror images."""

import hashlib
import inspect
import itertools
import random
import types
from pathlib import Path
from typing import Any

import cloudpickle

from agents.arena.game_log import read_games
from agents.players.agent_spec import PYTHON_FILE, AgentSpec
from agents.utils.digests import compute_digest
from agents.utils.filesystem import is_modified_after
from agents.utils.object_digest import is_library_module, list_global_values
from envs import Board
from envs.game import STANDARD, Game

IMPLIED_BY_FORMAT_1 = {"board": STANDARD.size, "connect": STANDARD.connect}
VERIFIED_GAME_COUNT = 20  # For each network.


def migrate_agent(
    stored_agent: dict[str, Any],
    current_agent: dict[str, Any],
    spec: AgentSpec,
    identity_file: Path,
    game: Game,
) -> dict[str, Any]:
    """Convert `stored_agent` to format 3.

    A missing field is copied from `current_agent` only if there is evidence of no change.
    """
    migrated = {"behaviour": current_agent["behaviour"]} | stored_agent
    if spec.agent_type.function is not None:
        is_same = stored_agent["fingerprint"] == _compute_old_fingerprint(spec)
        migrated["fingerprint"] = current_agent["fingerprint"] if is_same else None

    base_directory = Path(spec.program).parent if spec.agent_type is PYTHON_FILE else Path()
    unmodified_files = {
        name: digest
        for name, digest in current_agent["files"].items()
        if not _is_newer(base_directory / name, identity_file)
    }
    migrated["files"] = unmodified_files | stored_agent.get("files", {})

    # Of the built-in agents, only the networks' search has changed between these releases.
    is_same_network = (
        spec.is_deterministic and stored_agent["fingerprint"] == current_agent["fingerprint"]
    )
    if is_same_network and not _repeats_stored_moves(spec, identity_file.parent, game):
        migrated["behaviour"] = None
    return migrated


def needs_mirror_images(
    unique_openings: list[str], stored_openings: list[str], stored_game_count: int
) -> bool:
    """Whether a stored tournament uses more of its openings file than `unique_openings`.

    Format 1 did not remove mirror images. Resuming rewrites the format number, so it is no test.
    """
    is_too_short = len(unique_openings) < stored_game_count // 2
    return is_too_short or not set(stored_openings) <= set(unique_openings)


def _compute_old_fingerprint(spec: AgentSpec) -> str | None:
    """The format 2 fingerprint. It omits globals, so it is None for a function that has any."""
    function = spec.agent_type.function
    if not isinstance(function, types.FunctionType):
        return None
    for value in list_global_values(function):
        is_module = isinstance(value, types.ModuleType)
        is_code = inspect.isroutine(value) or inspect.isclass(value)
        module_name = getattr(value, "__name__" if is_module else "__module__", None)
        if not ((is_module or is_code) and is_library_module(module_name)):
            return None
    try:
        source = inspect.getsource(function)
    except OSError:
        return None
    state = function.__defaults__, [cell.cell_contents for cell in function.__closure__ or ()]
    state_digest = hashlib.sha256(cloudpickle.dumps(state)).hexdigest()
    text = repr((spec.agent_type.name, [])) + source + state_digest
    return compute_digest(text.encode())


def _is_newer(path: Path, reference: Path) -> bool:
    return path.exists() and is_modified_after(path, reference)


def _repeats_stored_moves(spec: AgentSpec, directory: Path, game: Game) -> bool:
    agent = spec.build(game)
    entries = read_games(directory, missing_ok=True)
    own_entries = (entry for entry in entries if spec.name in (entry["first"], entry["second"]))
    for entry in itertools.islice(own_entries, VERIFIED_GAME_COUNT):
        rng = random.Random(0)
        boards = list(Board(entry["moves"], game).history())[entry["opening"] :]
        for before, after in itertools.pairwise(boards):
            is_own_move = entry["second" if before.player else "first"] == spec.name
            if is_own_move and before.play(agent(before, rng)) != after:
                return False
    return True
