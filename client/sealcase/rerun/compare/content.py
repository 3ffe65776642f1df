"""Shows how two versions of a file differ, in a few lines whatever their size."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from itertools import islice

from sealcase.format.test_counts import junit_outcomes
from sealcase.format.text import common_length, from_os
from sealcase.rerun.compare.excuses.text import Excerpt, TextComparer
from sealcase.rerun.compare.files import Mismatch
from sealcase.rerun.compare.formats.archive import Member
from sealcase.rerun.compare.line_diff import WIDTH, line_diff
from sealcase.secrets.scanner import Scanner

_LINES = 40
_MEMBER_LINES = 10
_MAX_COUNTED = 100_000


def content_diff(name: str, first: bytes, second: bytes, excusing: TextComparer | None = None) -> str:
    """Describes how two files differ, in portable text."""
    return _portable(_differences(name, first, second, excusing))


def mismatch_diff(name: str, mismatches: Iterable[Mismatch]) -> str:
    """Describes the differences that are left once the excusable ones are taken out."""

    def described(mismatch: Mismatch) -> list[str]:
        member = mismatch.member
        if mismatch.excerpt is None:
            return [_narrowed(f"{member}: {mismatch.words}" if member else mismatch.words)]
        if member:
            return _below(member, _text_differences(member, mismatch, mismatch.excerpt, _MEMBER_LINES))
        return _text_differences(name, mismatch, mismatch.excerpt, _LINES)

    return _portable(_first_few(map(described, mismatches), _LINES, "members"))


def first_difference(mismatch: Mismatch) -> str:
    """Says in one line where two texts or files first differ."""
    place = _excerpt_place(mismatch.excerpt) if mismatch.excerpt else mismatch.words
    return _portable([_narrowed(f"{mismatch.member}, {place}" if mismatch.member else place)])


def outcomes_diff(first: list[bytes], second: list[bytes]) -> str:
    """Names a few of the tests, with their outcomes, that only one of two runs had."""
    sides = []
    for own, other in ((first, second), (second, first)):
        only = [
            _scanner().mask(test).decode(errors="replace")[:80] for test in islice(Counter(own) - Counter(other), 3)
        ]
        sides.append(", ".join(only) or "(none)")
    return from_os(" / ".join(sides))


def _first_few(items: Iterable[list[str]], limit: int, noun: str) -> list[str]:
    """Returns the lines of whole items until there are `limit`, and then counts the other items."""
    shown: list[str] = []
    remaining = iter(items)
    for lines in remaining:
        shown += lines
        if len(shown) >= limit:
            break
    left_out = sum(1 for _ in islice(remaining, _MAX_COUNTED))
    if left_out:
        shown.append(f"… and {'at least ' if left_out == _MAX_COUNTED else ''}{left_out:,} more of the {noun} differ")
    return shown


def _below(member: str, lines: Iterable[str]) -> list[str]:
    return [_narrowed(f"{member}:"), *(f"  {line}" for line in lines)]


@cache
def _scanner() -> Scanner:
    return Scanner()


def _narrowed(line: str) -> str:
    """Cuts a line to the width of a diff. It masks it first, since the name of a member or a test may hold a secret."""
    line = _scanner().mask(line.encode(errors="backslashreplace")).decode(errors="replace")
    return line if len(line) <= WIDTH else f"{line[:WIDTH]}… [{len(line) - WIDTH:,} more]"


def _portable(lines: Iterable[str]) -> str:
    # A member's name or a JSON string may hold half of a surrogate pair.
    return from_os("\n".join(lines).encode("utf-8", "backslashreplace").decode())


def _excerpt_place(excerpt: Excerpt) -> str:
    first, second = _without_secrets(excerpt.first, excerpt.second)
    at = common_length(first, second)
    byte = excerpt.bytes_before + at
    if not _is_text(first) or not _is_text(second):
        old, new = (data[at : at + 8].hex(" ") or "(end)" for data in (first, second))
        return f"byte {byte:,}: {old} / {new}"
    start = max(first.rfind(b"\n", 0, at) + 1, at - 40)
    old, new = (text[start : at + 60].partition(b"\n")[0].decode(errors="replace") for text in (first, second))
    line = excerpt.lines_before + first.count(b"\n", 0, at) + 1
    return f"line {line:,}, byte {byte:,}: {old!r} / {new!r}"


def _text_differences(name: str, mismatch: Mismatch, excerpt: Excerpt, limit: int) -> list[str]:
    """Describes a mismatch from the whole texts, or from its excerpt if they are too large to hold."""
    if not _is_text(excerpt.first) or not _is_text(excerpt.second):
        return [f"They part at {_excerpt_place(excerpt)}"]
    whole = mismatch.read_whole() if mismatch.read_whole else None
    if whole is None:
        return line_diff(*_without_secrets(excerpt.first, excerpt.second), limit, lines_before=excerpt.lines_before)
    return _file_differences(name, *whole, limit, mismatch.excusing)


def _without_secrets(first: bytes, second: bytes) -> tuple[bytes, bytes]:
    """Masks both sides, since a run can make a secret as well as read one."""
    return _scanner().mask(first), _scanner().mask(second)


def _differences(name: str, first: bytes, second: bytes, excusing: TextComparer | None) -> Iterable[str]:
    from sealcase.rerun.compare.formats.registry import archive_members

    old = archive_members(first)
    if old is not None:
        new = archive_members(second)
        if new is not None:
            return _first_few(_member_differences(old, new), _LINES, "members")
    return _file_differences(name, first, second, _LINES, excusing)


def _member_differences(first: dict[str, Member], second: dict[str, Member]) -> Iterator[list[str]]:
    same_bytes = first.keys() == second.keys() and all(first[name].data == second[name].data for name in first)
    if same_bytes:
        yield ["The members hold the same bytes. Only their times, modes, order or compression differ."]
    opened = 0
    for name in first | second:
        old = first.get(name)
        new = second.get(name)
        if old is None:
            yield [_narrowed(f"+ {name}")]
        elif new is None:
            yield [_narrowed(f"- {name}")]
        elif old.data != new.data:
            opened += 1
            # Later members are only counted. An archive inside an archive is not opened.
            yield _below(name, _file_differences(name, old.data, new.data, _MEMBER_LINES) if opened <= _LINES else ())
        elif same_bytes and old != new:
            yield [_narrowed(f"{name}: {old.time} {old.mode} -> {new.time} {new.mode}")]


def _file_differences(
    name: str, first: bytes, second: bytes, limit: int, excusing: TextComparer | None = None
) -> list[str]:
    """Describes a difference in the most telling way that finds one: by tests, by values, by lines or by bytes."""
    from sealcase.rerun.compare.formats.registry import has_values, value_differences

    first, second = _without_secrets(first, second)
    if first == second:
        return ["They differ only in a secret, which is not shown."]
    old = junit_outcomes(first)
    new = junit_outcomes(second)
    if old is not None and new is not None and old != new:
        changed = (test for test in old | new if old.get(test) != new.get(test))
        tests = ([_narrowed(f"{test}: {_outcomes(old, test)} -> {_outcomes(new, test)}")] for test in changed)
        return _first_few(tests, limit, "tests")
    if has_values(name):
        with suppress(ValueError):
            texts = excusing.whole_texts(first, second) if excusing else (first, second)
            values = _first_few(([_narrowed(line)] for line in value_differences(name, *texts)), limit, "values")
            if values:
                return values
    if _is_text(first) and _is_text(second):
        # An excuse may fit a line here that it didn't fit where the comparison met it.
        return line_diff(first, second, limit, excusing) or line_diff(first, second, limit)
    return [f"{len(first):,} -> {len(second):,} bytes; they part at {_excerpt_place(Excerpt(first, second))}"]


def _outcomes(report: dict[str, list[str]], test: str) -> str:
    return ", ".join(report.get(test, ["(absent)"]))


def _is_text(data: bytes) -> bool:
    head = data[:8192]
    return b"\0" not in head and head.decode(errors="replace").count("\ufffd") <= 2 + len(head) // 20
