"""Passes a command's standard output and error on, and keeps a copy of each."""

import errno
import fcntl
import os
import select
import sys
import termios
import threading
import tty
from collections.abc import Sequence
from contextlib import suppress

from sealcase.capture.process.spool import Spool, write_all
from sealcase.host.terminal import open_terminal

# More than a pipe or a terminal holds, so this covers all that was written before the command ended.
_LAST_BYTES = (1 << 20) + (1 << 16)


class OutputTap:
    """Gives the command a terminal when `target` is one, else a pipe.

    The command keeps our controlling terminal and process group, so Ctrl-C, Ctrl-Z and prompts work as ever.
    """

    def __init__(self, target: int, spool: Spool) -> None:
        self.target = target
        self.spool = spool
        self.is_terminal = os.isatty(target)
        if self.is_terminal:
            self.source, self.child_end = open_terminal()
            self._modes = termios.tcgetattr(self.source)
        else:
            self.source, self.child_end = os.pipe()
        self.is_open = True
        self.problem: str | None = None
        """Why the output could not be passed on, unless its reader just left."""
        self.is_cut_off = False
        """Whether its reader left while the command could still write, as `head` does."""
        self.resize()

    def resize(self) -> None:
        if self.is_terminal and self.is_open:
            with suppress(OSError):
                size = fcntl.ioctl(self.target, termios.TIOCGWINSZ, bytes(8))
                fcntl.ioctl(self.source, termios.TIOCSWINSZ, size)

    def pass_on(self) -> int:
        """Moves one piece, and returns its size. Zero means that the stream is closed."""
        try:
            data = os.read(self.source, 1 << 16)
        except OSError:
            # This is how a terminal says that its last writer has left.
            data = b""
        self.spool.write(data)
        if data and self.is_terminal:
            self._mirror_modes()
        try:
            write_all(self.target, data)
        except OSError as error:
            if error.errno == errno.EPIPE:
                self.is_cut_off = not self._keep_the_rest()
            else:
                self.problem = error.strerror
            # Closing our end lets the command find out, as it would have, that it can't write any more.
            data = b""
        if not data:
            self.is_open = False
            os.close(self.source)
        return len(data)

    def _keep_the_rest(self) -> bool:
        """Keeps what the command has written by now. Returns whether it has closed the stream too."""
        os.set_blocking(self.source, False)
        with suppress(OSError):
            # One read empties a pipe, and a second finds its end. More would keep an endless writer going.
            for _ in range(2):
                data = os.read(self.source, _LAST_BYTES)
                if not data:
                    return True
                self.spool.write(data)
        return False

    def _mirror_modes(self) -> None:
        """Repeats on the real terminal the input modes that the command changed on ours.

        curses sets the modes through standard output, but reads keys from the real terminal.
        """
        with suppress(termios.error):
            modes = termios.tcgetattr(self.source)
            if modes != self._modes:
                real = termios.tcgetattr(self.target)
                for part in (tty.IFLAG, tty.LFLAG):
                    changed = modes[part] ^ self._modes[part]
                    real[part] = (real[part] & ~changed) | (modes[part] & changed)
                for index in (termios.VMIN, termios.VTIME):
                    real[tty.CC][index] = modes[tty.CC][index]
                self._modes = modes
                termios.tcsetattr(self.target, termios.TCSANOW, real)


class Pump:
    """Passes on the streams that go to one place, in the order in which they came to hold something.

    Make it before the command starts. Two pipes can't keep the order of writes that alternate faster than we read.
    """

    def __init__(self, taps: Sequence[OutputTap]) -> None:
        self._taps = {tap.source: tap for tap in taps}
        self._wake_reader, self._wake_writer = os.pipe()
        self._thread = threading.Thread(target=self._pump, daemon=True)
        if sys.platform == "linux":
            self._arrivals = select.epoll()
            for source in self._taps:
                self._arrivals.register(source, select.EPOLLIN | select.EPOLLONESHOT)

    def start(self) -> None:
        for tap in self._taps.values():
            os.close(tap.child_end)
        self._thread.start()

    def finish(self) -> list[tuple[int, int]]:
        """Passes on what the command wrote. Returns our end and the target of each stream that a child still holds."""
        os.close(self._wake_writer)
        self._thread.join()
        os.close(self._wake_reader)
        if sys.platform == "linux":
            self._arrivals.close()
        return [(tap.source, tap.target) for tap in self._taps.values()]

    def _pump(self) -> None:
        # Once the command has ended, a child that writes on and on must not keep us here.
        last_bytes = _LAST_BYTES * len(self._taps)
        while self._taps and last_bytes > 0:
            ready, _, _ = select.select([*self._taps, self._wake_reader], [], [])
            if ready == [self._wake_reader]:
                return
            for source in self._in_order(ready):
                size = self._taps[source].pass_on()
                if self._wake_reader in ready:
                    last_bytes -= size
                if not size:
                    del self._taps[source]
                elif sys.platform == "linux":
                    self._arrivals.modify(source, select.EPOLLIN | select.EPOLLONESHOT)

    def _in_order(self, ready: list[int]) -> list[int]:
        if sys.platform == "linux":
            # Unlike select, epoll lists descriptors in the order in which they turned readable.
            ready = [source for source, _ in self._arrivals.poll(0)]
        return [source for source in ready if source in self._taps]


def pumps_for(first: OutputTap, second: OutputTap) -> list[Pump]:
    """Gives streams that go to different places a pump each, so that neither waits for the other's reader."""
    with suppress(OSError):
        if os.path.sameopenfile(first.target, second.target):
            return [Pump([first, second])]
    return [Pump([first]), Pump([second])]
