"""An agent whose values give targets: a run's teacher, or the agent of `generate_samples`."""

import dataclasses
from dataclasses import dataclass
from pathlib import PurePath

from agents.agent import Analyst
from agents.players.agent_spec import AgentSpec
from agents.players.game_choice import resolve_game
from agents.players.spec_syntax import split_spec
from agents.players.specs import AgentLike, read_spec, uses_user_code
from agents.utils.errors import UsageError
from envs import Game

TEACHER_OBJECT_NAME = "object"  # The stored value of `teacher` when an agent itself was given.


@dataclass(frozen=True)
class LoadedTeacher:
    """A teacher that needs no file. `name` represents it in the settings."""

    name: str
    spec: AgentSpec

    @property
    def label(self) -> str:
        """Its name in a network's file, which must not disclose the user's directories."""
        base, options = split_spec(self.name)
        option_text = "".join(f",{key}={options[key]}" for key in options if key != "encoding")
        return PurePath(base).name + option_text


def prepare_value_spec(spec: AgentSpec, game: Game) -> AgentSpec:
    """Validate `spec`. A network or model file with no budget of its own gets no search."""
    resolve_game([spec], game.size, game.connect)
    if "ms" in spec.options or getattr(spec.agent_type.function, "ms", None):
        raise UsageError(f"{spec.name} is not repeatable: use nodes instead of ms")
    if (spec.checkpoint or spec.onnx_model) and not spec.options:
        return dataclasses.replace(spec, options={"nodes": 1})
    if spec.program or not (spec.checkpoint or isinstance(spec.build(game), Analyst)):
        raise UsageError(f"{spec.name} only chooses moves: it has no values to learn from")
    return spec


def needs_naming(stored_name: str | None) -> bool:
    """Whether a run resumes only if the user names this teacher again, as it is the user's code."""
    if stored_name is None:
        return False
    return stored_name == TEACHER_OBJECT_NAME or uses_user_code(stored_name)


def load_teacher(teacher: AgentLike | LoadedTeacher) -> LoadedTeacher:
    if isinstance(teacher, LoadedTeacher):
        return teacher
    spec = read_spec(teacher)
    if callable(teacher):
        return LoadedTeacher(TEACHER_OBJECT_NAME, spec)
    return LoadedTeacher(teacher if isinstance(teacher, str) else spec.name, spec)
