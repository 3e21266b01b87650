"""The settings of a training run. Command-line options and TOML keys are generated from them."""

import dataclasses
import json
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

from agents.training.migration.settings import migrate_config_settings
from agents.training.setting_fields import define_setting, normalise_keys, parse_field_value
from agents.utils.errors import UsageError, create_unknown_name_error
from agents.utils.textfiles import read_text

FORMAT_KEY = "run_format"
RUN_FORMAT = 3
MAX_REPLICAS = 256
MAX_HIDDEN_WEIGHTS = 4_000_000
MAX_ROUND_GAMES = 16_384
MAX_SEARCH_NODES = 100_000
LAMBDA_RETURN = "lambda"
ON_POLICY_TD = "td"
MONTE_CARLO = "monte-carlo"
BUILT_IN_TARGETS = (LAMBDA_RETURN, ON_POLICY_TD, MONTE_CARLO)
SCHEDULES = ("constant", "linear", "cosine")
BUDGET_KEYS = frozenset({"minutes", "games"})
# These cannot change once a run has started.
IMMUTABLE_KEYS = (
    *("cores", "replicas", "seed", "init", "board", "connect", "encoding", "tactics"),
    *("hidden", "activation", "slope", "amplify", "optimiser"),
)


@dataclass(frozen=True)
class Settings:
    """Each field gives its default, type and description, and its range unless that is 0 to 1."""

    minutes: float | None = define_setting(
        None, float, "Total training time; 1 if no budget.", 1e-4, 1e6
    )
    games: int | None = define_setting(
        None, int, "Total self-play games, instead of minutes.", 1, 1e15
    )
    cores: int | None = define_setting(
        None, int, "Core count that defaults assume; those in use if not given.", 1, 1e4
    )
    seed: int | None = define_setting(None, int, "Random if not given.", 0, 2**63 - 1)
    init: str | None = define_setting(None, str, "A .net file, a run or champion to start from.")

    board: str = define_setting("7x6", str, "Columns and rows.")
    connect: int = define_setting(4, int, "Length of a winning line.", 3, 6)
    encoding: str = define_setting("features", str, "features, stones, or a .py file.")
    tactics: bool = define_setting(
        True, bool, "Take wins, avoid immediate losses, and play forced moves."
    )

    hidden: tuple[int, ...] = define_setting(
        (128, 16), int, "Units in each hidden layer, or none.", 1, 4096
    )
    activation: tuple[str, ...] = define_setting(
        ("softplus",), str, "One for all hidden layers, or one for each."
    )
    slope: float = define_setting(4.0, float, "Slope of the hidden activations.", 1e-3, 1e3)
    amplify: float = define_setting(
        0.25, float, "Output scale of the hidden activations.", 1e-3, 1e3
    )

    search_nodes: int = define_setting(
        1, int, "Search budget for each move of self-play; 1 is no search.", 1, MAX_SEARCH_NODES
    )
    teacher: str | None = define_setting(None, str, "An agent with values, to learn from.")
    teacher_weight: float = define_setting(0.75, float, "The teacher's share of each target.")
    data: tuple[str, ...] = define_setting(
        (), str, "Solved positions or recorded games to learn from. Repeat it for several files."
    )
    held_out: float = define_setting(0.1, float, "Share of the data kept for the metrics.", 0, 0.9)

    targets: str = define_setting(
        LAMBDA_RETURN, str, "The learning rule: lambda, td, monte-carlo, or a .py file."
    )
    lambda_: float = define_setting(0.9, float, "Trace decay: 0 backs up one step.")
    discount: float = define_setting(1.0, float, "Discount factor for each step.")
    trace_tolerance: float = define_setting(
        0.5, float, "A move this far below the best cuts the trace.", 0, 2
    )
    temperature: float = define_setting(
        0.15, float, "Softmax temperature for move selection; 0 is greedy.", 0, 100
    )
    random_moves: float = define_setting(0.03, float, "Probability of a uniformly random move.")
    exploration_schedule: str = define_setting(
        "constant", str, "Of temperature and random moves: constant, linear or cosine."
    )
    opening_moves: int = define_setting(12, int, "Maximum length of the random opening.", 0, 30)
    decided_value: float = define_setting(0.9, float, "A game may be truncated beyond this value.")
    views: int = define_setting(1, int, "2 averages values with the mirror image's.", 1, 2)
    takebacks: int = define_setting(2, int, "Maximum depth of a takeback, in moves.", 0, 16)
    regret: float = define_setting(0.05, float, "Value loss that triggers a takeback.", 0.01, 2)

    optimiser: str = define_setting("adam", str, "adam or sgd.")
    learning_rate: float = define_setting(0.005, float, "The initial step size.", 1e-12, 1e30)
    learning_rate_schedule: str = define_setting(
        "linear", str, "constant, or a linear or cosine decay to 0 over the budget."
    )
    momentum: float = define_setting(0.85, float, "For Adam, beta 1.", 0, 0.9999)
    weight_decay: float = define_setting(
        0.05, float, "Decoupled, scaled by the learning rate.", 0, 100
    )
    batch_size: int = define_setting(512, int, "Positions per update.", 1, 65_536)
    replay: int = define_setting(
        200_000, int, "Replay buffer capacity of each replica.", 1, 20_000_000
    )
    reuse: float = define_setting(
        1.5, float, "Mean number of times a position is sampled.", 0.01, 16
    )
    round_games: int = define_setting(
        1024, int, "Games played with one set of weights.", 1, MAX_ROUND_GAMES
    )
    replicas: int = define_setting(
        1,
        int,
        "Learners that average their weights; by default it follows the cores.",
        1,
        MAX_REPLICAS,
    )
    averaging_rounds: int = define_setting(4, int, "A replica's rounds between averages.", 1, 1000)
    outer_momentum: float = define_setting(
        0.0, float, "Momentum of the averages; by default it follows the replicas.", 0, 0.99
    )
    checkpoints: int = define_setting(10, int, "Numbered checkpoints to keep.", 2, 1000)

    def __post_init__(self) -> None:
        for key, field in SETTING_FIELDS.items():
            object.__setattr__(self, field.name, parse_setting(key, getattr(self, field.name)))
        if self.minutes is not None and self.games is not None:
            raise UsageError("give a budget in minutes or in games, not both")
        if self.data and (self.teacher or self.search_nodes > 1):
            raise UsageError("data replaces the games: it cannot go with teacher or search_nodes")
        for schedule in self.learning_rate_schedule, self.exploration_schedule:
            if schedule not in SCHEDULES:
                raise create_unknown_name_error("schedule", schedule, SCHEDULES)
        if len(self.activation) not in (1, len(self.hidden)):
            raise UsageError(
                f"activation must have one name, or one per hidden layer ({len(self.hidden)}); "
                f"got {len(self.activation)}"
            )
        weight_count = sum(inputs * outputs for inputs, outputs in pairwise(self.hidden))
        if weight_count > MAX_HIDDEN_WEIGHTS:
            raise UsageError(
                f"hidden layers are limited to {MAX_HIDDEN_WEIGHTS:,} weights between them; "
                f"got {weight_count:,}"
            )

    def apply_overrides(self, overrides: Mapping[str, Any]) -> Settings:
        """A copy with `overrides`, given by their TOML keys."""
        values = merge_overrides(self.to_dict(), overrides)
        return Settings(**{_get_field(key).name: value for key, value in values.items()})

    def to_dict(self) -> dict[str, Any]:
        """The values that are not None, by their TOML keys."""
        values = {key: getattr(self, field.name) for key, field in SETTING_FIELDS.items()}
        return {key: value for key, value in values.items() if value is not None}

    def to_toml(self) -> str:
        values = {FORMAT_KEY: RUN_FORMAT} | self.to_dict()
        # JSON's numbers, strings and lists are valid TOML.
        return "".join(
            f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in values.items()
        )


SETTING_FIELDS = {field.name.rstrip("_"): field for field in dataclasses.fields(Settings)}


def merge_overrides(base: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Merge `overrides` into `base`. A budget in either unit replaces a budget in the other."""
    if not BUDGET_KEYS.isdisjoint(overrides):
        base = {key: value for key, value in base.items() if key not in BUDGET_KEYS}
    return dict(base) | dict(overrides)


def parse_setting(key: str, value: Any) -> Any:
    """Validate `value`, and convert it to the type of the setting `key`."""
    if value is None and _get_field(key).default is None:
        return None
    return parse_field_value(key, value, _get_field(key).metadata)


def read_settings_file(path: Path) -> dict[str, Any]:
    """The settings in a TOML file. Keys may be in any case, with - or _."""
    try:
        table = tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise ValueError(f"{path}: not valid TOML: {error}") from None
    except RecursionError:
        raise ValueError(f"{path}: not valid TOML: it is nested too deeply") from None
    run_format = table.pop(FORMAT_KEY, RUN_FORMAT)
    if run_format not in range(1, RUN_FORMAT + 1):
        raise ValueError(f"{path}: run format {run_format} requires a newer dropfour")
    try:
        values = migrate_config_settings(normalise_keys(table), run_format)
        return {key: parse_setting(key, value) for key, value in values.items()}
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None


def _get_field(key: str) -> dataclasses.Field[Any]:
    if key not in SETTING_FIELDS:
        raise create_unknown_name_error("setting", key, SETTING_FIELDS)
    return SETTING_FIELDS[key]
