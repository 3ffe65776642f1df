"""Gives one form to the diff that pytest and unittest print of two values.

Python's `difflib` pairs the lines that look most alike, and marks their differing characters in a line that begins with
`?`. If the values hold addresses or times, both follow from those digits. The two values themselves are all in the
other lines.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby

# pytest indents a diff, and puts `E` before it in a traceback.
_CHANGED_LINE = re.compile(rb"(?:E {1,40}| {0,4})(?:([-+]) |(\?) [-+^ \t]*$)")
_ADDRESS = re.compile(rb" at 0x[0-9a-f]{6,16}>|Mock .{0,500}id='\d{9,16}'>")


def with_plain_diffs(lines: Iterable[bytes]) -> Iterator[bytes]:
    """Leaves out the marks of each diff, and puts the removed lines of a change before the added ones."""
    # unittest leaves an empty line after each line of marks.
    signed = ((_sign(line), line) for line in lines if line)
    for is_change, group in groupby(signed, key=lambda pair: bool(pair[0])):
        if is_change:
            yield from _in_plain_form(list(group))
        else:
            yield from (line for _, line in group)


def _sign(line: bytes) -> bytes:
    match = _CHANGED_LINE.match(line)
    return match[1] or match[2] if match else b""


def _in_plain_form(change: list[tuple[bytes, bytes]]) -> list[bytes]:
    removed = [line for sign, line in change if sign == b"-"]
    added = [line for sign, line in change if sign == b"+"]
    has_marks = any(sign == b"?" for sign, _ in change)
    has_address = any(_ADDRESS.search(line) for _, line in change)
    if removed and added and (has_marks or has_address):
        return removed + added
    # It may be a test's own list, such as one of credits and debits, whose order is a result.
    return [line for _, line in change]
