"""Reading and decoding untrusted text and JSON, with size limits."""

import io
import json
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

INPUT_ENCODING = "utf-8-sig"  # UTF-8 with an optional byte order mark.
MAX_BYTES = 2**28
MAX_LINE_CHARACTERS = 2**24  # A Kaggle episode on one line is far shorter.


def read_bytes(path: Path) -> bytes:
    if (size := path.stat().st_size) > MAX_BYTES:
        raise ValueError(f"{path}: {size:,} bytes is past the limit of {MAX_BYTES:,}")
    with path.open("rb") as file:
        content = file.read() if size else file.read(MAX_BYTES + 1)  # A pipe reports size 0.
    if len(content) > MAX_BYTES:
        raise ValueError(f"{path}: the input is past the limit of {MAX_BYTES:,} bytes")
    return content


def read_text(path: Path) -> str:
    return decode_text(read_bytes(path), str(path))


def decode_text(content: bytes, source: str) -> str:
    """Decode INPUT_ENCODING with universal newlines. `source` names the input in the error."""
    try:
        return io.TextIOWrapper(io.BytesIO(content), INPUT_ENCODING).read()
    except UnicodeDecodeError:
        raise ValueError(f"{source}: not UTF-8 text: save it with that encoding") from None


def iterate_lines(file: IO[str], source: str) -> Iterator[str]:
    """Iterate over lines with bounded memory. `source` names the file in the error."""
    line_number = 0
    while line := file.readline(MAX_LINE_CHARACTERS + 1):
        line_number += 1
        if len(line) > MAX_LINE_CHARACTERS:
            limit = f"the limit of {MAX_LINE_CHARACTERS:,} characters"
            raise ValueError(f"{source}, line {line_number}: the line is past {limit}")
        yield line


def parse_json(text: str | bytes) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise ValueError(f"not valid JSON: {error}") from None
    except RecursionError:
        raise ValueError("not valid JSON: it is nested too deeply") from None


def read_json(path: Path) -> Any:
    text = read_text(path)
    try:
        return parse_json(text)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
