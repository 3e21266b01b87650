"""The text format of NeuralNet-ModelFit: see docs/network-format.md."""

import contextlib
import os
import re
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
from numpy.typing import DTypeLike

from nnet.activations import ACTIVATIONS, FORMAT_ACTIVATIONS
from nnet.atomic import open_atomic
from nnet.network import Layer, Network
from nnet.vectors import Floats

MAX_FILE_BYTES = 2**30
MAX_LAYERS = 10_000

_TOKEN = re.compile(r"\s*(\S+)")
_NUMBER = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?", re.ASCII)
_LAYER_MARKER = re.compile(r"[lL](?<!\S.)(?!\S)")
_CHUNK_LENGTH = 2**18  # Characters of weights parsed at once, which bounds the memory for tokens.
_COMMENT = re.compile(r"(\s*+#.*+)++\s*")
_SPACE = re.compile(r"\s")


class FormatError(ValueError):
    """An invalid network file. The message names the file, the section and the cause."""


def load(path: str | os.PathLike[str], dtype: DTypeLike = np.float64) -> Network:
    """Read a network file."""
    file = Path(path)
    if (size := file.stat().st_size) > MAX_FILE_BYTES:
        raise FormatError(f"{file}: {size:,} bytes is past the limit of {MAX_FILE_BYTES:,}")
    with file.open(encoding="utf-8-sig", errors="replace") as stream:
        text = stream.read() if size else stream.read(MAX_FILE_BYTES + 1)  # A pipe reports size 0.
    if len(text) > MAX_FILE_BYTES:
        raise FormatError(f"{file}: the input is past the limit of {MAX_FILE_BYTES:,} bytes")
    text, comment = _split_comment(text)
    network = _Parser(text.replace(",", "."), str(file), np.dtype(dtype)).read_network()
    network.comment = comment
    return network


def _split_comment(text: str) -> tuple[str, str]:
    """Return the text before the trailing "#" lines, and the content of those lines."""
    start = text.find("#")
    if start <= 0 or not _COMMENT.fullmatch(text, text.rfind("\n", 0, start) + 1):
        return text, ""
    lines = (line.strip()[1:].strip() for line in text[start:].splitlines() if line.strip())
    return text[:start], "\n".join(lines)


def save(network: Network, path: str | os.PathLike[str]) -> None:
    """Write a network file atomically, with the shortest decimals that round-trip."""
    try:
        text = serialise_network(network)
    except ValueError as error:
        raise ValueError(f"{path} was not written: {error}") from None
    with open_atomic(path) as file:
        file.write(text)


def serialise_network(network: Network) -> bytes:
    *hidden, output = network.layers
    parts = [
        f"{network.inputs} {network.outputs} {len(hidden)} {_format_activation(output)} ".encode()
    ]
    for index, activation in enumerate([*map(_format_activation, hidden), "0 0 0"]):
        matrix = network.get_weights(index)
        if not np.isfinite(matrix).all():
            raise ValueError(f"layer {index + 1} has non-finite weights")
        parts.append(f"L {matrix.shape[1]} {matrix.shape[0]} {activation} ".encode())
        parts.append(_format_numbers(matrix.ravel()))
    comment = "".join(f"# {line}\n" for line in network.comment.splitlines())
    return b"".join([*parts, b"\n", comment.encode()])


def _format_activation(layer: Layer) -> str:
    parameters = _format_numbers(np.array([layer.slope, layer.amplify], float))
    # Ours are written by name, as the other programs silently output 0 for an unknown code.
    token = layer.code if layer.activation in FORMAT_ACTIVATIONS else layer.activation
    return f"{token} {parameters.decode().strip()}"


def _format_numbers(numbers: Floats) -> bytes:
    """Format each number, followed by a space. orjson is ten times as fast as `repr`."""
    import orjson  # Not needed to play, so an exported agent runs without it.

    text = orjson.dumps(numbers, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1] + b","
    if numbers.dtype == np.float32:
        # The one float32 whose shortest digits round to its neighbour when read as a double first.
        text = text.replace(b"7.038531e-26,", b"7.0385307e-26,")
    return text.replace(b".0,", b",").replace(b",", b" ")


class _Parser:
    """Parses a file's text, and tracks the current section for error messages."""

    def __init__(self, text: str, filename: str, dtype: np.dtype[Any]) -> None:
        self.text = text
        self.filename = filename
        self.dtype = dtype
        self.offset = 0
        self.section = "header"

    def read_network(self) -> Network:
        if not (first := _TOKEN.match(self.text)):
            raise FormatError(f"{self.filename}: the file is empty")
        if not _NUMBER.fullmatch(first[1]):
            raise FormatError(
                f"{self.filename}: not a network file: it starts with {first[1][:20]!r}"
            )
        inputs = self.read_integer("the number of inputs")
        outputs = self.read_integer("the number of outputs")
        layer_count = self.read_integer("the number of hidden layers", minimum=0) + 1
        if layer_count > MAX_LAYERS:
            self.raise_error(f"{layer_count:,} layers is past the limit of {MAX_LAYERS:,}")
        output_layer = self.read_layer(outputs)
        layers, matrices = [], []
        for number in range(1, layer_count + 1):
            self.section = f"layer {number} of {layer_count}"
            if (marker := self.read_token("'L'")).upper() != "L":
                self.raise_error(f"expected 'L', found {marker[:20]!r}")
            declared_inputs = self.read_integer("its number of inputs")
            units = self.read_integer("its number of units")
            if declared_inputs != inputs:
                self.raise_error(f"it takes {declared_inputs} inputs, but {inputs} come before it")
            if number < layer_count:
                layers.append(self.read_layer(units))
            elif units != outputs:
                self.raise_error(f"it has {units} units, but the header says {outputs} outputs")
            else:
                for unused_field in ("an activation code", "a slope", "an amplify factor"):
                    self.read_float(unused_field)
                layers.append(output_layer)
            matrices.append(self.read_weights(units * inputs).reshape(units, inputs))
            inputs = units
        if _TOKEN.match(self.text, self.offset):
            self.raise_error("extra tokens follow the last layer")
        return Network.from_weights(layers, matrices, self.dtype)

    def read_layer(self, units: int) -> Layer:
        activation = self.read_activation()
        slope = self.read_float("a slope")
        amplify = self.read_float("an amplify factor")
        try:
            return Layer(units, activation, slope, amplify)
        except ValueError as error:
            self.raise_error(str(error))

    def read_activation(self) -> str:
        field = "an activation code"
        token = self.read_token(field)
        if token in ACTIVATIONS and token not in FORMAT_ACTIVATIONS:
            return token
        code = self.parse_integer(token, field, minimum=0)
        if code >= len(FORMAT_ACTIVATIONS):
            self.raise_error(
                f"unknown activation code {code}: codes are 0 to {len(FORMAT_ACTIVATIONS) - 1}"
            )
        return FORMAT_ACTIVATIONS[code]

    def read_weights(self, expected_count: int) -> Floats:
        """Read up to the next layer. Memory use depends on the text, not on `expected_count`."""
        arrays = []
        weight_count = 0
        marker = None
        while self.offset < len(self.text) and not marker:
            space = _SPACE.search(self.text, self.offset + _CHUNK_LENGTH)
            chunk = self.text[self.offset : space.start() if space else None]
            if ("L" in chunk or "l" in chunk) and (marker := _LAYER_MARKER.search(chunk)):
                chunk = chunk[: marker.start()]
            arrays.append(self.parse_weights(chunk, weight_count))
            self.offset += len(chunk)
            weight_count += len(arrays[-1])
        if weight_count != expected_count:
            cause = "extra tokens" if weight_count > expected_count else "truncated"
            self.raise_error(
                f"{cause}: expected {expected_count:,} weights, found {weight_count:,}"
            )
        return np.concatenate(arrays)

    def parse_weights(self, chunk: str, first_index: int) -> Floats:
        tokens = chunk.split()
        with np.errstate(over="ignore"):
            if chunk.isascii() and "_" not in chunk:  # float() accepts Unicode digits and "_".
                with contextlib.suppress(ValueError):
                    weights = np.array(tokens, np.float64).astype(self.dtype)
                    if np.isfinite(weights).all():
                        return weights
            for number, token in enumerate(tokens, first_index + 1):
                if not (_NUMBER.fullmatch(token) and np.isfinite(self.dtype.type(token))):
                    self.raise_error(
                        f"weight {number:,} is {token[:20]!r}, not a finite {self.dtype}"
                    )
        return np.array(tokens, self.dtype)  # Valid numbers, separated by non-ASCII whitespace.

    def read_integer(self, field: str, minimum: int = 1) -> int:
        return self.parse_integer(self.read_token(field), field, minimum)

    def parse_integer(self, token: str, field: str, minimum: int) -> int:
        if not re.fullmatch("[0-9]{1,18}", token):
            self.raise_error(f"expected {field}, found {token[:20]!r}")
        if int(token) < minimum:
            self.raise_error(f"{field} must be at least {minimum}, not {token}")
        return int(token)

    def read_float(self, field: str) -> float:
        token = self.read_token(field)
        if not _NUMBER.fullmatch(token):
            self.raise_error(f"expected {field}, found {token[:20]!r}")
        return float(token)

    def read_token(self, field: str) -> str:
        if not (match := _TOKEN.match(self.text, self.offset)):
            self.raise_error(f"truncated: the file ends where {field} should be")
        self.offset = match.end()
        return match[1]

    def raise_error(self, cause: str) -> NoReturn:
        raise FormatError(f"{self.filename}: {self.section}: {cause}")
