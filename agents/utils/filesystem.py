"""Directories with one writer at a time: those of runs, sweeps and tournaments."""

import contextlib
import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

import filelock

from nnet.atomic import get_partial_pattern, open_atomic

LOCK_FILE = ".lock"

type FileId = tuple[int, int]  # Device and inode, which stay unique while the file is open.


class LockedDirectory(NamedTuple):
    """A directory that this process has locked. Files are named by their paths within it.

    While a process is suspended, its directory can be renamed and another created at `path`. So
    each write first verifies that `path` still has the locked file.
    """

    path: Path
    lock_id: FileId

    def verify(self) -> None:
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            if _get_file_id(self.path / LOCK_FILE) == self.lock_id:
                return
        raise ValueError(
            f"{self.path} was moved or deleted while in use; to resume, give its new path"
        )

    @contextlib.contextmanager
    def open_atomic(self, name: str) -> Iterator[BinaryIO]:
        self.verify()
        (self.path / name).parent.mkdir(exist_ok=True)
        with open_atomic(self.path / name) as file:
            self.verify()  # After this, a rename of the directory also moves the temporary file.
            yield file

    def write(self, name: str, content: bytes) -> None:
        with self.open_atomic(name) as file:
            file.write(content)

    def append(self, name: str, content: bytes) -> None:
        self.verify()
        path = self.path / name
        path.parent.mkdir(exist_ok=True)
        try:
            with path.open("ab") as file:
                self.verify()
                file.write(content)
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(path)) from error

    def remove(self, name: str) -> None:
        self.verify()
        (self.path / name).unlink()

    def rename_to_backup(self, name: str) -> Path:
        """Rename a file to `NAME.kept-N.SUFFIX`, and return that path."""
        self.verify()
        return (self.path / name).rename(find_unused_path(self.path / name, "kept"))


@contextlib.contextmanager
def lock_directory(path: Path, own_files: Iterable[str]) -> Iterator[LockedDirectory]:
    """Lock a directory against other processes, until the block or the process ends.

    `own_files` are globs for the files that only the lock's holder writes. Their temporary files
    are therefore stale, and are deleted. Any other may have a live writer.
    """
    path.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(path / LOCK_FILE).acquire(blocking=False)
    except filelock.Timeout:
        raise ValueError(f"{path} is in use by another dropfour process") from None
    with lock:
        directory = LockedDirectory(path, _get_file_id(path / LOCK_FILE))
        for pattern in map(Path, own_files):
            for stale_file in (path / pattern.parent).glob(get_partial_pattern(pattern.name)):
                stale_file.unlink()
        yield directory


def is_unused(path: Path, ignored_names: Iterable[str] = ()) -> bool:
    """Whether `path` is missing, empty, or has only lock, temporary and ignored files."""
    if path.exists() and not path.is_dir():
        raise ValueError(f"{path} is a file, not a directory")
    ignored = {LOCK_FILE, *ignored_names}
    return all(child.name in ignored or is_partial(child) for child in path.glob("*"))


def is_partial(path: Path) -> bool:
    return path.match(".*.partial")


def find_unused_path(path: Path, label: str) -> Path:
    """The first `STEM.LABEL-N.SUFFIX` beside `path` that does not exist."""
    candidates = (path.with_stem(f"{path.stem}.{label}-{index}") for index in itertools.count(1))
    return next(candidate for candidate in candidates if not candidate.exists())


def is_modified_after(path: Path, reference: Path) -> bool:
    """The only evidence of a change in formats that stored no digest of `path`."""
    return path.stat().st_mtime_ns > reference.stat().st_mtime_ns


def _get_file_id(path: Path) -> FileId:
    status = path.stat()
    return status.st_dev, status.st_ino
