"""Short SHA-256 digests of content. Stored files hold them, so their format is fixed."""

import hashlib
from pathlib import Path

DIGEST_LENGTH = 16
MISSING_FILE = "missing"


def compute_digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:DIGEST_LENGTH]


def compute_file_digest(path: Path) -> str:
    """The digest of a regular file, and MISSING_FILE for any other path."""
    if not path.is_file():
        return MISSING_FILE
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:DIGEST_LENGTH]
