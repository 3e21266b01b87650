"""`tournament.json`: everything that a tournament's results depend on, except the openings.

Stored games are reused only if the new tournament differs in added agents or in its game count.
"""

import contextlib
from pathlib import Path
from typing import Any

from agents.arena import migration
from agents.arena.schedule import Schedule
from agents.players.agent_spec import PYTHON_FILE, AgentSpec
from agents.players.behaviour import compute_behaviour_digest
from agents.utils import filesystem
from agents.utils.digests import compute_file_digest
from agents.utils.textfiles import read_json

IDENTITY_FILE = "tournament.json"
FORMAT_KEY = "tournament_format"
FORMAT = 3

type Identity = dict[str, Any]


def create_identity(schedule: Schedule) -> Identity:
    agents = [
        {
            "name": spec.name,
            "fingerprint": spec.fingerprint,
            "behaviour": compute_behaviour_digest(spec, schedule.game),
            "files": dict(spec.file_digests),
        }
        for spec in schedule.specs
    ]
    return {
        FORMAT_KEY: FORMAT,
        "board": schedule.game.size,
        "connect": schedule.game.connect,
        "agents": agents,
        "games": 2 * len(schedule.openings),
        "seed": schedule.seed,
        "gauntlet": schedule.gauntlet,
        "empty_board": schedule.empty_board,
        "clock": schedule.clock._asdict(),
        "sprt": schedule.sprt._asdict() if schedule.sprt else None,
    }


def read_identity(directory: Path) -> Identity:
    """The stored identity, or an empty dict if `directory` is missing or empty."""
    if filesystem.is_unused(directory):
        return {}
    stored = {}
    with contextlib.suppress(FileNotFoundError, TypeError, ValueError):
        stored = dict(read_json(directory / IDENTITY_FILE))
    if not stored.keys() >= {FORMAT_KEY, "agents", "games"}:
        raise ValueError(f"{directory} is not a tournament, and not empty: use another directory")
    if stored[FORMAT_KEY] not in range(1, FORMAT + 1):
        raise ValueError(
            f"{directory}: tournament format {stored[FORMAT_KEY]} needs a newer dropfour"
        )
    return migration.IMPLIED_BY_FORMAT_1 | {"empty_board": False} | stored


def require_compatible(directory: Path, schedule: Schedule, identity: Identity) -> None:
    """Raise if `directory` holds another tournament. Adds the files agents read to `identity`."""
    stored = read_identity(directory)
    if stored and (difference := _find_difference(directory, stored, schedule, identity)):
        raise create_conflict_error(directory, difference)


def create_conflict_error(directory: Path, difference: str) -> ValueError:
    return ValueError(f"{directory} holds another tournament, which differs in its {difference}")


def _find_difference(
    directory: Path, stored: Identity, schedule: Schedule, identity: Identity
) -> str | None:
    for key, value in identity.items():
        if key not in (FORMAT_KEY, "agents", "games") and stored.get(key) != value:
            return key
    for stored_agent in stored["agents"]:
        name = stored_agent["name"]
        if name not in schedule.names:
            return f"agents: {name} is missing"
        agent_index = schedule.names.index(name)
        spec = schedule.specs[agent_index]
        current_agent = identity["agents"][agent_index]
        if stored[FORMAT_KEY] < FORMAT:
            stored_agent = migration.migrate_agent(
                stored_agent, current_agent, spec, directory / IDENTITY_FILE, schedule.game
            )
        _add_files_read(spec, stored_agent, current_agent)
        if change := _describe_change(stored_agent, current_agent):
            return f"agents: {name} {change}"
    is_first_agent_special = stored["gauntlet"] or stored["sprt"]
    if is_first_agent_special and stored["agents"][0]["name"] != schedule.names[0]:
        return "first agent"
    return None


def _add_files_read(spec: AgentSpec, stored_agent: Identity, current_agent: Identity) -> None:
    """Some files are known only from the games in which the agent opened them."""
    if spec.agent_type is PYTHON_FILE:
        for name in stored_agent["files"].keys() - current_agent["files"].keys():
            current_agent["files"][name] = compute_file_digest(Path(spec.program).parent / name)


def _describe_change(stored_agent: Identity, current_agent: Identity) -> str | None:
    if stored_agent["fingerprint"] is None or current_agent["fingerprint"] is None:
        return "may have changed, as its state cannot be compared"
    if stored_agent["fingerprint"] != current_agent["fingerprint"]:
        return "has changed"
    if changed_files := stored_agent["files"].items() ^ current_agent["files"].items():
        return f"has changed, in {min(changed_files)[0]}"
    if stored_agent["behaviour"] != current_agent["behaviour"]:
        return "has changed, as this version of dropfour's search plays other moves"
    return None
