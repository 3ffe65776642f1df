"""Shows how two texts differ, line by line. What it shows is true of the whole texts, and it counts what it cuts."""

import io
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from sealcase.format.text import common_length
from sealcase.rerun.compare.alignment import Pair, align
from sealcase.rerun.compare.excuses.text import TextComparer

WIDTH = 240
_CONTEXT = 2
# Lines take many times the memory of their text, so no more than these are aligned.
_MAX_LINES = 300_000
# Trying every excuse on a line is slow, and a line that none of them fits has had them all tried.
_MAX_UNEXCUSED = 1000
_PAIRS_AT_ONCE = 1000
# Ids, times and durations. A short whole number stays, since it may be all that tells two lines apart.
_VARYING = re.compile(rb"[0-9a-f]{7,}|\d+(?:[-:.,/T]\d+)+|\d+ ?[mun]?s\b|\s+")


class _Change(NamedTuple):
    """Holds the places of the lines that were removed, and of those that were added in their stead."""

    removed: range
    added: range


def line_diff(
    first: bytes, second: bytes, limit: int, excusing: TextComparer | None = None, lines_before: int | None = None
) -> list[str]:
    """Returns about `limit` lines of a unified diff. With `excusing`, lines that it excuses are taken for equal.

    With `lines_before`, the texts are excerpts that start after so many lines, and end anywhere.
    """
    start = _start_of_context(first, second)
    skipped = (lines_before or 0) + first.count(b"\n", 0, start)
    end = 0 if lines_before is not None else _common_ending(first, second, start)
    old, old_left = _lines(first, start, len(first) - end)
    new, new_left = _lines(second, start, len(second) - end)
    pairs, is_whole = align(old, new)
    is_whole = is_whole and not old_left and not new_left and lines_before is None
    is_exact = True
    if excusing:
        excused, is_exact = _excused_pairs(old, new, _changes(pairs, len(old), len(new)), excusing)
        pairs = sorted(pairs + excused)
    changes = _changes(pairs, len(old), len(new))
    compared = len(old)
    # What follows the last pair may have its equal in the part that was not aligned.
    if not is_whole and len(changes) > 1 and changes[-1] == _last_change(pairs, len(old), len(new)):
        compared = changes.pop().removed.start

    shown, left_out = _hunks(old, new, changes, skipped, limit)
    if left_out:
        removed = sum(len(change.removed) for change in left_out)
        added = sum(len(change.added) for change in left_out)
        more = f"{'' if is_exact else 'up to '}{_counted(len(left_out), 'more change')}"
        place = f"from line {skipped + left_out[0].removed.start + 1:,} on"
        shown.append(f"… and {more} {place}: {_counted(removed, 'line')} removed, {added:,} added")
    if not is_whole:
        shown.append(f"… what follows line {skipped + compared:,} is too long or too different to be shown")
    return shown


def _start_of_context(first: bytes, second: bytes) -> int:
    """Returns where the lines start that are shown before the first difference."""
    start = common_length(first, second) + 1
    for _ in range(_CONTEXT + 1):
        start = first.rfind(b"\n", 0, max(start - 1, 0)) + 1
    return start


def _common_ending(first: bytes, second: bytes, start: int) -> int:
    """Returns the length of the whole lines with which both texts end, less those shown after the last difference."""
    room = min(len(first), len(second)) - max(start, common_length(first, second))
    length = 0
    step = 1 << 20
    while step:
        while length + step <= room and first.endswith(
            second[len(second) - length - step : len(second) - length], 0, len(first) - length
        ):
            length += step
        step //= 16
    position = len(first) - length
    for _ in range(_CONTEXT + 1):
        position = first.find(b"\n", position) + 1 or len(first)
    return len(first) - position


def _lines(text: bytes, start: int, end: int) -> tuple[list[bytes], bool]:
    """Returns the first lines between two places, with their line breaks, and whether there are more."""
    stream = io.BytesIO(text[start:end])
    lines = list(islice(stream, _MAX_LINES))
    return lines, bool(stream.read(1))


def _changes(pairs: Sequence[Pair], old_count: int, new_count: int) -> list[_Change]:
    """Returns the stretches between the pairs of equal lines."""
    changes = []
    old_next = new_next = 0
    for old, new in (*pairs, (old_count, new_count)):
        if old > old_next or new > new_next:
            changes.append(_Change(range(old_next, old), range(new_next, new)))
        old_next = old + 1
        new_next = new + 1
    return changes


def _last_change(pairs: Sequence[Pair], old_count: int, new_count: int) -> _Change:
    old, new = pairs[-1]
    return _Change(range(old + 1, old_count), range(new + 1, new_count))


def _excused_pairs(
    old: list[bytes], new: list[bytes], changes: list[_Change], excusing: TextComparer
) -> tuple[list[Pair], bool]:
    """Returns the pairs of changed lines whose difference is excused, and whether all were tried."""
    candidates = _alike_pairs(old, new, changes)
    excused: list[Pair] = []
    for start in range(0, len(candidates), _PAIRS_AT_ONCE):
        if start - len(excused) >= _MAX_UNEXCUSED:
            return excused, False
        batch = candidates[start : start + _PAIRS_AT_ONCE]
        before = b"\n".join(old[place].removesuffix(b"\n") for place, _ in batch)
        after = b"\n".join(new[place].removesuffix(b"\n") for _, place in batch)
        left = (text.split(b"\n") for text in excusing.without_excused(before, after))
        for pair, old_line, new_line in zip(batch, *left, strict=False):
            if old_line == new_line and old[pair[0]].endswith(b"\n") == new[pair[1]].endswith(b"\n"):
                excused.append(pair)
    return excused, True


def _alike_pairs(old: list[bytes], new: list[bytes], changes: list[_Change]) -> list[Pair]:
    """Pairs the lines of each change that are the same but for what varies, and then those that face each other."""

    def shapes(lines: list[bytes], stretches: list[range]) -> tuple[list[int], list[tuple[int, bytes]]]:
        numbered = [(number, place) for number, stretch in enumerate(stretches) for place in stretch]
        keys = [(number, _VARYING.sub(b"", lines[place])) for number, place in numbered]
        return [place for _, place in numbered], keys

    old_places, old_shapes = shapes(old, [change.removed for change in changes])
    new_places, new_shapes = shapes(new, [change.added for change in changes])
    pairs = align(old_shapes, new_shapes).pairs
    for between in _changes(pairs, len(old_places), len(new_places)):
        facing = zip(between.removed, between.added, strict=False)
        # Lines of different changes have an equal line between them, which a pair must not cross.
        pairs += (pair for pair in facing if old_shapes[pair[0]][0] == new_shapes[pair[1]][0])
    return sorted((old_places[before], new_places[after]) for before, after in pairs)


def _hunks(
    old: list[bytes], new: list[bytes], changes: list[_Change], skipped: int, limit: int
) -> tuple[list[str], list[_Change]]:
    """Shows changes until `limit` lines are reached. Also returns the changes that are left."""
    # A long change leaves room for those after it.
    side_limit = max(limit // 2 - _CONTEXT - 1 if len(changes) == 1 else limit // 5, 2)
    shown: list[str] = []
    position = -1
    for number, change in enumerate(changes):
        if len(shown) >= limit:
            return shown, changes[number:]
        start = max(change.removed.start - _CONTEXT, position, 0)
        if start != position:
            shown.append(f"@@ line {skipped + start + 1} @@")
        shown += (_shown(" ", line) for line in old[start : change.removed.start])
        shown += _changed_lines(old, new, change, side_limit)
        following = changes[number + 1].removed.start if number + 1 < len(changes) else len(old)
        position = min(change.removed.stop + _CONTEXT, following)
        shown += (_shown(" ", line) for line in old[change.removed.stop : position])
    return shown, []


def _changed_lines(old: list[bytes], new: list[bytes], change: _Change, limit: int) -> Iterator[str]:
    removed = [old[place] for place in change.removed[:limit]]
    added = [new[place] for place in change.added[:limit]]
    for sign, verb, lines, others, count in (
        ("-", "removed", removed, added, len(change.removed)),
        ("+", "added", added, removed, len(change.added)),
    ):
        for number, line in enumerate(lines):
            yield _shown(sign, line, others[number] if number < len(others) else b"")
            if not line.endswith(b"\n") and all(other.endswith(b"\n") for other in others):
                yield "\\ No newline at end of file"
        if count > limit:
            yield f"… {_counted(count - limit, 'more line')} {verb}"


def _shown(sign: str, line: bytes, other: bytes = b"") -> str:
    """Shows a line, or of a long one the part where it leaves the `other`. A byte that isn't UTF-8 is spelt out."""
    text, other_text = (each.removesuffix(b"\n").decode(errors="backslashreplace") for each in (line, other))
    return sign + differing_part(text, other_text, WIDTH - 1)


def differing_part(text: str, other: str, width: int) -> str:
    """Cuts a text to about `width` characters, around the place where it leaves the `other`."""
    if max(len(text), len(other)) <= width:
        return text
    start = common_length(text, other) - width // 4
    if start < width // 4:
        start = 0
    part = text[start : start + width]
    if start:
        part = f"…{part}"
    if len(text) > start + width:
        part += f"… [{len(text) - start - width:,} more]"
    return part


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
