"""Training a whole run on a worker: in its directory, or in a copy where no disk is shared."""

import contextlib
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from agents.experiments.run import train_rounds
from agents.utils.filesystem import LOCK_FILE, LockedDirectory, is_partial, lock_directory
from agents.utils.manifest import MANIFEST_FILE
from agents.utils.run_files import STATE
from agents.utils.user_code import UserFunction, provide_functions

type Files = dict[str, bytes]  # By their paths within a run's directory.


def train_to_completion(run_path: Path, overrides: Mapping[str, Any], thread_count: int) -> None:
    with contextlib.suppress(FloatingPointError):  # The run records that it diverged.
        for _ in train_rounds(run_path, overrides, workers=thread_count):
            pass


def train_copy(
    files: Files, overrides: Mapping[str, Any], functions: Sequence[UserFunction]
) -> Files:
    """Train `files` in a temporary directory. `functions` is the user code in `overrides`."""
    with tempfile.TemporaryDirectory() as temporary_path, provide_functions(functions):
        with lock_directory(Path(temporary_path), ()) as directory:
            write_run_files(files, directory, {})
        train_to_completion(directory.path, overrides, thread_count=1)
        return read_run_files(directory.path)


def read_run_files(run_path: Path) -> Files:
    paths = (path for path in run_path.rglob("*") if path.is_file() and path.name != LOCK_FILE)
    return {
        path.relative_to(run_path).as_posix(): path.read_bytes()
        for path in paths
        if not is_partial(path)
    }


def write_run_files(files: Files, directory: LockedDirectory, sent_files: Files) -> None:
    """Replace `sent_files` in `directory` with `files`. The state is written last, as in a run."""
    run_path = directory.path
    for name in files:
        if not (run_path / name).resolve().is_relative_to(run_path.resolve()):
            raise ValueError(f"a worker sent a file outside {run_path}: {name!r}")
    if read_run_files(run_path) != sent_files:
        raise ValueError(
            f"{run_path} changed while a worker was training it, so it was not updated"
        )
    for name in sorted(files, key=lambda name: (name != MANIFEST_FILE, name == STATE)):
        if files[name] != sent_files.get(name):
            directory.write(name, files[name])
    for name in sent_files.keys() - files.keys():
        directory.remove(name)
