"""Pass a command's standard output or error on, and keep a copy."""

import fcntl
import os
import select
import termios
import threading
from contextlib import suppress

from sealcase.capture.spool import Spool, write_all

_INPUT_FLAGS, _OUTPUT_FLAGS, _LOCAL_FLAGS, _CHARACTERS = 0, 1, 3, 6
# More than a pipe or a terminal holds, so this covers all that was written before the command ended.
_LAST_BYTES = (1 << 20) + (1 << 16)


def open_terminal() -> tuple[int, int]:
    """Both ends of a pseudo-terminal that passes bytes on unchanged."""
    outer, inner = os.openpty()
    modes = termios.tcgetattr(inner)
    modes[_OUTPUT_FLAGS] &= ~termios.OPOST
    termios.tcsetattr(inner, termios.TCSANOW, modes)
    return outer, inner


class OutputTap:
    """Gives the command a terminal when `target` is one, else a pipe.

    The command keeps our controlling terminal and process group, so Ctrl-C, Ctrl-Z and prompts work as ever.
    """

    def __init__(self, target: int, spool: Spool) -> None:
        self.target, self.spool = target, spool
        self.is_terminal = os.isatty(target)
        self._source, self.child_end = open_terminal() if self.is_terminal else os.pipe()
        self._modes = termios.tcgetattr(self._source) if self.is_terminal else None
        self._wake_reader, self._wake_writer = os.pipe()
        self._thread = threading.Thread(target=self._pump, daemon=True)
        self._open = True
        self.resize()

    def resize(self) -> None:
        if self.is_terminal and self._open:
            with suppress(OSError):
                fcntl.ioctl(self._source, termios.TIOCSWINSZ, fcntl.ioctl(self.target, termios.TIOCGWINSZ, bytes(8)))

    def start(self) -> None:
        os.close(self.child_end)
        self._thread.start()

    def finish(self) -> int | None:
        """Pass on what the command wrote. If a background child still holds the stream, return our end of it."""
        os.close(self._wake_writer)
        self._thread.join()
        os.close(self._wake_reader)
        return self._source if self._open else None

    def _pump(self) -> None:
        left = _LAST_BYTES
        while self._open and left > 0:
            ready = select.select([self._source, self._wake_reader], [], [])[0]
            if self._source not in ready:
                return
            size = self._pass_on()
            left -= size if self._wake_reader in ready else 0

    def _pass_on(self) -> int:
        try:
            data = os.read(self._source, 1 << 16)
            self.spool.write(data)
            self._mirror_modes()
            write_all(self.target, data)
        except OSError:
            # The stream ended, or its reader left. Closing our end lets the command find that out as it would have.
            data = b""
        if not data:
            self._open = False
            os.close(self._source)
        return len(data)

    def _mirror_modes(self) -> None:
        """curses sets the terminal's modes through standard output, but reads keys from the real terminal."""
        with suppress(termios.error):
            if self._modes is not None and (modes := termios.tcgetattr(self._source)) != self._modes:
                real = termios.tcgetattr(self.target)
                for part in (_INPUT_FLAGS, _LOCAL_FLAGS):
                    changed = modes[part] ^ self._modes[part]
                    real[part] = real[part] & ~changed | modes[part] & changed
                for index in (termios.VMIN, termios.VTIME):
                    real[_CHARACTERS][index] = modes[_CHARACTERS][index]
                self._modes = modes
                termios.tcsetattr(self.target, termios.TCSANOW, real)
