"""Text for messages and for the terminal."""

import re

# Control characters except newline, bidirectional overrides, and surrogates of undecodable bytes.
_CONTROL_CHARACTERS = re.compile(
    r"[\x00-\t\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
)


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def escape_control_characters(text: str) -> str:
    """Escape the characters of untrusted `text` that a terminal would interpret, as in \\x1b."""
    return _CONTROL_CHARACTERS.sub(lambda match: match[0].encode("unicode_escape").decode(), text)
