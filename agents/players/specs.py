"""Loading agents from spec strings, paths and callables."""

import codecs
import dataclasses
import itertools
import os
import shutil
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path

import nnet
from agents.agent import Agent
from agents.players.agent_spec import COMMAND, NETWORK, ONNX, PYTHON_FILE, AgentSpec
from agents.players.external import submissions
from agents.players.external.process import parse_command
from agents.players.game_choice import resolve_game
from agents.players.onnx_model import ONNX_SUFFIX, read_onnx_model
from agents.players.registry import AGENT_TYPES, CHAMPION, create_callable_type
from agents.players.spec_syntax import (
    COMMAND_PREFIX,
    expand_path,
    parse_options,
    resolve_agent_type,
    split_spec,
)
from agents.search.network_agent import NetworkAgent
from agents.utils.errors import UsageError
from agents.utils.run_files import list_numbered_checkpoints, resolve_network_path
from agents.utils.text import escape_control_characters
from agents.utils.textfiles import decode_text, read_bytes
from agents.value.champion import CHAMPION_FILE, load_champion
from agents.value.checkpoint import Checkpoint
from envs.game import Game, validate_game

MAX_AGENTS = 500
type AgentLike = str | os.PathLike[str] | Agent  # A spec, a path or a callable.
_BYTE_ORDER_MARK = "\ufeff"


def load_agent(spec: str | os.PathLike[str], game: Game | None = None) -> Agent:
    """Build the agent for a spec, such as "champion,nodes=600", or for a path.

    With a `game`, the agent is compiled for it, and a network for another game is rejected.
    """
    agent_spec = read_spec(spec)
    return agent_spec.build(
        game and resolve_game([agent_spec], validate_game(game).size, game.connect)
    )


def format_path_spec(path: str | os.PathLike[str]) -> str:
    """Escape `path`, so that it cannot parse as an agent name, a command, `~` or a CLI option."""
    text = os.fspath(path)
    is_ambiguous = text.lower() in AGENT_TYPES or text.startswith((COMMAND_PREFIX, "~", "-"))
    return f".{os.sep}{text}" if is_ambiguous else text


def read_spec(player: AgentLike) -> AgentSpec:
    first, *others = read_specs([player])
    if others:
        raise UsageError(f"{player}: a ladder is for tournaments")
    return first


def read_specs(players: Iterable[AgentLike] | Mapping[str, AgentLike]) -> list[AgentSpec]:
    """A mapping's keys are the agents' names. Duplicate names get a numeric suffix."""
    if isinstance(players, str):
        raise TypeError(f"expected several agents, not the single string {players!r}")
    if isinstance(players, Mapping):
        entries = [(name, _normalise_player(player, name)) for name, player in players.items()]
    else:
        entries = [(None, _normalise_player(player, None)) for player in players]
    agent_count = sum(_count_agents(entry) for _, entry in entries)
    if agent_count > MAX_AGENTS:
        raise UsageError(f"a tournament takes 2 to {MAX_AGENTS} agents, not {agent_count}")
    specs = []
    for name, entry in entries:
        specs += _load_specs(entry, name) if isinstance(entry, str) else [entry]
    _deduplicate_names(specs)
    return specs


def resolve_network_file(name: str) -> Path:
    """Resolve "champion", a run directory or a file path to a network file."""
    if name.lower() == CHAMPION:
        return CHAMPION_FILE
    path = expand_path(name)
    if path.is_dir():
        return resolve_network_path(path)
    if path.suffix.lower() == ONNX_SUFFIX:
        raise UsageError(f"{name} is an ONNX model: it can play and teach, but it is no network")
    return path


def make_spec_absolute(text: str) -> str:
    """The spec `text` with an absolute path, so that it is valid in any working directory."""
    base, _ = split_spec(text)
    is_path = base.lower() not in AGENT_TYPES and not base.startswith(COMMAND_PREFIX)
    return f"{expand_path(base).absolute()}{text[len(base) :]}" if is_path else text


def uses_user_code(text: str) -> bool:
    base, raw_options = split_spec(text)
    return resolve_agent_type(base) in (PYTHON_FILE, COMMAND) or "encoding" in raw_options


def read_network(text: str) -> nnet.Network:
    """Load only the network of the spec `text`, even one that cannot play. No user code runs."""
    base, raw_options = split_spec(text)
    if resolve_agent_type(base) is not NETWORK:
        raise UsageError(f"{base} is not a network")
    raw_options.pop("name", None)
    raw_options.pop("encoding", None)
    options = parse_options(text, NETWORK, raw_options)
    if options not in ({}, {"nodes": 1}):  # nodes=1 means no search.
        raise UsageError(
            f"{text}: a bare network has no search, so it cannot carry {' or '.join(options)}"
        )
    return nnet.load(resolve_network_file(base))


def _normalise_player(player: AgentLike, name: str | None) -> str | AgentSpec:
    """Convert a path to a spec string, and a callable to an AgentSpec."""
    if isinstance(player, str):
        return player
    if isinstance(player, os.PathLike):
        return format_path_spec(player)
    name = _escape_name(name or getattr(player, "__name__", type(player).__name__))
    if isinstance(player, NetworkAgent):  # Its checkpoint determines the game.
        return AgentSpec(name, NETWORK, player.options, player.checkpoint)
    return AgentSpec(name, create_callable_type("callable", player))


def _count_agents(entry: str | AgentSpec) -> int:
    """The number of agents that `entry` expands to, without loading any."""
    if not isinstance(entry, str):
        return 1
    base, raw_options = split_spec(entry)
    if raw_options.get("ladder", "").lower() != "true":
        return 1
    return max(len(list_numbered_checkpoints(expand_path(base))), 1)


def _deduplicate_names(specs: list[AgentSpec]) -> None:
    name_counts = Counter(spec.name for spec in specs)
    for index, spec in enumerate(specs):
        if name_counts[spec.name] > 1:
            used_names = {other.name for other in specs}
            candidates = (f"{spec.name}#{suffix}" for suffix in itertools.count(1))
            unique_name = next(name for name in candidates if name not in used_names)
            specs[index] = dataclasses.replace(spec, name=unique_name)


def _load_specs(text: str, name_override: str | None) -> list[AgentSpec]:
    """One spec or, with `ladder=true`, one for each numbered checkpoint of a run."""
    base, raw_options = split_spec(text)
    if name_override is not None:
        raw_options["name"] = str(name_override)
    has_explicit_name = "name" in raw_options
    name = raw_options.pop("name", _escape_name(text))
    if not name or name != _escape_name(name):
        raise UsageError(f"{text!r}: a name must be printable text on one line")
    agent_type = resolve_agent_type(base)
    path = expand_path(base)
    ladder = raw_options.pop("ladder", "false").lower()
    encoding = raw_options.pop("encoding", None) if agent_type in (NETWORK, ONNX) else None
    interpreter = raw_options.pop("python", "") if agent_type is PYTHON_FILE else ""
    options = parse_options(text, agent_type, raw_options)
    spec = AgentSpec(name, agent_type, options)

    if ladder == "true" and path.is_dir():
        prefix = name if has_explicit_name else _escape_name(base)
        return _load_ladder(spec, base, prefix, encoding)
    if ladder != "false":
        raise UsageError(f"{text}: ladder is true or false, and needs a run directory")
    if base.lower() == CHAMPION:
        checkpoint = Checkpoint.from_network(load_champion(), encoding)
        return [dataclasses.replace(spec, checkpoint=checkpoint, is_champion=True)]
    if agent_type is NETWORK:
        checkpoint = Checkpoint.load(resolve_network_file(base), encoding)
        return [dataclasses.replace(spec, checkpoint=checkpoint)]
    if agent_type is ONNX:
        return [dataclasses.replace(spec, onnx_model=read_onnx_model(path, encoding))]
    if agent_type is PYTHON_FILE:
        interpreter = os.path.expanduser(interpreter)  # noqa: PTH111
        if interpreter and not shutil.which(interpreter):
            raise ValueError(f"{text}: there is no such program as {interpreter}")
        return [_load_python_spec(name, path, interpreter)]
    if agent_type is COMMAND:
        command = base.removeprefix(COMMAND_PREFIX)
        parse_command(command)  # Fail now, and not at the first game.
        return [dataclasses.replace(spec, program=command)]
    return [spec]


def _load_ladder(
    spec: AgentSpec, base: str, name_prefix: str, encoding: str | None
) -> list[AgentSpec]:
    """A copy of `spec` for each numbered checkpoint of the run directory `base`."""
    checkpoint_paths = list_numbered_checkpoints(expand_path(base))
    if not checkpoint_paths:
        raise ValueError(f"{base} has no numbered checkpoints")
    paths_by_name = {f"{name_prefix}@{int(path.stem)}": path for path in checkpoint_paths}
    return [
        dataclasses.replace(spec, name=name, checkpoint=Checkpoint.load(path, encoding))
        for name, path in paths_by_name.items()
    ]


def _load_python_spec(name: str, path: Path, interpreter: str) -> AgentSpec:
    if path.name.lower().endswith(submissions.ARCHIVE_SUFFIXES):
        archive, source = submissions.read_archive(path)
        has_bom = source.startswith(_BYTE_ORDER_MARK)
        source = source.removeprefix(_BYTE_ORDER_MARK)
    else:
        archive = b""
        content = read_bytes(path)
        has_bom = content.startswith(codecs.BOM_UTF8)
        source = decode_text(content, str(path))
    return AgentSpec(
        name,
        PYTHON_FILE,
        program=str(path.resolve()),
        source=source,
        archive=archive,
        has_bom=has_bom,
        interpreter=interpreter,
    )


def _escape_name(name: str) -> str:
    return escape_control_characters(name).replace("\n", "\\n")
