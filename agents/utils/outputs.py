"""Files at paths that the user chose: exports, figures and self-play games.

A file is replaced only if it is an unmodified output of the same type. Their formats have no common
checksum field, so the user's state directory has an empty marker file named by each digest.
"""

import contextlib
from pathlib import Path

import platformdirs

from agents.utils.digests import compute_file_digest
from nnet.atomic import open_atomic


def is_replaceable(path: Path, output_type: str) -> bool:
    if not path.exists():
        return True
    return path.is_file() and (
        path.stat().st_size == 0 or _get_marker_path(path, output_type).exists()
    )


def require_replaceable(path: Path, output_type: str) -> None:
    if not is_replaceable(path, output_type):
        raise ValueError(
            f"{path} is not an unedited {output_type} of dropfour's: "
            "choose another name, or replace it with --force"
        )


def register_output(path: Path, output_type: str) -> None:
    with contextlib.suppress(OSError):  # Then replacing the file needs --force.
        marker = _get_marker_path(path, output_type)
        marker.parent.mkdir(parents=True, exist_ok=True)
        marker.touch()


def write_output(path: Path, content: bytes, output_type: str, force: bool) -> None:
    if not force:
        require_replaceable(path, output_type)
    with open_atomic(path) as file:
        file.write(content)
    register_output(path, output_type)


def _get_marker_path(path: Path, output_type: str) -> Path:
    directory = platformdirs.user_state_path("dropfour", appauthor=False) / "outputs" / output_type
    return directory / compute_file_digest(path)
