"""Training one run, as a call or as an object, for scripts and notebooks."""

import contextlib
from collections.abc import Callable, Generator, Mapping
from pathlib import Path
from typing import Any

from agents.agent import Agent
from agents.experiments.tensorboard import import_writer_class, open_event_writer
from agents.players.specs import format_path_spec, load_agent
from agents.training.loop import Report, run_training
from agents.training.setting_fields import normalise_keys
from agents.training.settings import Settings, read_settings_file
from agents.utils.run_files import CONFIG, read_metrics


def train(
    folder: str | Path,
    choices: Mapping[str, Any] | None = None,
    *,
    on_report: Callable[[Report], object] = lambda report: None,
    **options: Any,
) -> Generator[Report]:
    """Train until the budget is used, and then return the reports of `train_rounds`.

    `on_report` gets each one as its round ends. `options` are those of `train_rounds`.
    """
    reports = []
    with contextlib.closing(train_rounds(folder, choices, **options)) as rounds:
        for report in rounds:
            reports.append(report)
            on_report(report)
    return (report for report in reports)


def train_rounds(
    folder: str | Path,
    choices: Mapping[str, Any] | None = None,
    *,
    tensorboard: bool = False,
    **options: Any,
) -> Generator[Report]:
    """`run_training`, whose `options` these are, with optional TensorBoard events."""
    if tensorboard:
        import_writer_class()  # Fail before a directory is created.
    with contextlib.closing(run_training(folder, choices, **options)) as reports:
        first_report = next(reports)
        writer = open_event_writer(Path(folder)) if tensorboard else contextlib.nullcontext()
        with writer as add_metrics:
            yield first_report
            for report in reports:
                if add_metrics and report.metrics:
                    add_metrics(report.metrics)
                yield report


class Run:
    """A run's directory, which need not exist yet. Each property is read from disk on access."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)

    def train(
        self,
        *,
        workers: int | None = None,
        scheduler: str | None = None,
        tensorboard: bool = False,
        **settings: Any,
    ) -> Run:
        """Train until the budget is used. Keywords are setting keys, with `lambda_` for lambda."""
        reports = train_rounds(
            self.folder,
            normalise_keys(settings),
            tensorboard=tensorboard,
            workers=workers,
            scheduler=scheduler,
        )
        for _ in reports:
            pass
        return self

    @property
    def settings(self) -> Settings:
        return Settings().apply_overrides(read_settings_file(self.folder / CONFIG))

    @property
    def metrics(self) -> list[dict[str, Any]]:
        """One row for each validation, in a format that `pandas.DataFrame` accepts."""
        return read_metrics(self.folder)

    def agent(self, **options: Any) -> Agent:
        """Load the run's agent. `options` are spec options, such as `nodes=100`."""
        option_text = "".join(f",{key}={value}" for key, value in options.items())
        return load_agent(format_path_spec(self.folder) + option_text)

    def __fspath__(self) -> str:
        return str(self.folder)

    def __repr__(self) -> str:
        return f"Run({str(self.folder)!r})"
