"""Compares the output of a test runner or a build after `tail` has cut it.

Tests and steps finish in any order, so two runs with the same result show different ones in their last lines. A rerun
keeps all that `tail` was given. From that we pick the tests and steps that the first run showed, and leave out those
that it didn't. No other line that either run showed is left out.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from sealcase.rerun.compare import runners
from sealcase.rerun.compare.runners import Entry, Runner, Stretch


class _Window(NamedTuple):
    """Tells which lines of a text are the end of `uncut`."""

    start: int
    end: int
    uncut: bytes


def cut_alike(
    first: bytes, second: bytes, uncut: Sequence[bytes], found: Sequence[Runner]
) -> tuple[bytes, bytes] | None:
    """Returns both texts in a fixed order, the second as if `tail` had cut it where it cut the first.

    `uncut` holds the inputs of the second run's `tail`s. Returns None if none of them can explain a difference.
    """
    old = runners.plain(first).split(b"\n")
    new = runners.plain(second).split(b"\n")
    # Each `tail` printed as many lines in both runs, or else it was given fewer than it asked for.
    if len(old) != len(new):
        return None
    windows = [window for text in uncut if (window := _window(new, runners.plain(text)))]
    if not windows:
        return None
    # Of two inputs that end alike, the longer tells more.
    windows.sort(key=lambda window: (window.start, -len(window.uncut)))

    def in_order(lines: list[bytes]) -> bytes:
        return runners.in_fixed_order(b"\n".join(lines), found)

    parts: list[tuple[bytes, bytes]] = []
    done = 0
    for start, end, text in windows:
        if start >= done:
            parts.append((in_order(old[done:start]), in_order(new[done:start])))
            windows_alike = _window_alike(old[start:end], new[start:end], text, found)
            parts.append(windows_alike or (in_order(old[start:end]), in_order(new[start:end])))
            done = end
    parts.append((in_order(old[done:]), in_order(new[done:])))
    return b"\n".join(part for part, _ in parts), b"\n".join(part for _, part in parts)


def _window(lines: list[bytes], uncut: bytes) -> _Window | None:
    """Finds the longest end of `uncut` among the lines. Returns None if that is all of it, or nothing."""
    text = b"\n%b\n" % b"\n".join(lines)
    given = uncut.removesuffix(b"\n").split(b"\n")

    def position(first_line: int) -> int:
        return text.rfind(b"\n%b\n" % b"\n".join(given[first_line:]))

    cut_off = bisect_left(range(len(given)), True, key=lambda first_line: position(first_line) >= 0)
    if cut_off in (0, len(given)):
        return None
    start = text.count(b"\n", 0, position(cut_off))
    return _Window(start, start + len(given) - cut_off, uncut)


def _window_alike(
    old: list[bytes], new: list[bytes], uncut: bytes, found: Sequence[Runner]
) -> tuple[bytes, bytes] | None:
    found = runners.without_letters(found)
    wanted, wanted_steps = runners.lines_and_steps(b"\n".join(old), found)
    shown, _ = runners.lines_and_steps(b"\n".join(new), found)
    lines, steps = runners.lines_and_steps(uncut, found)
    # Progress alone says nothing of the result.
    if not (wanted or wanted_steps) or len(wanted) > len(lines):
        return None
    picked = _end_like(wanted, lines, len(shown), found)
    if picked is None:
        return None
    picked_steps = sorted((Counter(steps) & Counter(wanted_steps)).elements())
    return b"\n".join([*wanted, *wanted_steps]), b"\n".join([*picked, *picked_steps])


def _end_like(wanted: list[bytes], lines: list[bytes], shown: int, found: Sequence[Runner]) -> list[bytes] | None:
    """Returns the end of `lines` that stands for `wanted`, or None if that would hide some of the last `shown`."""
    start = len(lines) - len(wanted)
    shown_start = len(lines) - shown
    cut_through = [
        (stretch, entry)
        for runner in found
        for entry in runner.entries
        for stretch in runners.stretches(lines, entry)
        if stretch.start <= min(start, shown_start) and start <= stretch.end
    ]
    if not cut_through:
        return lines[start:] if start <= shown_start else None
    # The lines of one entry may look like a stretch of another kind.
    stretch, entry = max(cut_through, key=lambda each: each[0].end - each[0].start)
    # Only a summary can speak for the entries that we leave out.
    if not runners.has_sign(lines[stretch.end :], found):
        return None
    return [*_entries_like(wanted[: stretch.end - start], stretch, entry), *lines[stretch.end :]]


def _entries_like(wanted: list[bytes], stretch: Stretch, entry: Entry) -> list[bytes]:
    """Picks the entries that `wanted` names, and before them the end of the one that it begins in."""
    whole = next(runners.stretches(wanted, entry), Stretch(len(wanted), len(wanted), []))
    keys = Counter(key for key, _ in whole.entries)
    picked: list[list[bytes]] = []
    others: list[list[bytes]] = []
    for key, lines in reversed(stretch.entries):
        (picked if keys[key] > 0 else others).append(lines)
        keys[key] -= 1

    remnant = wanted[: whole.start]
    ends = [lines[-len(remnant) :] for lines in others if 0 < len(remnant) < len(lines)]
    # It has no name, and its lines may need an excuse. So we take the most alike, and the comparison decides.
    picked.append(max(ends, key=lambda end: sum(map(bytes.__eq__, end, remnant)), default=[]))
    return [line for lines in reversed(picked) for line in lines]
