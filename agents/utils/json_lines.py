"""Append-only JSON Lines files, whose last line may have been truncated by a crash."""

import codecs
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import orjson

from agents.utils.textfiles import iterate_lines


def read_log(path: Path) -> Iterator[tuple[Any, int]]:
    """Each record, with the offset of its end. An incomplete last line is skipped."""
    offset = 0
    # Latin-1 maps each byte to one character, so offsets are exact, with any line terminator.
    with path.open(encoding="latin-1", newline="") as file:
        for line_number, text in enumerate(iterate_lines(file, str(path)), 1):
            offset += len(text)
            line = text.encode("latin-1").removeprefix(codecs.BOM_UTF8)
            try:
                yield orjson.loads(line), offset
            except ValueError:
                is_complete = line.endswith((b"\n", b"\r"))
                if is_complete and line.strip():
                    raise ValueError(f"{path}, line {line_number}: not valid JSON") from None


def truncate_log(path: Path, size: int) -> None:
    """Keep the first `size` bytes, which end with a record, and end them with a newline."""
    with path.open("ab+") as file:
        file.truncate(size)
        file.seek(max(size - 1, 0))
        if file.read() not in (b"", b"\n"):
            file.write(b"\n")
