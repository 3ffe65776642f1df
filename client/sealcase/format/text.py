"""Converts to and from portable text: any bytes, as a string that JSON, databases and terminals all accept.

Valid UTF-8 stands for itself. NUL, a byte that is not valid UTF-8, and each byte of a real U+FFFD are written as
U+FFFD and two hex digits. Every name, path, argument and variable in a seal is portable text.
"""

import json
import re
from collections.abc import Sequence
from typing import AnyStr

TERMINAL_CODES = re.compile(rb"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\)|[()][0-9A-B]|[=>78M])")
"""Matches the escape sequences with which programs colour their output and move the cursor."""

_UNPORTABLE = "[\0\ufffd\udc80-\udcff]"
_ESCAPE = b"\xef\xbf\xbd([0-9a-f]{2})"
_CONTROL = "[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]"


def from_os(text: str) -> str:
    """Turns a string that came from the operating system into portable text."""
    if text.isascii() and "\0" not in text:
        return text
    return re.sub(_UNPORTABLE, _escape, text)


def _escape(match: re.Match[str]) -> str:
    return "".join(f"\ufffd{byte:02x}" for byte in match[0].encode("utf-8", "surrogateescape"))


def from_bytes(data: bytes) -> str:
    return from_os(data.decode("utf-8", "surrogateescape"))


def decode_text(data: bytes, errors: str = "strict") -> str:
    """Reads a file that a person saved: UTF-8, with or without a byte order mark, or UTF-16 or UTF-32.

    The result is ordinary text, not portable text. Raises `UnicodeDecodeError` unless `errors` says otherwise.
    """
    return data.decode(json.detect_encoding(data), errors)


def to_bytes(text: str) -> bytes:
    if "\ufffd" not in text:
        return text.encode()
    return re.sub(_ESCAPE, lambda match: bytes([int(match[1], 16)]), text.encode())


def to_os(text: str) -> str:
    """Turns portable text into a string for the operating system."""
    if "\ufffd" not in text:
        return text
    return to_bytes(text).decode("utf-8", "surrogateescape")


def printable(text: str) -> str:
    """Spells out the characters with which a seal's text could drive a terminal. Newlines and tabs stay."""
    return re.sub(_CONTROL, lambda match: match[0].encode("unicode_escape").decode(), text)


def shortened(items: Sequence[object]) -> str:
    """Lists the first ten items for a message, and says how many more there are."""
    text = ", ".join(map(str, items[:10]))
    if len(items) > 10:
        text += f" and {len(items) - 10:,} more"
    return text


def common_length(first: AnyStr, second: AnyStr) -> int:
    """Returns the length of the common beginning. It compares ever smaller slices, which is fast on large files."""
    length = 0
    step = 1 << 20
    while step:
        while length + step <= len(first) and first[length : length + step] == second[length : length + step]:
            length += step
        step //= 16
    return length
