"""The file names of a run directory, and read access to its checkpoints and metrics."""

import contextlib
from pathlib import Path
from typing import Any

from agents.utils.textfiles import parse_json, read_bytes

CONFIG = "config.toml"
METRICS = "metrics.jsonl"
STATE = "state.npz"
LATEST = "latest.net"
BEST = "best.net"
CHECKPOINTS = "checkpoints"
HELD = "held.net"
PROVENANCE = "provenance.json"


def resolve_network_path(run_directory: Path) -> Path:
    """The network file that `run_directory` resolves to in an agent spec."""
    for name in HELD, LATEST:
        if (run_directory / name).exists():
            return run_directory / name
    raise ValueError(f"{run_directory} is not a run directory: it has no {LATEST}")


def list_numbered_checkpoints(run_directory: Path) -> list[Path]:
    """Oldest first. Each is named by its count of training games."""
    paths = (path for path in (run_directory / CHECKPOINTS).glob("*.net") if path.stem.isdecimal())
    return sorted(paths, key=lambda path: int(path.stem))


def read_metrics(run_directory: Path) -> list[dict[str, Any]]:
    """The valid records of a run's metrics. Corrupt lines are skipped, as nothing needs them."""
    if run_directory.is_dir() and not (run_directory / METRICS).exists():
        raise ValueError(f"{run_directory} is not a run directory: it has no {METRICS}")
    records = map(parse_metrics, read_bytes(run_directory / METRICS).splitlines())
    return [record for record in records if record]


def parse_metrics(line: bytes) -> dict[str, Any] | None:
    with contextlib.suppress(AttributeError, KeyError, TypeError, ValueError):
        metrics: dict[str, Any] = parse_json(line)
        if all(isinstance(metrics[key], int | float) for key in ("games", "seconds")):
            return metrics
    return None
