"""Gives an attempt standard streams of the kinds that the sealed run had."""

import os
import selectors
import termios
from contextlib import ExitStack
from pathlib import Path

from sealcase.format.predicate import Context
from sealcase.host.terminal import open_terminal

_END_OF_INPUT = b"\x04"
_PIECE_BYTES = 1 << 16
_POLL_SECONDS = 0.005
UNCUT = "uncut"
"""The folder beside the streams, in which a tracer keeps what each `tail` was given."""


class Streams:
    """Feeds `folder/stdin` to a command, and fills `folder/stdout` and `folder/stderr`, until `stack` is closed."""

    def __init__(self, folder: Path, context: Context, stack: ExitStack) -> None:
        self.folder = folder
        self.context = context
        self.stack = stack
        self.written = 0
        self._fed = 0
        self._wakes_on_exit = False
        self._selector = stack.enter_context(selectors.DefaultSelector())
        self._open: set[int] = set()
        stack.callback(lambda: self._close(*self._open))
        self.child_ends = (self._open_input(), self._open_output("stdout"), self._open_output("stderr"))

    def close_child_ends(self) -> None:
        """Closes our copies of the command's ends, once it has its own."""
        self._close(*self.child_ends)

    def wake_on(self, pidfd: int) -> None:
        """Makes `pump` return as soon as a process exits. Takes over the descriptor."""
        self._open.add(pidfd)
        self._selector.register(pidfd, selectors.EVENT_READ)
        self._wakes_on_exit = True

    def pump(self, seconds: float) -> bool:
        """Moves the bytes that are ready, waiting at most so long. Returns whether any output moved."""
        if not self._wakes_on_exit:
            seconds = min(seconds, _POLL_SECONDS)
        moved = False
        for key, _ in self._selector.select(seconds):
            if key.events == selectors.EVENT_WRITE:
                self._feed(key.fd, key.data)
            elif key.data is not None:
                moved = True
                try:
                    data = os.read(key.fd, _PIECE_BYTES)
                except OSError:
                    # On Linux, a terminal whose other end is closed fails instead of ending.
                    data = b""
                self.written += key.data.write(data)
                if not data:
                    self._selector.unregister(key.fd)
        return moved

    def _open_input(self) -> int:
        kind = self.context.stdin
        if kind == "terminal":
            ours, theirs = self._open_terminal()
            # Nobody types here, so a prompt must not wait for ever.
            os.write(ours, _END_OF_INPUT * 64)
            return theirs
        is_pipe = kind in ("pipe", "open_pipe")
        file = os.open(self.folder / "stdin" if is_pipe or kind == "file" else os.devnull, os.O_RDONLY)
        self._open.add(file)
        if not is_pipe:
            return file
        theirs, ours = os.pipe()
        self._open |= {theirs, ours}
        os.set_blocking(ours, False)
        self._selector.register(ours, selectors.EVENT_WRITE, file)
        return theirs

    def _open_output(self, name: str) -> int:
        if self.context.terminal and name in self.context.terminal.streams:
            ours, theirs = self._open_terminal()
        else:
            ours, theirs = os.pipe()
            self._open |= {ours, theirs}
        self._selector.register(ours, selectors.EVENT_READ, self.stack.enter_context((self.folder / name).open("wb")))
        return theirs

    def _open_terminal(self) -> tuple[int, int]:
        ours, theirs = open_terminal()
        self._open |= {ours, theirs}
        if self.context.terminal:
            termios.tcsetwinsize(ours, (self.context.terminal.rows, self.context.terminal.columns))
        return ours, theirs

    def _feed(self, pipe: int, file: int) -> None:
        data = os.pread(file, _PIECE_BYTES, self._fed)
        try:
            if data:
                self._fed += os.write(pipe, data)
                return
        except BlockingIOError:
            return
        except BrokenPipeError:
            pass
        self._selector.unregister(pipe)
        # The sealed run never saw the end of an open pipe.
        if self.context.stdin != "open_pipe":
            self._close(pipe)

    def _close(self, *descriptors: int) -> None:
        for descriptor in self._open.intersection(descriptors):
            self._open.remove(descriptor)
            os.close(descriptor)
