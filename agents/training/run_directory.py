"""A run's directory. docs/training.md describes its files.

`state.npz` is written last and is authoritative: resuming discards any output that is newer.
"""

import contextlib
import json
import math
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from agents.algorithm.counters import TrainingCounters
from agents.training.migration.files import register_replaceable_files
from agents.training.plan import Plan, create_plan
from agents.training.provenance import Provenance, read_provenance
from agents.training.settings import FORMAT_KEY
from agents.training.state import SavedState, save_state
from agents.utils import filesystem, run_files
from agents.utils.manifest import MANIFEST_FILE, Manifest
from agents.utils.run_files import (
    BEST,
    CHECKPOINTS,
    CONFIG,
    HELD,
    LATEST,
    METRICS,
    PROVENANCE,
    STATE,
)
from agents.utils.textfiles import read_bytes, read_text
from agents.value.checkpoint import Checkpoint
from nnet.textformat import serialise_network

# A checkpoint supersedes `held.net` at this ratio of their mistake rates, which is beyond the
# sampling noise of the validation set. For a finished run's last checkpoint the ratio is 1.
PROMOTION_RATIO = 0.8
ATOMIC_FILES = (
    BEST,
    CONFIG,
    HELD,
    LATEST,
    MANIFEST_FILE,
    METRICS,
    PROVENANCE,
    STATE,
    f"{CHECKPOINTS}/*.net",
)

type MistakeRateFunction = Callable[[Checkpoint], float]


class _CheckpointFile(NamedTuple):
    games: int
    name: str  # Relative to the run directory.


class RunDirectory:
    """Writes the files of a locked run. Call `prepare_files` before `save_progress`."""

    def __init__(self, directory: filesystem.LockedDirectory, plan: Plan) -> None:
        self.path = directory.path
        self.plan = plan
        self.manifest = Manifest(directory)
        self._directory = directory
        self._provenance = _resume_provenance(self.path, plan)
        self._mistake_rates = {BEST: math.inf, HELD: math.inf}

    def prepare_files(self, state: SavedState, compute_mistake_rate: MistakeRateFunction) -> None:
        """Make the files consistent with `state`, from which training is about to start."""
        manifest = self.manifest
        network_text = serialise_network(state.network)
        register_replaceable_files(manifest, network_text)
        manifest.write(CONFIG, state.settings.to_toml().encode())
        manifest.write(PROVENANCE, self._provenance.serialise())
        for name in BEST, HELD:
            self._mistake_rates[name] = self._evaluate_file(name, compute_mistake_rate)
            if self._mistake_rates[name] == math.inf:
                manifest.remove_or_back_up(name)
        has_held_network = self._mistake_rates[HELD] != math.inf
        if self.plan.has_changed_settings and state.counters.games and not has_held_network:
            self._hold_latest_network(network_text, compute_mistake_rate)
        self._write_state(state)
        manifest.write(LATEST, network_text)
        self._roll_back_metrics(state.counters.games)
        for checkpoint in self._list_registered_checkpoints():
            if checkpoint.games > state.counters.games:
                manifest.remove(checkpoint.name)

    def has_metrics(self) -> bool:
        return bool(run_files.read_metrics(self.path))

    def save_progress(self, state: SavedState, metrics: Mapping[str, Any] | None = None) -> None:
        """Write `latest.net` and `state.npz`. With `metrics`, also record that validation."""
        network_text = serialise_network(state.network)
        self.manifest.write(LATEST, network_text)
        if metrics:
            self._record_validation(state, network_text, metrics)
        self._write_state(state)
        self._prune_checkpoints()

    def mark_diverged(self) -> None:
        self.manifest.write(PROVENANCE, self._provenance.mark_diverged().serialise())

    def _record_validation(
        self, state: SavedState, network_text: bytes, metrics: Mapping[str, Any]
    ) -> None:
        self.manifest.write(f"{CHECKPOINTS}/{state.counters.games:012}.net", network_text)
        mistake_rate = metrics["mistakes"]
        if mistake_rate <= self._mistake_rates[BEST]:
            self.manifest.write(BEST, network_text)
            self._mistake_rates[BEST] = mistake_rate
        promotion_ratio = 1 if state.is_budget_used else PROMOTION_RATIO
        if mistake_rate <= self._mistake_rates[HELD] * promotion_ratio:
            self.manifest.remove_or_back_up(HELD)
        self._directory.append(METRICS, _serialise_metrics(metrics))

    def _hold_latest_network(
        self, fallback_text: bytes, compute_mistake_rate: MistakeRateFunction
    ) -> None:
        """A larger budget raises the learning rate, which weakens the network until it decays."""
        is_latest_valid = self._evaluate_file(LATEST, compute_mistake_rate) < math.inf
        network_text = (self.path / LATEST).read_bytes() if is_latest_valid else fallback_text
        self.manifest.write(HELD, network_text)
        self._mistake_rates[HELD] = self._evaluate_file(HELD, compute_mistake_rate)

    def _write_state(self, state: SavedState) -> None:
        with self._directory.open_atomic(STATE) as file:
            save_state(state, file)

    def _evaluate_file(self, name: str, compute_mistake_rate: MistakeRateFunction) -> float:
        """The mistake rate of a network file, or infinity if the file is missing or invalid."""
        encoding = self.plan.checkpoint.encoding.definition
        encoding_file = None if isinstance(encoding, str) else encoding.path
        try:
            return compute_mistake_rate(Checkpoint.load(self.path / name, encoding_file))
        except FileNotFoundError, ValueError:
            return math.inf

    def _roll_back_metrics(self, games: int) -> None:
        """Remove the rows after `games`. A file with invalid lines is first set aside."""
        self._directory.append(METRICS, b"")  # Creates the file if it is missing.
        content = read_bytes(self.path / METRICS)
        *complete_lines, _partial_line = content.split(b"\n")
        if all(run_files.parse_metrics(line) for line in complete_lines if line.strip()):
            self.manifest.register_file(METRICS, content)
        rows = [row for row in run_files.read_metrics(self.path) if row["games"] <= games]
        self.manifest.write(METRICS, b"".join(map(_serialise_metrics, rows)))

    def _list_registered_checkpoints(self) -> list[_CheckpointFile]:
        checkpoints = (
            _CheckpointFile(int(path.stem), f"{CHECKPOINTS}/{path.name}")
            for path in run_files.list_numbered_checkpoints(self.path)
        )
        return [file for file in checkpoints if self.manifest.has_entry(file.name)]

    def _prune_checkpoints(self) -> None:
        """Keep the first and the last, and keep the others as evenly spaced as possible."""
        checkpoints = self._list_registered_checkpoints()

        def compute_gap_without(index: int) -> int:
            return checkpoints[index + 1].games - checkpoints[index - 1].games

        while len(checkpoints) > self.plan.settings.checkpoints:
            index = min(range(1, len(checkpoints) - 1), key=compute_gap_without)
            self.manifest.remove(checkpoints.pop(index).name)


@contextlib.contextmanager
def open_run_directory(
    path: Path, overrides: Mapping[str, Any], cores: int, remote_cores: int
) -> Iterator[RunDirectory]:
    """Lock and plan a new or existing run, without writing any of its files yet."""
    plan = None
    if filesystem.is_unused(
        path, [MANIFEST_FILE]
    ):  # Validate the settings before creating a directory.
        plan = create_plan(path, overrides, cores, remote_cores)
    else:
        _require_resumable_run(path)
    with filesystem.lock_directory(path, ATOMIC_FILES) as directory:
        if plan is None or (path / STATE).exists():  # Another process may have created the run.
            plan = create_plan(path, overrides, cores, remote_cores)
        yield RunDirectory(directory, plan)


def _serialise_metrics(metrics: Mapping[str, Any]) -> bytes:
    return f"{json.dumps(metrics)}\n".encode()


def _resume_provenance(path: Path, plan: Plan) -> Provenance:
    digests = plan.compute_digests()
    counters = plan.saved_state.counters if plan.saved_state else TrainingCounters()
    provenance = read_provenance(path, digests)
    return provenance.resume(counters.games, counters.seconds, plan.settings, digests)


def _require_resumable_run(path: Path) -> None:
    if not ((path / CONFIG).is_file() and FORMAT_KEY in read_text(path / CONFIG)):
        raise ValueError(f"{path} is not a dropfour run, and not empty: choose another directory")
    output_names = LATEST, BEST, HELD, METRICS, CHECKPOINTS
    if not (path / STATE).exists() and any((path / name).exists() for name in output_names):
        raise ValueError(f"{path} has no {STATE} to resume from: start a new run with --init")
