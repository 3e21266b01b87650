"""A run's settings and initial network, resolved from overrides, stored files and defaults."""

import dataclasses
import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

import nnet
from agents.players.game_choice import resolve_game
from agents.players.registry import CHAMPION
from agents.players.specs import read_spec, resolve_network_file
from agents.training.defaults import add_machine_defaults, create_run_settings
from agents.training.outside_sources import OutsideSources, SampleSupply
from agents.training.provenance import Digests
from agents.training.schedule import compute_progress
from agents.training.settings import (
    BUDGET_KEYS,
    BUILT_IN_TARGETS,
    IMMUTABLE_KEYS,
    Settings,
    merge_overrides,
    read_settings_file,
)
from agents.training.state import SavedState, load_state
from agents.training.target_function import (
    TargetFunction,
    extract_target_function,
    load_target_rule,
)
from agents.training.teacher import needs_naming
from agents.training.weights_digest import compute_weights_digest
from agents.utils.errors import UsageError, create_unknown_name_error
from agents.utils.run_files import CONFIG, STATE
from agents.utils.user_code import UserFunction, require_named_code
from agents.value.checkpoint import Checkpoint, format_comment, list_outside_sources
from agents.value.encodings import BUILT_IN_ENCODINGS, FEATURES, Encoding
from envs import Game
from nnet.trainer import OPTIMISERS

# Typical counts of non-zero inputs. Inputs are sparse, so this is the first layer's fan-in.
ACTIVE_FEATURE_COUNT = 60
ACTIVE_CELL_COUNT = 20
OUTPUT_LAYER = nnet.Layer(1, "tanh", initial_range=0.2)


@dataclass(frozen=True)
class Plan:
    settings: Settings
    checkpoint: Checkpoint  # The network that training starts or resumes from.
    target_rule: TargetFunction | UserFunction | None = None  # None selects a built-in rule.
    saved_state: SavedState | None = None
    outside_sources: OutsideSources = field(default_factory=OutsideSources)

    @property
    def has_changed_settings(self) -> bool:
        return self.saved_state is not None and self.saved_state.settings != self.settings

    def compute_digests(self) -> Digests:
        """Call this before training, which modifies the `init` network in place."""
        digests: Digests = {}
        if self.settings.init and not self.saved_state:
            digests["init"] = compute_weights_digest(self.checkpoint.network)
        if self.settings.encoding not in BUILT_IN_ENCODINGS:
            digests["encoding"] = self.checkpoint.encoding.label.rpartition(":")[2]
        if self.target_rule:
            digests["targets"] = self.target_rule.digest
        return digests | self.outside_sources.compute_digests()

    @cached_property
    def sample_supply(self) -> SampleSupply:
        game = self.checkpoint.game
        return self.outside_sources.create_supply(self.settings, game, self.target_rule)


def create_plan(
    run_directory: Path, overrides: Mapping[str, Any], cores: int, remote_cores: int = 0
) -> Plan:
    """`overrides` are the settings that the user gave. User code runs only if they name it.

    `cores` counts this machine's cores, and `remote_cores` a cluster's.
    """
    overrides = dict(overrides)
    target_function = extract_target_function(overrides)
    outside_sources = OutsideSources.from_overrides(overrides)
    overrides |= outside_sources.to_settings()

    config_path = run_directory / CONFIG
    stored = read_settings_file(config_path) if config_path.exists() else {}
    _require_named_code(run_directory, stored, overrides)
    requested = merge_overrides(stored, overrides)

    if (run_directory / STATE).exists():
        plan = _plan_resumed_run(run_directory, requested)
    else:
        plan = _plan_new_run(add_machine_defaults(requested, cores, remote_cores))
    if plan.settings.optimiser not in OPTIMISERS:
        raise create_unknown_name_error("optimiser", plan.settings.optimiser, OPTIMISERS)
    target_rule = target_function or load_target_rule(plan.settings.targets)
    outside_sources = outside_sources.load_missing(plan.settings, plan.checkpoint.game)
    outside_sources.require_unchanged(run_directory, plan.settings, overrides)
    plan = dataclasses.replace(plan, target_rule=target_rule, outside_sources=outside_sources)
    _ = plan.sample_supply  # Reports an unusable teacher or data before any file is written.

    # The sources of earlier stages, and of the `init` network, stay on record.
    network = plan.checkpoint.network
    labels = list_outside_sources(network) + outside_sources.list_labels()
    network.comment = format_comment(plan.checkpoint.metadata, labels)
    return plan


def _require_named_code(
    run_directory: Path, stored: Mapping[str, Any], overrides: Mapping[str, Any]
) -> None:
    code_keys = [
        key
        for key, built_in_names in [("encoding", BUILT_IN_ENCODINGS), ("targets", BUILT_IN_TARGETS)]
        if key in stored and stored[key] not in built_in_names
    ]
    if "teacher" not in overrides and needs_naming(stored.get("teacher")):
        code_keys.append("teacher")
    for key in code_keys:
        require_named_code(str(run_directory), stored[key], key in overrides, f"with --{key}")


def _plan_new_run(requested: Mapping[str, Any]) -> Plan:
    settings = create_run_settings(requested)
    if settings.init is not None:
        return _plan_run_from_checkpoint(settings.init, requested)
    game = resolve_game([], settings.board, settings.connect)
    encoding = Encoding.from_name(game, settings.encoding)
    checkpoint = Checkpoint(_create_random_network(settings, encoding), encoding, settings.tactics)
    return Plan(settings.apply_overrides({"board": game.size}), checkpoint)


def _create_random_network(settings: Settings, encoding: Encoding) -> nnet.Network:
    layers = []
    fan_in = ACTIVE_FEATURE_COUNT if encoding.definition == FEATURES else ACTIVE_CELL_COUNT
    activations = settings.activation * (len(settings.hidden) // len(settings.activation))
    for units, activation in zip(settings.hidden, activations, strict=True):
        if activation not in nnet.ACTIVATIONS:
            raise create_unknown_name_error("activation", activation, nnet.ACTIVATIONS)
        initial_range = math.sqrt(12 / fan_in)  # Gives each weighted sum a variance of 1.
        layer = nnet.Layer(units, activation, settings.slope, settings.amplify, initial_range)
        layers.append(layer)
        fan_in = units
    layers.append(OUTPUT_LAYER)
    return nnet.Network(encoding.layout.inputs, layers, seed=settings.seed, dtype=np.float32)


def _plan_run_from_checkpoint(init: str, requested: Mapping[str, Any]) -> Plan:
    if init.lower() == CHAMPION:  # Raises if the champion does not play the requested game.
        resolve_game([read_spec(CHAMPION)], requested.get("board"), requested.get("connect"))
    checkpoint = Checkpoint.load(resolve_network_file(init), requested.get("encoding"))
    if checkpoint.network.layers[-1] != OUTPUT_LAYER:
        raise ValueError(f"{init}: training requires an output layer of one tanh unit")
    inherited = _get_inherited_settings(checkpoint, requested)
    requested_settings = create_run_settings(inherited | dict(requested))
    settings = requested_settings.apply_overrides(inherited)
    _require_immutable_settings_equal(settings, requested_settings, f"comes from {init}")
    return Plan(settings, checkpoint)


def _get_inherited_settings(checkpoint: Checkpoint, requested: Mapping[str, Any]) -> dict[str, Any]:
    """The settings that an `init` checkpoint determines."""
    hidden_layers = checkpoint.network.layers[:-1]
    inherited: dict[str, Any] = {
        "board": checkpoint.game.size,
        "connect": checkpoint.game.connect,
        "encoding": requested.get("encoding", checkpoint.encoding.definition),
        "tactics": checkpoint.tactics,
        "hidden": [layer.units for layer in hidden_layers],
    }
    if hidden_layers:
        activations = [layer.activation for layer in hidden_layers]
        inherited["activation"] = activations[:1] if len(set(activations)) == 1 else activations
        inherited["slope"] = hidden_layers[0].slope
        inherited["amplify"] = hidden_layers[0].amplify
    return inherited


def _plan_resumed_run(run_directory: Path, requested: Mapping[str, Any]) -> Plan:
    state = load_state(run_directory / STATE)
    settings = Settings().apply_overrides(requested)
    if (
        state.settings.encoding not in BUILT_IN_ENCODINGS
        and settings.encoding not in BUILT_IN_ENCODINGS
    ):
        # The user's file may have moved. The checkpoint below verifies the inputs that it gives.
        state = state._replace(
            settings=state.settings.apply_overrides({"encoding": settings.encoding})
        )
    _require_immutable_settings_equal(state.settings, settings, f"is fixed in {run_directory}")
    settings = settings.apply_overrides({"board": state.settings.board})
    if compute_progress(settings, state.counters.games, state.counters.seconds) >= 1:
        stored_values = state.settings.to_dict()
        for key, value in settings.to_dict().items():
            if key not in BUDGET_KEYS and value != stored_values.get(key):
                advice = f"increase --minutes or --games to change {key}"
                raise UsageError(f"{run_directory} has used its budget: {advice}")
    return Plan(
        settings, Checkpoint.from_network(state.network, settings.encoding), saved_state=state
    )


def _require_immutable_settings_equal(current: Settings, requested: Settings, reason: str) -> None:
    for key in IMMUTABLE_KEYS:
        old, new = getattr(current, key), getattr(requested, key)
        if old == new or (key == "board" and Game.parse(old) is Game.parse(new)):
            continue
        raise UsageError(f"{key} = {json.dumps(old)} {reason}, and cannot be {json.dumps(new)}")
