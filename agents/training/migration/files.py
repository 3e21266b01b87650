"""Runs that have no valid `written.json` or `provenance.json`."""

import contextlib
from collections.abc import Mapping
from pathlib import Path

import nnet
from agents.training.settings import BUILT_IN_TARGETS, Settings
from agents.training.weights_digest import compute_weights_digest
from agents.utils.filesystem import is_modified_after
from agents.utils.manifest import Manifest
from agents.utils.run_files import BEST, CONFIG, LATEST, list_numbered_checkpoints
from agents.value.checkpoint import read_metadata
from agents.value.encodings import BUILT_IN_ENCODINGS


def register_replaceable_files(manifest: Manifest, network_text: bytes) -> None:
    """Register the contents that can be overwritten without losing information.

    Those are the saved state's network, with or without its comment, and a config with no comments.
    """
    text_without_comment = network_text[: network_text.index(b"\n") + 1]
    for name in LATEST, BEST:
        manifest.register_file(name, network_text)
        manifest.register_file(name, text_without_comment)
    config_path = manifest.directory.path / CONFIG
    if config_path.exists():
        config = config_path.read_bytes()
        if b"#" not in config:
            manifest.register_file(CONFIG, config)


def reconstruct_digests(
    run_directory: Path, settings: Settings, current_digests: Mapping[str, str | None]
) -> dict[str, str | None]:
    """Infer a run's provenance digests from its other files. None marks an unknown digest."""
    digests: dict[str, str | None] = {}
    if settings.init:
        digests["init"] = _infer_init_digest(run_directory)
    if settings.encoding not in BUILT_IN_ENCODINGS:
        digests["encoding"] = _infer_encoding_digest(run_directory)
    if settings.targets not in BUILT_IN_TARGETS:
        is_unmodified = _predates_run(Path(settings.targets).expanduser(), run_directory)
        digests["targets"] = current_digests.get("targets") if is_unmodified else None
    for key in "teacher", "data":
        if getattr(settings, key):
            digests[key] = None
    return digests


def _infer_init_digest(run_directory: Path) -> str | None:
    """The checkpoint at game 0 is a copy of the `init` network."""
    with contextlib.suppress(IndexError, OSError, ValueError):
        first_checkpoint = list_numbered_checkpoints(run_directory)[0]
        if int(first_checkpoint.stem) == 0:
            return compute_weights_digest(nnet.load(first_checkpoint, "float32"))
    return None


def _infer_encoding_digest(run_directory: Path) -> str | None:
    with contextlib.suppress(OSError, ValueError):
        encoding_label = read_metadata(nnet.load(run_directory / LATEST)).encoding
        return encoding_label.rpartition(":")[2]
    return None


def _predates_run(path: Path, run_directory: Path) -> bool:
    checkpoints = list_numbered_checkpoints(run_directory)
    oldest_file = checkpoints[0] if checkpoints else run_directory / CONFIG
    return path.is_file() and not is_modified_after(path, oldest_file)
