"""Reads what `base64`, `xxd`, `hexdump` and `od` print back into bytes, so that those can be searched for secrets."""

import binascii
import math
import re
import string
from bisect import bisect_right
from collections.abc import Iterator
from functools import cache
from itertools import accumulate
from typing import NamedTuple

# The shortest keys with a shape have about 40 bytes.
_SHORTEST_RUN = 52
_DIGITS = (string.ascii_letters + string.digits + "+/").encode()
_HEX_DIGITS = string.hexdigits.encode()
_ONES_FOR_DIGITS = bytes(byte in _DIGITS for byte in range(256))
# JSON escapes a line's end, and YAML indents the next line.
_LINE_BREAK = rb"(?:\r?\n|(?:\\r)?\\n)[ \t]*"
# Tools wrap their lines at 60, 64 or 76 digits.
_RUN = rb"(?:[A-Za-z0-9+/]{60}(?:|[A-Za-z0-9+/]{16}|[A-Za-z0-9+/]{4})%b)*[A-Za-z0-9+/]*" % _LINE_BREAK

_ROW = (
    # Python searches quickly only for a pattern that begins with fixed text, so the look behind comes second.
    rb"(?P<offset>00(?<![0-9a-f.:]00)[0-9a-f]{5,6})"
    # As `xxd` prints it, and as `hexdump -C` and `od -tx1` do.
    rb"(?:(?P<hex>:(?: (?:[0-9a-f]{2}){1,8}\b){1,32}|(?: {1,2}[0-9a-f]{2}\b){1,32})"
    # As `hexdump` and `od -x` do, with each pair of bytes swapped.
    rb"|(?P<words>(?: [0-9a-f]{4}\b){1,8})"
    # As `od -c` does. In JSON, a backslash or a quote takes one more place.
    rb'|(?P<cells>(?:   (?:\\[\\"]|[ -~])|  \\\\?[0a-z]| [0-7]{3}){1,16}))'
    # The same bytes may follow as text, up to the line's end.
    rb"(?:(?!\\n0)[^\n]){0,80}"
)
_CELL = rb'   (?:\\(?=[\\"]))?([ -~])|  \\\\?[0a-z]| [0-7]{3}'


class Run(NamedTuple):
    """Holds digits of base64 or hex, in one line or in many."""

    start: int
    text: bytes
    decoded: bytes
    bits_in_a_digit: int

    def span(self, start: int, end: int) -> tuple[int, int]:
        """Tells where the digits lie that spell out these decoded bytes and no others."""
        first = math.ceil(start * 8 / self.bits_in_a_digit)
        last = end * 8 // self.bits_in_a_digit - 1
        return self._place_of(first), self._place_of(last) + 1

    def _place_of(self, digit: int) -> int:
        place = digit
        for line_break in _compiled(_LINE_BREAK).finditer(self.text):
            if line_break.start() > place:
                break
            place += len(line_break[0])
        return self.start + place


class Dump(NamedTuple):
    """Holds rows that each begin with an offset."""

    rows: list[re.Match[bytes]]
    decoded: bytes

    def span(self, start: int, end: int) -> tuple[int, int]:
        """Tells where the rows lie that show any of these decoded bytes."""
        ends = list(accumulate(len(_bytes_in(row)) for row in self.rows))
        return self.rows[bisect_right(ends, start)].start(), self.rows[bisect_right(ends, end - 1)].end()


def encoded_parts(data: bytes) -> list[Run | Dump]:
    return [*_runs(data), *_dumps(data)]


def _runs(data: bytes) -> Iterator[Run]:
    # This is many times as quick as a search for the pattern.
    ones = data.translate(_ONES_FOR_DIGITS)
    end = 0
    while (start := ones.find(b"\1" * _SHORTEST_RUN, end)) >= 0:
        if data.startswith(b"\\n", start - 1, start + 1):
            start += 1
        match = _compiled(_RUN).match(data, start)
        assert match
        end = match.end()
        digits = match[0].replace(b"\\r", b"").replace(b"\\n", b"").translate(None, b"\r\n \t")
        if digits.translate(None, _HEX_DIGITS):
            yield Run(start, match[0], _from_base64(digits), 6)
        else:
            yield Run(start, match[0], binascii.a2b_hex(digits[: len(digits) // 2 * 2]), 4)


def _from_base64(digits: bytes) -> bytes:
    # One digit after the last whole group is less than a byte.
    whole = digits[:-1] if len(digits) % 4 == 1 else digits
    return binascii.a2b_base64(whole + b"==")


def _dumps(data: bytes) -> Iterator[Dump]:
    # Most short texts are thus spared the compiling of the pattern.
    if b"00" not in data:
        return
    dumps: list[list[re.Match[bytes]]] = []
    for row in _compiled(_ROW).finditer(data):
        if not dumps or int(row["offset"], 16) == 0:
            dumps.append([])
        dumps[-1].append(row)
    for rows in dumps:
        yield Dump(rows, b"".join(map(_bytes_in, rows)))


def _bytes_in(row: re.Match[bytes]) -> bytes:
    if row["hex"]:
        return bytes.fromhex(row["hex"].lstrip(b":").decode())
    if row["words"]:
        return b"".join(int(word, 16).to_bytes(2, "little") for word in row["words"].split())
    # What has no character of its own mostly ends a line.
    return b"".join(character or b"\n" for character in _compiled(_CELL).findall(row["cells"]))


@cache
def _compiled(pattern: bytes) -> re.Pattern[bytes]:
    return re.compile(pattern)
