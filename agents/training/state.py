"""`state.npz`: a run's complete state as plain arrays, read without pickle."""

import dataclasses
import json
import zipfile
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

import nnet
from agents.algorithm.counters import TrainingCounters
from agents.algorithm.learner import OPTIMISER_ARRAYS, LearnerState
from agents.algorithm.replay import SAMPLE
from agents.algorithm.replicas import ReplicatedLearner
from agents.training.migration.settings import migrate_state_settings
from agents.training.schedule import compute_progress
from agents.training.settings import Settings
from agents.utils.run_files import LATEST
from agents.utils.textfiles import parse_json

_COUNTER_KEYS = {"pending_sample_count": "owed"}  # Stored keys that differ from the field names.
_COUNTER_FIELDS = {key: name for name, key in _COUNTER_KEYS.items()}


class SavedState(NamedTuple):
    """Everything needed to resume a run exactly."""

    settings: Settings
    counters: TrainingCounters
    network: nnet.Network
    replicas: list[LearnerState]
    outer_velocity: NDArray[Any] | None  # None with one replica.

    @property
    def is_budget_used(self) -> bool:
        return compute_progress(self.settings, self.counters.games, self.counters.seconds) >= 1


def capture_state(learner: ReplicatedLearner, settings: Settings) -> SavedState:
    """The result shares the learner's arrays and counters, so save it before the next round."""
    replicas = learner.replicas.get_states()
    outer_velocity = learner.outer_velocity if len(replicas) > 1 else None
    return SavedState(
        settings, learner.counters, learner.checkpoint.network, replicas, outer_velocity
    )


def save_state(state: SavedState, file: BinaryIO) -> None:
    network = state.network
    record = {
        "settings": state.settings.to_dict(),
        "totals": _serialise_counters(state.counters),
        "replicas": [_serialise_counters(replica.counters) for replica in state.replicas],
        "layers": [
            (layer.units, layer.activation, layer.slope, layer.amplify) for layer in network.layers
        ],
        "comment": network.comment,
    }
    arrays: dict[str, Any] = {}
    for index, replica in enumerate(state.replicas):
        for name, array in {"replay": replica.replay_samples, **replica.optimiser_state}.items():
            arrays[_get_array_name(name, index)] = array
    if state.outer_velocity is not None:
        arrays["outer_velocity"] = state.outer_velocity
    for index in range(len(network.layers)):
        arrays[f"weights_{index}"] = network.get_weights(index)
    np.savez(file, record=json.dumps(record), **arrays)


def load_state(path: Path) -> SavedState:
    try:
        with np.load(path, allow_pickle=False) as archive:
            record = parse_json(archive["record"].item())
            layers = [nnet.Layer(*layer) for layer in record["layers"]]
            weights = [archive[f"weights_{index}"] for index in range(len(layers))]
            network = nnet.Network.from_weights(layers, weights, np.float32)
            network.comment = record.get("comment", "")
            # Formats 1 and 2 have one learner, whose counters are the totals.
            replica_counters = record.get("replicas", [record["totals"]])
            return SavedState(
                Settings().apply_overrides(migrate_state_settings(record["settings"])),
                _parse_counters(record["totals"]),
                network,
                [_load_replica(archive, *pair) for pair in enumerate(replica_counters)],
                archive.get("outer_velocity"),
            )
    except (zipfile.BadZipFile, EOFError, KeyError, TypeError, ValueError) as error:
        advice = f"start a new run with --init {path.with_name(LATEST)}"
        raise ValueError(f"{path} is damaged: {advice}") from error


def is_finished(state_path: Path) -> bool:
    """Whether `state_path` exists and its run has used its budget."""
    return state_path.exists() and load_state(state_path).is_budget_used


def _load_replica(archive: Any, replica_index: int, counters: dict[str, Any]) -> LearnerState:
    return LearnerState(
        _parse_counters(counters),
        archive[_get_array_name("replay", replica_index)].view(SAMPLE),
        {name: archive[_get_array_name(name, replica_index)] for name in OPTIMISER_ARRAYS},
    )


def _get_array_name(name: str, replica_index: int) -> str:
    return f"{name}_{replica_index}" if replica_index else name


def _serialise_counters(counters: TrainingCounters) -> dict[str, Any]:
    return _rename_keys(dataclasses.asdict(counters), _COUNTER_KEYS)


def _parse_counters(values: dict[str, Any]) -> TrainingCounters:
    return TrainingCounters(**_rename_keys(values, _COUNTER_FIELDS))


def _rename_keys(values: dict[str, Any], new_keys: dict[str, str]) -> dict[str, Any]:
    return {new_keys.get(key, key): values[key] for key in values}
