"""What the commands print. A seal's text is somebody else's, so it never reaches a terminal unescaped."""

import io
import os
import sys
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import msgspec

from sealcase.format.text import from_os, printable

_QUIET_SECONDS, _REDRAW_SECONDS = 0.5, 0.1


def prepare_streams() -> None:
    """A closed standard stream would lend its number to the first file that we open."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)
    for name, number in (("stdout", 1), ("stderr", 2)):
        stream = getattr(sys, name) or io.TextIOWrapper(io.FileIO(number, "w", closefd=False))
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
        setattr(sys, name, stream)


def say(message: str) -> None:
    """Tell the user something on standard error. Nobody listening is no reason to fail."""
    with suppress(OSError):
        os.write(2, f"sealcase: {printable(from_os(message))}\n".encode())


def show(*lines: str) -> None:
    for line in lines:
        print(printable(from_os(line) if not line.isprintable() and "\ufffd" not in line else line))


def show_json(value: Any) -> None:
    sys.stdout.flush()
    sys.stdout.buffer.write(msgspec.json.format(msgspec.json.encode(value), indent=2) + b"\n")


def one_line(text: str, width: int = 0) -> str:
    line = text.replace("\n", "\\n").replace("\t", " ")
    return f"{line[: width - 1]}…" if width and len(line) > width else line


def table(rows: Iterable[Sequence[str]], indent: str = "") -> list[str]:
    cells = [[one_line(cell) for cell in row] for row in rows]
    widths = [min(max(map(len, column)), 48) for column in zip(*cells, strict=True)]
    return [indent + "  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


def indented(text: str | None, indent: str = "      ") -> list[str]:
    return [indent + line for line in text.rstrip("\n").split("\n")] if text else []


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + "s" * (number != 1)


def size(count: int) -> str:
    for unit, scale in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if count >= scale:
            return f"{count / scale:.1f} {unit}"
    return f"{count} B"


class Progress:
    """One line on a terminal, drawn only once the work has taken a while. An empty text clears it."""

    def __init__(self) -> None:
        self._on_terminal = os.isatty(2)
        self._due = time.monotonic() + _QUIET_SECONDS
        self._drawn = ""

    def __call__(self, text: str) -> None:
        if not self._on_terminal or text == self._drawn:
            return
        # A new step is always shown, since the next call may be long in coming.
        is_step = ":" not in text
        if is_step or time.monotonic() >= self._due:
            self._due, self._drawn = max(self._due, time.monotonic() + _REDRAW_SECONDS), text
            with suppress(OSError):
                os.write(2, f"\r\x1b[K{text}".encode())
