"""A run's metrics as TensorBoard events, in its directory."""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from agents.utils.errors import require_extra
from agents.utils.run_files import read_metrics

EVENT_DIRECTORY = "tensorboard"


def import_writer_class() -> Any:
    with require_extra("tensorboard", "--tensorboard needs tensorboardX"):
        from tensorboardX import SummaryWriter
    return SummaryWriter


@contextlib.contextmanager
def open_event_writer(run_directory: Path) -> Iterator[Callable[[Mapping[str, Any]], None]]:
    """Replace earlier events with the stored metrics, and yield a function that adds more."""
    # Absolute, so that tensorboardX cannot parse the path as a cloud storage URL.
    event_directory = (run_directory / EVENT_DIRECTORY).absolute()
    with import_writer_class()(str(event_directory), purge_step=0, flush_secs=2) as writer:

        def add_metrics(metrics: Mapping[str, Any]) -> None:
            for name, value in metrics.items():
                if name != "games" and value is not None:
                    writer.add_scalar(name, value, metrics["games"])

        for row in read_metrics(run_directory):
            add_metrics(row)
        yield add_metrics
