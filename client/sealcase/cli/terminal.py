"""Prints for the commands. A seal's text is somebody else's, so it never reaches a terminal unescaped."""

import io
import os
import sys
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import msgspec

from sealcase.format.text import from_os, printable

_QUIET_SECONDS = 0.5
_REDRAW_SECONDS = 0.1

_is_quiet = False


def prepare_streams() -> None:
    """Makes sure that the standard streams are open, and that any text can be printed to them."""
    # A closed one would lend its number to the first file that we open, so the null device takes it.
    descriptor = os.open(os.devnull, os.O_RDWR)
    while descriptor <= 2:
        os.set_inheritable(descriptor, True)
        descriptor = os.open(os.devnull, os.O_RDWR)
    os.close(descriptor)
    for name, number in (("stdout", 1), ("stderr", 2)):
        stream = getattr(sys, name) or io.TextIOWrapper(io.FileIO(number, "w", closefd=False))
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
        setattr(sys, name, stream)


def keep_quiet() -> None:
    """Leaves standard error to the sealed command from now on."""
    global _is_quiet
    _is_quiet = True


def say(message: str, *, always: bool = False) -> None:
    """Tells the user something on standard error. Nobody listening is no reason to fail."""
    if _is_quiet and not always:
        return
    with suppress(OSError):
        os.write(2, f"sealcase: {printable(from_os(message))}\n".encode())


def show(*lines: str) -> None:
    """Prints lines on standard output."""
    for line in lines:
        # A line with U+FFFD is portable text already, and must not be escaped twice.
        if "\ufffd" not in line:
            line = from_os(line)
        print(printable(line))


def show_json(value: Any) -> None:
    sys.stdout.flush()
    sys.stdout.buffer.write(msgspec.json.format(msgspec.json.encode(value), indent=2) + b"\n")


def one_line(text: str, width: int = 0) -> str:
    line = text.replace("\n", "\\n").replace("\t", " ")
    if width and len(line) > width:
        return f"{line[: width - 1]}…"
    return line


def table(rows: Iterable[Sequence[str]], indent: str = "") -> list[str]:
    cells = [[one_line(cell) for cell in row] for row in rows]
    widths = [min(max(map(len, column)), 48) for column in zip(*cells, strict=True)]
    return [indent + "  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


def indented(text: str | None, indent: str = "      ") -> list[str]:
    if not text:
        return []
    return [indent + line for line in text.rstrip("\n").split("\n")]


def counted(number: int, noun: str) -> str:
    if number == 1:
        return f"1 {noun}"
    return f"{number:,} {noun}s"


def size(count: int) -> str:
    for unit, scale in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if count >= scale:
            return f"{count / scale:.1f} {unit}"
    return f"{count} B"


class Progress:
    """One line on a terminal, drawn only once the work has taken a while. An empty text clears it."""

    def __init__(self) -> None:
        self._on_terminal = os.isatty(2) and not _is_quiet
        self._due = time.monotonic() + _QUIET_SECONDS
        self._drawn = ""

    def __call__(self, text: str) -> None:
        if not self._on_terminal or text == self._drawn:
            return
        # A count follows a colon. Any other text is a new step, shown at once since the next may be long in coming.
        is_step = ":" not in text
        if is_step or time.monotonic() >= self._due:
            self._due = max(self._due, time.monotonic() + _REDRAW_SECONDS)
            self._drawn = text
            with suppress(OSError):
                os.write(2, f"\r\x1b[K{text}".encode())
