"""Carries what was excused in an agent's requests over to its standard output, where many agents show their work."""

import json
import re
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate

from msgspec import structs

from sealcase.format.digest import digest_of
from sealcase.format.text import TERMINAL_CODES
from sealcase.recording.matching.results.aligner import Echo
from sealcase.rerun.result import Result

Span = tuple[int, int]

# An agent wraps and colours what it shows.
_LAYOUT = re.compile(rb"(?:\s|%b)+" % TERMINAL_CODES.pattern)
# A short text such as `12` could stand anywhere, so it must follow its lead closely.
_SHORT_BYTES = 20
_NEAR_BYTES = 200


def with_recorded_echoes(sealed: Result, result: Result, echoes: Sequence[Echo]) -> Result:
    """Returns a result whose output shows each excused text as the sealed one did, where both show it whole."""
    if not echoes or sealed.stdout == result.stdout:
        return result
    old, new = sealed.read(sealed.stdout), result.read(result.stdout)
    if old is None or new is None:
        return result
    old_stream, new_stream = _Stream(old), _Stream(new)
    replacements = {}
    for echo in echoes:
        for spell in (_as_it_is, _as_in_json):
            was = old_stream.find(spell(echo.lead), spell(echo.old))
            now = new_stream.find(spell(echo.lead), spell(echo.new))
            if was and now:
                replacements[new_stream.take(now)] = old[slice(*old_stream.take(was))]
                break
    for (start, end), text in sorted(replacements.items(), reverse=True):
        new = new[:start] + text + new[end:]
    return _with_stdout(result, new)


class _Stream:
    """Finds texts in a stream, whatever white space and terminal codes lie within them."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        edges = [0, *(edge for gap in _LAYOUT.finditer(data) for edge in gap.span()), len(data)]
        self._starts = edges[::2]
        self._ends = edges[1::2]
        words = [data[start:end] for start, end in zip(self._starts, self._ends, strict=True)]
        self._visible = b"".join(words)
        self._visible_starts = list(accumulate(map(len, words), initial=0))
        self._taken: list[Span] = []

    def find(self, lead: bytes, text: bytes) -> Span | None:
        """Finds the first place, not yet taken, where `text` stands as whole words after `lead`."""
        lead, text = _LAYOUT.sub(b"", lead), _LAYOUT.sub(b"", text)
        if not text:
            return None
        for after_lead in (start + len(lead) for start in self._places(lead, 0, len(self._visible))):
            is_short = len(text) < _SHORT_BYTES
            limit = after_lead + _NEAR_BYTES if is_short else len(self._visible)
            for start in self._places(text, after_lead, limit):
                span = self._offset(start), self._offset(start + len(text) - 1) + 1
                if self._is_free(*span):
                    return span
            if not is_short:
                break
        return None

    def take(self, span: Span) -> Span:
        """Uses up a place, and returns it with the layout before it, since a table's first row may be indented."""
        self._taken.append(span)
        word = bisect_right(self._starts, span[0]) - 1
        if word and self._starts[word] == span[0]:
            return self._ends[word - 1], span[1]
        return span

    def _places(self, text: bytes, start: int, limit: int) -> Iterator[int]:
        while (start := self._visible.find(text, start, limit)) >= 0:
            yield start
            start += 1

    def _offset(self, visible: int) -> int:
        word = bisect_right(self._visible_starts, visible) - 1
        return self._starts[word] + visible - self._visible_starts[word]

    def _is_free(self, start: int, end: int) -> bool:
        before = _LAYOUT.sub(b" ", self._data[max(start - 40, 0) : start])[-1:]
        if before.isalnum() or self._data[end : end + 1].isalnum():
            return False
        return all(end <= other_start or other_end <= start for other_start, other_end in self._taken)


def _as_it_is(text: str) -> bytes:
    return text.encode(errors="replace")


def _as_in_json(text: str) -> bytes:
    return _as_it_is(json.dumps(text, ensure_ascii=False)[1:-1])


def _with_stdout(result: Result, stdout: bytes) -> Result:
    digest = digest_of(stdout)
    others: Callable[[str], Iterator[bytes]] = result.pieces

    def pieces(wanted: str) -> Iterator[bytes]:
        return iter([stdout]) if wanted == digest else others(wanted)

    return structs.replace(result, stdout=digest, pieces=pieces)
