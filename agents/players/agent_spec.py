"""A spec: one agent of some type, which any process on any machine can build."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from agents.agent import Agent
from agents.players.external import sources
from agents.players.external.process import ExternalAgent, LaunchSpec, TimeControl, parse_command
from agents.players.external.transcript import Listener
from agents.players.levels import LEVELS, TOP_LEVEL, create_network_agent
from agents.players.onnx_model import OnnxModel
from agents.search.model_agent import DEFAULT_MODEL_NODES, ModelAgent
from agents.search.network_agent import DEFAULT_NODES
from agents.search.search_agent import MAX_NODES
from agents.utils.dependencies import digest_dependencies
from agents.utils.digests import compute_digest
from agents.utils.errors import UsageError
from agents.utils.object_digest import compute_object_digest
from agents.value.checkpoint import Checkpoint
from envs.game import STANDARD, Game

MAX_MS = 60_000


@dataclass(frozen=True)
class AgentType:
    name: str
    build: Callable[[AgentSpec, Game, TimeControl], Agent]
    option_limits: Mapping[str, int] = field(default_factory=dict)  # Inclusive maxima.
    default_options: Mapping[str, int] = field(default_factory=dict)
    function: Agent | None = None  # A user's callable.


@dataclass(frozen=True)
class AgentSpec:
    """It holds the contents of its files, so that any process on any machine can build it."""

    name: str
    agent_type: AgentType
    options: dict[str, Any] = field(default_factory=dict)
    checkpoint: Checkpoint | None = None
    onnx_model: OnnxModel | None = None
    program: str = ""  # A command, or the path of a Python file.
    source: str = ""  # That file's text.
    archive: bytes = b""  # The submission that holds it, if one does.
    has_bom: bool = False  # Whether that text began with a byte order mark.
    interpreter: str = ""  # Another interpreter to run it.
    is_champion: bool = False
    listener: Listener | None = None  # Called with each line that an external agent prints.

    def build(self, game: Game | None = None, time_control: TimeControl | None = None) -> Agent:
        """The agent, with its kernels for `game` ready. Only a network or model is bound to it."""
        game = game or self.game or Game.parse(self.board_size or STANDARD.size)
        return self.agent_type.build(self, game, time_control or TimeControl())

    @property
    def game(self) -> Game | None:
        """The only game that it can play, if there is one."""
        if self.checkpoint:
            return self.checkpoint.game
        if self.onnx_model and self.onnx_model.encoding:
            return self.onnx_model.encoding.game
        if isinstance(self.agent_type.function, ModelAgent):
            return self.agent_type.function.game
        return None

    @property
    def board_size(self) -> str | None:
        """The board of a model whose file does not state the line length."""
        return self.onnx_model.board_size if self.onnx_model else None

    @property
    def is_model(self) -> bool:
        """Whether it evaluates with an outside model, whose calls should be batched."""
        return self.agent_type is ONNX or isinstance(self.agent_type.function, ModelAgent)

    @property
    def can_interleave_games(self) -> bool:
        """A user's program or callable may keep the state of one game between its moves."""
        return self.is_model or not (self.program or self.agent_type.function)

    @cached_property
    def fingerprint(self) -> str | None:
        """A digest of its options, code and weights; None for a callable that has none."""
        if self.agent_type.function is not None:
            return compute_object_digest(self.agent_type.function)
        parts = [
            repr((self.agent_type.name, sorted(self.options.items()))).encode(),
            (self.source or self.program).encode(),
            self.archive,
            self.onnx_model.content if self.onnx_model else b"",
            self.interpreter.encode(),
        ]
        if checkpoint := self.checkpoint:
            for index, layer in enumerate(checkpoint.network.layers):
                parts.append(repr(layer).encode())
                parts.append(checkpoint.network.get_weights(index).tobytes())
            if not checkpoint.tactics:
                parts.append(b"no tactics")
        return compute_digest(b"".join(parts))

    @cached_property
    def file_digests(self) -> dict[str, str]:
        """A digest of each other file that it depends on."""
        if self.agent_type is COMMAND:
            return sources.digest_command_files(parse_command(self.program))
        if self.agent_type is PYTHON_FILE and not self.archive:
            return digest_dependencies(Path(self.program), Path(self.program).parent)
        return {}

    @property
    def is_deterministic(self) -> bool:
        """Whether it is known to use neither randomness nor a time limit."""
        has_time_limit = "ms" in self.options or getattr(self.agent_type.function, "ms", None)
        is_randomised = self.options.get("level") not in (None, TOP_LEVEL)
        uses_graph_search = self.agent_type is NETWORK or self.is_model
        return uses_graph_search and not has_time_limit and not is_randomised

    @property
    def notes(self) -> list[str]:
        """The notes that are known before it runs. Other files report theirs once loaded."""
        return self.kaggle_notes if sources.ends_with_kaggle_function(self.source) else []

    @property
    def kaggle_notes(self) -> list[str]:
        """Why Kaggle would reject it, as far as its source shows."""
        notes = []
        if sources.has_unguarded_file_attribute(self.source):
            notes.append("it uses __file__, which Kaggle does not define")
        if self.has_bom:
            notes.append("it starts with a byte order mark, which Kaggle cannot compile")
        return notes

    def apply_time_limit(self, ms: float) -> AgentSpec:
        """A copy with a limit of `ms` per move, if its type supports a time limit."""
        if self.options:
            raise UsageError(f"{self.name} has a budget of its own, so it cannot take --ms")
        return replace(self, options={"ms": ms}) if "ms" in self.agent_type.option_limits else self


def _build_network_agent(spec: AgentSpec, game: Game, clock: TimeControl) -> Agent:
    assert spec.checkpoint
    return create_network_agent(spec.checkpoint, spec.options)


def _build_onnx_agent(spec: AgentSpec, game: Game, clock: TimeControl) -> Agent:
    assert spec.onnx_model
    return ModelAgent(spec.onnx_model.create_value_model(game), **spec.options)


def _build_python_agent(spec: AgentSpec, game: Game, clock: TimeControl) -> Agent:
    launch_spec = LaunchSpec.from_python_source(
        spec.program, spec.source, spec.archive, spec.interpreter, spec.kaggle_notes
    )
    return ExternalAgent(launch_spec, clock, spec.listener)


def _build_command_agent(spec: AgentSpec, game: Game, clock: TimeControl) -> Agent:
    return ExternalAgent(LaunchSpec(parse_command(spec.program)), clock, spec.listener)


NETWORK = AgentType(
    "network",
    _build_network_agent,
    {"nodes": MAX_NODES, "ms": MAX_MS, "level": len(LEVELS)},
    {"nodes": DEFAULT_NODES},
)
ONNX = AgentType(
    "onnx", _build_onnx_agent, {"nodes": MAX_NODES, "ms": MAX_MS}, {"nodes": DEFAULT_MODEL_NODES}
)
PYTHON_FILE = AgentType("python", _build_python_agent)
COMMAND = AgentType("command", _build_command_agent)
