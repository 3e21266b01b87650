"""A Kaggle submission as a .tar.gz of regular files, with a main.py at the top level."""

import gzip
import io
import tarfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath

MAIN_FILE = "main.py"
ARCHIVE_SUFFIXES = (".tar.gz", ".tgz")
MAX_BYTES = 2**30  # For the archive, and for its uncompressed content.
MAX_FILES = 20_000
FILE_MODE = 0o700  # Executable, as an agent may include a program of its own.


def read_archive(path: Path) -> tuple[bytes, str]:
    """Validate all members. Return the archive's bytes, and the text of main.py with any BOM."""
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"{path} is past the limit of {MAX_BYTES:,} bytes")
    archive = path.read_bytes()
    try:
        return archive, _read_main_file(archive).decode()
    except (EOFError, tarfile.TarError, zlib.error, gzip.BadGzipFile) as error:
        raise ValueError(f"{path}: invalid gzip tar archive: {error}") from None
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def extract_archive(archive: bytes, output_directory: Path) -> None:
    with _open_archive(archive) as tar:
        tar.extractall(output_directory, _iterate_files(tar), filter="data")


def _open_archive(archive: bytes) -> tarfile.TarFile:
    return tarfile.open(fileobj=io.BytesIO(archive), mode="r:gz")


def _read_main_file(archive: bytes) -> bytes:
    content = None
    with _open_archive(archive) as tar:
        for member in _iterate_files(tar):  # As in extraction, the last duplicate wins.
            if Path(member.name) == Path(MAIN_FILE) and (file := tar.extractfile(member)):
                content = file.read()
    if content is None:
        raise ValueError(f"the archive has no {MAIN_FILE} at its top level")
    return content


def _iterate_files(tar: tarfile.TarFile) -> Iterator[tarfile.TarInfo]:
    """Validate each member, and yield the regular files with normalised metadata.

    The "data" filter alone would accept internal links, absolute paths and any size.
    """
    total_size = 0
    for member_count, member in enumerate(tar, 1):
        total_size += member.size
        if total_size > MAX_BYTES or member_count > MAX_FILES:
            raise ValueError(f"the archive exceeds {MAX_BYTES:,} bytes or {MAX_FILES:,} files")
        path = PureWindowsPath(member.name)  # It splits on both kinds of slash.
        if path.anchor or any(part == ".." or ":" in part for part in path.parts):
            raise ValueError(f"{member.name!r} would be extracted outside the output directory")
        if member.isfile():
            # mtime=None leaves the time of extraction, so an out-of-range value cannot fail.
            yield member.replace(name=path.as_posix(), mode=FILE_MODE, mtime=None, deep=False)  # type: ignore[arg-type]
        elif not member.isdir():
            raise ValueError(f"{member.name!r} is a link or a device, not a regular file")
