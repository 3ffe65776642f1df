"""Works out what a stream left on a terminal, without the frames that were drawn over or erased.

It is no full emulator, on purpose. What a program cleared from the whole screen stays, since that may be the result of
an earlier one. So does all that precedes a code whose effect we don't follow.
"""

import re
import unicodedata
from collections.abc import Iterator

from msgspec import structs

from sealcase.format.digest import digest_of
from sealcase.format.predicate import Terminal
from sealcase.format.text import TERMINAL_CODES
from sealcase.rerun.compare.runners import LAST_STEP_SHOWN
from sealcase.rerun.result import READ_BYTES, Result

_CONTROL = re.compile(f"({TERMINAL_CODES.pattern.decode()}|[\r\n\b\t])")
_CURSOR_CODE = re.compile(r"\x1b\[(\d{0,4})([A-GJK])")
# Colours, modes, titles, links and character sets.
_LEAVES_TEXT_ALONE = re.compile(r"\x1b(?:\[[\d;:]*m|\[\?[\d;]*[hl]|[\]()=>].*)", re.DOTALL)
_MAY_DRAW_OVER = re.compile(rb"[\r\x08]|\x1b(?:8|\[\d*[A-GJKu])")
_SAVE = ("\x1b7", "\x1b[s")
_RESTORE = ("\x1b8", "\x1b[u")
# A screen that is taken to be too small only keeps more.
_MOST = Terminal(columns=1000, rows=200)
_USUAL = Terminal(columns=80, rows=24)
_TAB_WIDTH = 8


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
        return LAST_STEP_SHOWN.sub(r"\g<tag>", text.rstrip(" "))


class _Screen:
    def __init__(self, terminal: Terminal) -> None:
        self.settled = bytearray()
        """The text that is out of the cursor's reach."""
        self._width = min(terminal.columns or _USUAL.columns, _MOST.columns)
        self._height = min(terminal.rows or _USUAL.rows, _MOST.rows)
        self._rows = [_Row()]
        self._row = 0
        self._column = 0
        self._saved: tuple[_Row, int] | None = None

    def write(self, text: str) -> None:
        cells = _cells(text)
        start = 0
        while start < len(cells):
            if self._column >= self._width:
                self._rows[self._row].goes_on = True
                self._move_to(self._row + 1, 0)
            part = cells[start : start + self._width - self._column]
            self._put(part)
            start += len(part)

    def control(self, code: str) -> None:
        if code == "\n":
            self._move_to(self._row + 1, 0)
        elif code == "\r":
            self._move_to(self._row, 0)
        elif code == "\b":
            self._move_to(self._row, self._column - 1)
        elif code == "\t":
            self._tab()
        elif cursor := _CURSOR_CODE.fullmatch(code):
            self._follow(cursor[2], int(cursor[1] or 0))
        elif code in _SAVE:
            self._saved = (self._rows[self._row], self._column)
        elif code in _RESTORE and self._saved and self._saved[0] in self._rows:
            self._move_to(self._rows.index(self._saved[0]), self._saved[1])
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
        if letter in places:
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
    texts: dict[str, bytes] = {}

    def left_of(name: str, digest: str | None) -> str | None:
        stream = result.read(digest) if name in terminal.streams else None
        text = _left_on_screen(stream, terminal) if stream and _MAY_DRAW_OVER.search(stream) else None
        if text is None:
            return digest
        digest = digest_of(text)
        texts[digest] = text
        return digest

    def pieces(digest: str) -> Iterator[bytes]:
        return iter([texts[digest]]) if digest in texts else result.pieces(digest)

    stdout = left_of("stdout", result.stdout)
    stderr = left_of("stderr", result.stderr)
    return structs.replace(result, stdout=stdout, stderr=stderr, pieces=pieces) if texts else result


def _left_on_screen(stream: bytes, terminal: Terminal) -> bytes | None:
    """Returns the lines that one could scroll through afterwards, or None if they are too many."""
    screen = _Screen(terminal)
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
