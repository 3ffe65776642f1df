"""Adds to a JSON file that a person keeps, and leaves its comments, order and layout as they are."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

_STRING = r'"(?:[^"\\]|\\.)*"'
_COMMENT = r"//[^\r\n]*|/\*.*?\*/"
_DECODER = json.JSONDecoder()


def parse(text: str) -> Any:
    """Reads JSON that may have comments and trailing commas. Raises `ValueError`."""
    return json.loads(_strict(text))


def add(text: str, path: Sequence[str], value: Any) -> str:
    """Adds to what lies at `path`: a list's items to a list, or else `value` itself if nothing is there.

    Raises `ValueError` if something of another type is in the way.
    """
    strict = _strict(text)
    start = _skip(strict, 0)
    for depth, key in enumerate(path):
        if strict[start] != "{":
            raise ValueError(f"{'.'.join(path[:depth]) or 'the file'} is not an object")
        members = dict(_members(strict, start))
        if key not in members:
            for inner in reversed(path[depth + 1 :]):
                value = {inner: value}
            return _append(text, strict, start, f"{json.dumps(key)}: ", value)
        start = members[key]
    if not isinstance(value, list):
        return text
    if strict[start] != "[":
        raise ValueError(f"{'.'.join(path)} is not a list")
    for item in value:
        text = _append(text, _strict(text), start, "", item)
    return text


def _strict(text: str) -> str:
    """Blanks out comments and trailing commas, so that every position stays the same."""
    return _blanked(_blanked(text, _COMMENT), r",(?=\s*[}\]])")


def _blanked(text: str, pattern: str) -> str:
    def blank(match: re.Match[str]) -> str:
        return match[0] if match[0].startswith('"') else re.sub(r"[^\r\n]", " ", match[0])

    return re.sub(f"{_STRING}|{pattern}", blank, text, flags=re.DOTALL)


def _skip(strict: str, position: int) -> int:
    while strict[position] in " \t\r\n,:":
        position += 1
    return position


def _members(strict: str, start: int) -> Iterator[tuple[str, int]]:
    """Yields each key of an object, with the position of its value."""
    position = _skip(strict, start + 1)
    while strict[position] != "}":
        key, position = _DECODER.raw_decode(strict, position)
        position = _skip(strict, position)
        yield key, position
        position = _skip(strict, _DECODER.raw_decode(strict, position)[1])


def _append(text: str, strict: str, start: int, label: str, value: Any) -> str:
    """Adds a member or an item to the object or list that begins at `start`."""
    close = _DECODER.raw_decode(strict, start)[1] - 1
    after_last = len(strict[:close].rstrip())
    # A comment after the last value stays on its line.
    after_comments = len(text[:close].rstrip())
    is_empty = after_last == start + 1
    has_comma = "," in _blanked(text[after_last:close], _COMMENT)
    comma = "" if is_empty or has_comma else ","

    newline = "\r\n" if "\r\n" in text else "\n"
    indented = re.search(r"^[ \t]+(?=\")", text, re.MULTILINE)
    unit = indented[0] if indented else "  "
    line = strict[strict.rfind("\n", 0, start) + 1 :]
    margin = line[: len(line) - len(line.lstrip(" \t"))]
    lines = (label + json.dumps(value, indent=unit)).split("\n")
    added = "".join(newline + margin + unit + each for each in lines)
    return text[:after_last] + comma + text[after_last:after_comments] + added + newline + margin + text[close:]
