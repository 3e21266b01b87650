"""A network with its game and encoding, which its file stores in a metadata comment.

    # dropfour board=8x7 connect=4 encoding=features

A file without that line is for the standard game, and its input count implies its encoding.
A `# learned from` line follows for each teacher or data file that the network was trained on.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

import nnet
from agents.utils.user_code import require_named_code
from agents.value.encodings import BUILT_IN_ENCODINGS, FEATURES, STONES, Encoding
from envs.game import STANDARD, Game

_PREFIX = "dropfour"
_SOURCE_PREFIX = "learned from "
_ENCODING_BY_INPUT_COUNT = {42: STONES, 759: FEATURES}
_MAX_QUOTED_LENGTH = 80


class CheckpointMetadata(NamedTuple):
    game: Game
    encoding: str  # `Encoding.label`
    tactics: bool = True

    def __str__(self) -> str:
        line = f"{_PREFIX} board={self.game.size} connect={self.game.connect}"
        line += f" encoding={self.encoding}"
        return line if self.tactics else f"{line} tactics=off"

    @property
    def encoding_file(self) -> str | None:
        """The file name of a user-defined encoding. It is for messages only, and never opened."""
        return (
            None
            if self.encoding in BUILT_IN_ENCODINGS
            else unquote(self.encoding.partition(":")[0])
        )

    def load_encoding(self, encoding_file: str | None) -> Encoding:
        """A user-defined encoding is executed only if it is named as `encoding_file`."""
        if name := self.encoding_file:
            require_named_code("the network", name, bool(encoding_file), f"with ,encoding={name}")
        encoding = Encoding.from_name(self.game, encoding_file or self.encoding)
        if _get_label_digest(encoding.label) != _get_label_digest(self.encoding):
            expected = self.encoding_file or self.encoding
            raise ValueError(
                f"{encoding_file} gives other inputs than {expected}, the training encoding"
            )
        return encoding


def parse_comment(comment: str, input_count: int) -> CheckpointMetadata:
    """The metadata in a network's comment, or else what its input count implies."""
    lines = (line.split() for line in comment.splitlines())
    fields = next((line[1:] for line in lines if _is_metadata_line(line)), None)
    return _infer_metadata(input_count) if fields is None else _parse_metadata(fields)


def list_outside_sources(network: nnet.Network) -> list[str]:
    """What the network learned from besides its own games, as its comment records it."""
    lines = (line.strip() for line in network.comment.splitlines())
    return [line.removeprefix(_SOURCE_PREFIX) for line in lines if line.startswith(_SOURCE_PREFIX)]


def format_comment(metadata: CheckpointMetadata, outside_sources: Iterable[str]) -> str:
    source_lines = (f"{_SOURCE_PREFIX}{source}" for source in dict.fromkeys(outside_sources))
    return "\n".join([str(metadata), *source_lines])


def read_metadata(network: nnet.Network) -> CheckpointMetadata:
    """Read and validate the metadata. Raise ValueError if the network cannot be an agent."""
    metadata = parse_comment(network.comment, network.inputs)
    if network.outputs != 1:
        raise ValueError(f"it has {network.outputs} outputs; a value network must have 1")
    if metadata.encoding in BUILT_IN_ENCODINGS:
        _validate_input_count(network, Encoding(metadata.game, metadata.encoding))
    return metadata


def _is_metadata_line(words: list[str]) -> bool:
    return len(words) > 1 and words[0].lower() == _PREFIX and "=" in words[1]


def _infer_metadata(input_count: int) -> CheckpointMetadata:
    if input_count not in _ENCODING_BY_INPUT_COUNT:
        expected = " or ".join(map(str, _ENCODING_BY_INPUT_COUNT))
        raise ValueError(f"it has {input_count} inputs; expected {expected} without metadata")
    return CheckpointMetadata(STANDARD, _ENCODING_BY_INPUT_COUNT[input_count])


def _parse_metadata(fields: list[str]) -> CheckpointMetadata:
    values = {key.lower(): value for key, _, value in (field.partition("=") for field in fields)}
    board = values.pop("board", STANDARD.size)
    connect = values.pop("connect", "4")
    label = values.pop("encoding", FEATURES)
    tactics = values.pop("tactics", "on").lower()
    is_user_defined = ":" in label
    if not is_user_defined:
        label = label.lower()
    is_valid_label = is_user_defined or label in BUILT_IN_ENCODINGS
    if values or not (is_valid_label and connect.isdecimal() and tactics in ("on", "off")):
        line = " ".join(fields)[:_MAX_QUOTED_LENGTH]
        raise ValueError(f"this version of dropfour does not understand its metadata {line!r}")
    return CheckpointMetadata(Game.parse(board, int(connect)), label, tactics == "on")


def _validate_input_count(network: nnet.Network, encoding: Encoding) -> None:
    if network.inputs != encoding.layout.inputs:
        expected = f"{encoding.label} has {encoding.layout.inputs} for {encoding.game}"
        raise ValueError(f"it has {network.inputs} inputs, and {expected}")


def _get_label_digest(label: str) -> str:
    """Drop the file name from a user-defined encoding's label. A built-in label is unchanged."""
    return label.rpartition(":")[2]


@dataclass(frozen=True)
class Checkpoint:
    """A float32 value network and the encoding that produces its inputs."""

    network: nnet.Network
    encoding: Encoding
    tactics: bool = True

    def __post_init__(self) -> None:
        _validate_input_count(self.network, self.encoding)
        if self.network.dtype != "float32" or self.network.outputs != 1:
            raise ValueError("a checkpoint needs a float32 network with one output")

    @classmethod
    def from_network(
        cls, network: "nnet.Network | Checkpoint", encoding_file: str | None = None
    ) -> "Checkpoint":
        """Copy `network`. A user-defined encoding is executed only if it is named."""
        if isinstance(network, Checkpoint):
            return cls(network.network.copy(), network.encoding, network.tactics)
        if not isinstance(network, nnet.Network):
            raise TypeError(f"expected an nnet.Network, not {network!r}")
        metadata = read_metadata(network)
        return cls(network.copy("float32"), metadata.load_encoding(encoding_file), metadata.tactics)

    @classmethod
    def load(cls, path: Path, encoding_file: str | None = None) -> "Checkpoint":
        network = nnet.load(path, "float32")
        try:
            return cls.from_network(network, encoding_file)
        except ValueError as error:
            raise ValueError(f"{path} cannot play: {error}") from None

    @property
    def game(self) -> Game:
        return self.encoding.game

    @property
    def metadata(self) -> CheckpointMetadata:
        return CheckpointMetadata(self.game, self.encoding.label, self.tactics)
