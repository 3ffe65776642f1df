"""Works out what a stream left on a terminal, without the frames that were drawn over or erased.

It is no full emulator, on purpose. What a program cleared from the whole screen stays, since that may be the result of
an earlier one. So does all that precedes a code whose effect we can't follow.
"""

import re
import unicodedata
from collections.abc import Iterator

from msgspec import structs

from sealcase.format.digest import digest_of
from sealcase.format.predicate import Terminal
from sealcase.format.text import TERMINAL_CODES
from sealcase.rerun.result import READ_BYTES, Result

_CONTROL = re.compile(f"{TERMINAL_CODES.pattern.decode()}|[\r\n\b\t\f\v\x1b]")
_CURSOR_CODE = re.compile(r"\x1b\[(\d{0,4})([A-GJK])")
_HIDE_CURSOR = "\x1b[?25l"
_SHOW_CURSOR = "\x1b[?25h"
# Colours; the modes of keys, pasting and synchronised output; titles and links; and character sets.
_LEAVES_TEXT_ALONE = re.compile(r"\x1b(?:\[[\d;:]*m|\[\?(?:1|12|2004|2026)[hl]|[\]()=>].*)", re.DOTALL)
_MAY_DRAW_OVER = re.compile(rb"[\r\x08]|\x1b\[\d*[A-GJK]")
# Jest hides no cursor. It erases its status in this way before either stream prints a line.
_JESTS_ERASING = b"\r\x1b[K\r\x1b[1A"
# Ninja and CTest draw each step over the one before. The one that is left merely finished last.
_NINJAS_LAST_STEP = re.compile(
    r"(\[(\d+)/\2\]) (?:(?:Building|Compiling) \S+ object|Linking (?:\S+ )?(?:executable|\w+ library|target)) \S+"
)
_CTESTS_LAST_STEP = re.compile(r"((\d+)/\2 Test) +#\d+: \S+")
# A screen that is taken to be too small only keeps more.
_MOST = Terminal(columns=1000, rows=200)
_USUAL = Terminal(columns=80, rows=24)
_TAB_WIDTH = 8
_CHARACTERS_AT_ONCE = 4096


class _Row:
    def __init__(self) -> None:
        self.cells: list[str] = []
        self.goes_on = False
        """Its line was too long for it, and goes on in the next row."""
        self.is_redrawn = False

    def text(self) -> str:
        text = "".join(self.cells)
        if self.goes_on or not self.is_redrawn:
            return text
        # Spaces are a way to erase, too.
        text = text.rstrip(" ")
        last_step = _NINJAS_LAST_STEP.fullmatch(text) or _CTESTS_LAST_STEP.fullmatch(text)
        return last_step[1] if last_step else text


class _Screen:
    """If it `is_shared`, another stream put lines of its own among ours, and we don't know where."""

    def __init__(self, terminal: Terminal, *, is_shared: bool) -> None:
        self.settled = bytearray()
        """The text that is out of the cursor's reach."""
        self._width = min(terminal.columns or _USUAL.columns, _MOST.columns)
        self._height = min(terminal.rows or _USUAL.rows, _MOST.rows)
        self._rows = [_Row()]
        self._row = 0
        self._column = 0
        self._is_shared = is_shared
        self._is_cursor_hidden = False

    def write(self, text: str) -> None:
        for start in range(0, len(text), _CHARACTERS_AT_ONCE):
            self._write_cells(_cells(text[start : start + _CHARACTERS_AT_ONCE]))

    def control(self, code: str) -> None:
        if code == "\n":
            self._new_line()
        elif code == "\r":
            self._move_to(self._row, 0)
        elif code == "\b":
            self._move_to(self._row, self._column - 1)
        elif code == "\t":
            self._tab()
        elif cursor := _CURSOR_CODE.fullmatch(code):
            self._follow(cursor[2], int(cursor[1] or 0))
        elif code in (_HIDE_CURSOR, _SHOW_CURSOR):
            self._is_cursor_hidden = code == _HIDE_CURSOR
        elif not _LEAVES_TEXT_ALONE.fullmatch(code):
            self.settle_all()

    def settle_all(self) -> None:
        """Goes on below everything, as on a new screen."""
        while self._rows and not self._rows[-1].text():
            self._rows.pop()
        self._settle(len(self._rows))
        self._rows = [_Row()]
        self._row = 0
        self._column = 0

    def _new_line(self) -> None:
        self._move_to(self._row + 1, 0)
        # A later move up may be meant for the other stream's lines. A live display, which hides the cursor, has none.
        if self._is_shared and not self._is_cursor_hidden:
            self._settle(self._row)
            self._row = 0

    def _write_cells(self, cells: list[str]) -> None:
        start = 0
        while start < len(cells):
            if self._column >= self._width:
                self._rows[self._row].goes_on = True
                self._move_to(self._row + 1, 0)
            part = cells[start : start + self._width - self._column]
            self._put(part)
            start += len(part)

    def _follow(self, letter: str, number: int) -> None:
        """Carries out a code of ECMA-48 that moves the cursor or erases."""
        count = min(max(number, 1), self._height if letter in "ABEF" else self._width)
        row = self._row
        column = self._column
        places = {
            "A": (row - count, column),
            "B": (row + count, column),
            "C": (row, column + count),
            "D": (row, column - count),
            "E": (row + count, 0),
            "F": (row - count, 0),
            "G": (row, count - 1),
        }
        if letter in "AF" and count > row:
            self.settle_all()
        elif letter in places:
            self._move_to(*places[letter])
        elif letter == "K":
            self._erase_in_row(number)
        elif number == 0:
            self._erase_in_row(0)
            del self._rows[row + 1 :]
        else:
            self.settle_all()

    def _move_to(self, row: int, column: int) -> None:
        while row >= len(self._rows):
            self._rows.append(_Row())
        scrolled = max(len(self._rows) - self._height, 0)
        self._settle(scrolled)
        self._row = max(row - scrolled, 0)
        self._column = min(max(column, 0), self._width - 1)

    def _put(self, cells: list[str]) -> None:
        row = self._rows[self._row]
        if self._column < len(row.cells):
            row.is_redrawn = True
        row.cells += " " * (self._column - len(row.cells))
        row.cells[self._column : self._column + len(cells)] = cells
        self._column += len(cells)

    def _tab(self) -> None:
        width = min(_TAB_WIDTH - self._column % _TAB_WIDTH, self._width - self._column)
        # Runners are known by their tabs, so one stays unless it only moves over text.
        if width and self._column >= len(self._rows[self._row].cells):
            self._put(["\t", *[""] * (width - 1)])
        else:
            self._column += width

    def _erase_in_row(self, mode: int) -> None:
        """Erases from the cursor on, up to the cursor, or the whole row."""
        row = self._rows[self._row]
        if mode or self._column < len(row.cells):
            row.is_redrawn = True
        if mode == 1:
            row.cells[: self._column + 1] = " " * (self._column + 1)
            return
        del row.cells[0 if mode else self._column :]
        row.goes_on = False

    def _settle(self, count: int) -> None:
        for row in self._rows[:count]:
            self.settled += row.text().encode(errors="surrogateescape")
            if not row.goes_on:
                self.settled += b"\n"
        del self._rows[:count]


def as_left_on_screen(result: Result, terminal: Terminal) -> Result:
    """Returns a result in which each stream that led to the terminal holds only what it left there."""
    digests = {"stdout": result.stdout, "stderr": result.stderr}
    streams = {name: result.read(digest) for name, digest in digests.items() if name in terminal.streams}
    texts: dict[str, bytes] = {}
    for name, stream in streams.items():
        if not stream or not _MAY_DRAW_OVER.search(stream):
            continue
        others = [other for each, other in streams.items() if each != name]
        is_shared = any(other is None or b"\n" in other for other in others) and _JESTS_ERASING not in stream
        text = _left_on_screen(stream, _Screen(terminal, is_shared=is_shared))
        if text is not None:
            digests[name] = digest = digest_of(text)
            texts[digest] = text

    def pieces(digest: str) -> Iterator[bytes]:
        return iter([texts[digest]]) if digest in texts else result.pieces(digest)

    if not texts:
        return result
    return structs.replace(result, stdout=digests["stdout"], stderr=digests["stderr"], pieces=pieces)


def _left_on_screen(stream: bytes, screen: _Screen) -> bytes | None:
    """Returns the lines that one could scroll through afterwards, or None if they are too many."""
    text = stream.decode(errors="surrogateescape")
    done = 0
    for code in _CONTROL.finditer(text):
        screen.write(text[done : code.start()])
        screen.control(code[0])
        done = code.end()
        if len(screen.settled) > READ_BYTES:
            return None
    screen.write(text[done:])
    screen.settle_all()
    return bytes(screen.settled)


def _cells(text: str) -> list[str]:
    """Returns what stands in each column. A wide character takes two, and an accent shares that of its letter."""
    if text.isascii():
        return list(text)
    cells: list[str] = []
    for character in text:
        if cells and unicodedata.category(character) in ("Mn", "Me", "Cf"):
            cells[-1] += character
        elif unicodedata.east_asian_width(character) in ("W", "F"):
            cells += [character, ""]
        else:
            cells.append(character)
    return cells
