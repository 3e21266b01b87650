"""The digests of the files that we wrote in a directory, so that no other file is overwritten."""

import contextlib
import json
import logging
from pathlib import Path

from agents.utils.digests import compute_digest, compute_file_digest
from agents.utils.filesystem import LockedDirectory
from agents.utils.textfiles import read_json

MANIFEST_FILE = "written.json"

logger = logging.getLogger("dropfour")


class Manifest:
    """Writes and removes files by their paths within `directory`.

    An existing file whose digest is not registered is renamed, and listed in `backup_paths`. New
    content is registered before it is written, and the old stays registered until the next write,
    so the file is recognised after a crash at any point.
    """

    def __init__(self, directory: LockedDirectory) -> None:
        self.directory = directory
        self.backup_paths: list[Path] = []
        self._digests = _read_digests(directory.path)

    def has_entry(self, name: str) -> bool:
        return name in self._digests

    def register_file(self, name: str, content: bytes) -> None:
        """Allow the file `name` to be overwritten if it has `content`."""
        self._digests.setdefault(name, []).append(compute_digest(content))

    def write(self, name: str, content: bytes) -> None:
        path = self.directory.path / name
        old_digest = compute_file_digest(path)
        new_digest = compute_digest(content)
        is_registered = old_digest in self._digests.get(name, ())
        self._digests[name] = [old_digest, new_digest] if is_registered else [new_digest]
        self._save()
        if old_digest == new_digest:
            return
        if path.exists() and not is_registered:
            self.back_up_file(name)
        self.directory.write(name, content)

    def remove(self, name: str) -> None:
        """Remove the entry `name`, and delete its file unless that has been modified."""
        if compute_file_digest(self.directory.path / name) in self._digests.get(name, ()):
            self.directory.remove(name)
        if self._digests.pop(name, None):
            self._save()

    def remove_or_back_up(self, name: str) -> None:
        """Delete the file if its digest is registered, and otherwise rename it to a backup."""
        self.remove(name)
        if (self.directory.path / name).exists():
            self.back_up_file(name)

    def back_up_file(self, name: str) -> None:
        """Rename a file that may be the user's to a backup, and log a warning."""
        backup_path = self.directory.rename_to_backup(name)
        self.backup_paths.append(backup_path)
        logger.warning("%s is not as dropfour wrote it, so it is kept as %s", name, backup_path)

    def _save(self) -> None:
        self.directory.write(MANIFEST_FILE, f"{json.dumps(self._digests, indent=1)}\n".encode())


def is_in_manifest(path: Path) -> bool:
    """Whether the manifest beside `path` lists its current content."""
    return compute_file_digest(path) in _read_digests(path.parent).get(path.name, ())


def _read_digests(directory: Path) -> dict[str, list[str]]:
    """A missing or corrupt manifest has no entries."""
    with contextlib.suppress(AttributeError, FileNotFoundError, TypeError, ValueError):
        return {
            name: list(digests) for name, digests in read_json(directory / MANIFEST_FILE).items()
        }
    return {}
