"""What a command's argument names: a position, a file, a tournament's directory, or `-`."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from agents.formats.move_lines import MoveLineParser
from agents.formats.parser import PositionParser, ReadOptions
from agents.formats.position import ParsedPosition
from agents.utils.errors import UsageError
from agents.utils.streams import STANDARD_INPUT, read_input_batches
from agents.utils.textfiles import read_text

GAME_LOG = "games.jsonl"


def read_file(path: Path, options: ReadOptions) -> list[ParsedPosition]:
    """All its positions and games, of which there is at least one."""
    if (path / GAME_LOG).is_file():
        path /= GAME_LOG
    parser = PositionParser(str(path), options)
    for line in read_text(path).split("\n"):
        parser.add_line(line)
    parser.finish()
    if not (positions := parser.take_positions()):
        raise ValueError(f"{path} holds no position")
    return positions


def read_batches(argument: str, options: ReadOptions) -> Iterator[list[ParsedPosition]]:
    """One batch, except for standard input that arrives with pauses. Each is valid as a whole."""
    if argument == "-":
        parser = PositionParser(STANDARD_INPUT, options)
        for lines, is_last in read_input_batches():
            for line in lines:
                parser.add_line(line)
            if is_last:
                parser.finish()
            yield parser.take_positions()
        return
    try:
        move_line = MoveLineParser(options.game).parse(argument)
        position = move_line.create_position(options.game, first_column=1)
    except ValueError as error:
        has_file_suffix = re.search(r"\.[a-z]{2,5}$", argument)
        if not (has_file_suffix or os.path.exists(argument)):  # noqa: PTH110
            raise UsageError(str(error)) from None
        yield read_file(Path(argument), options)
    else:
        yield [position]


def read_positions(argument: str, options: ReadOptions) -> list[ParsedPosition]:
    positions = [position for batch in read_batches(argument, options) for position in batch]
    if not positions:
        raise ValueError(f"{STANDARD_INPUT} holds no position")
    return positions


def read_position(argument: str, options: ReadOptions, number: int | None = None) -> ParsedPosition:
    """The only position, or the one with the 1-based index `number`."""
    positions = read_positions(argument, options)
    if number is None and len(positions) > 1:
        raise ValueError(
            f"{argument} holds several positions: choose from 1 to {len(positions):,} with --game"
        )
    if number and number > len(positions):
        raise ValueError(f"{argument} has {len(positions):,} games, so there is no game {number:,}")
    return positions[(number or 1) - 1]


def list_non_terminal_positions(positions: list[ParsedPosition]) -> list[ParsedPosition]:
    return [result for position in positions for result in position.list_non_terminal_positions()]
