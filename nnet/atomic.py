"""Atomic file writes: a reader sees either the old content or the new, even after a crash."""

import contextlib
import errno
import os
import secrets
import shutil
import time
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

_TOKEN_BYTES = 6
_MAX_NAME_LENGTH = 50  # Characters kept of the target's name, so the temporary name fits 255 bytes.
RETRY_SECONDS = (0.01, 0.03, 0.1, 0.3, 1.0, 3.0) if os.name == "nt" else ()


def get_partial_pattern(target_pattern: str) -> str:
    """A glob for the temporary files of the targets whose names match `target_pattern`."""
    return f".{target_pattern}.{'[0-9a-f]' * 2 * _TOKEN_BYTES}.partial"


def open_partial(target: Path) -> BinaryIO:
    """Create a temporary file beside `target`, with the mode of `target` if that exists."""
    if target.exists() and not target.is_file():
        raise OSError(errno.EINVAL, "Not a regular file", os.fspath(target))
    token = secrets.token_hex(_TOKEN_BYTES)
    partial = target.with_name(f".{target.name[:_MAX_NAME_LENGTH]}.{token}.partial")
    file = partial.open("xb")
    with contextlib.suppress(OSError):  # The target is new, or the file system has no modes.
        shutil.copymode(target, partial)
    return file


def commit_partial(file: BinaryIO, target: Path) -> None:
    """Flush a file from `open_partial` to disk, close it, and rename it to `target`."""
    file.flush()
    os.fsync(file.fileno())
    file.close()
    _replace_with_retries(Path(file.name), target)


@contextlib.contextmanager
def open_atomic(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Open a temporary file that replaces `path` once it is complete and flushed to disk."""
    target = Path(path).resolve()
    try:
        with open_partial(target) as file:
            try:
                yield file
                commit_partial(file, target)
            finally:
                with contextlib.suppress(OSError):  # Closing flushes again, and fails again.
                    file.close()
                Path(file.name).unlink(missing_ok=True)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from error


def _replace_with_retries(source: Path, target: Path) -> None:
    """Rename with retries, because Windows denies access while a reader has `target` open."""
    for delay in RETRY_SECONDS:
        with contextlib.suppress(PermissionError):
            source.replace(target)
            return
        time.sleep(delay)
    source.replace(target)
