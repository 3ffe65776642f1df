"""Keeps what each `tail` was given, so that the comparison can look at the part that it cut off."""

import os
from functools import partial
from itertools import count

from sealcase.host.ptrace.proc_files import program_name
from sealcase.host.ptrace.syscalls import Architecture
from sealcase.host.ptrace.tracee import Syscall, Tracee, as_int, borrow_descriptor
from sealcase.rerun.isolation.intercept.handler import AfterCall, Handler, Watcher

_MAX_INPUTS = 32
_MAX_BYTES = 8 << 20


class TailInputs(Handler):
    """Writes each input to a file of its own in `folder`, which the command can't see. It changes no call."""

    def __init__(self, folder: bytes, architecture: Architecture) -> None:
        self._folder = folder
        self._calls = architecture.numbers
        self._numbers = count()

    def watcher_for(self, tracee: Tracee) -> Watcher | None:
        if program_name(tracee.tid) != "tail":
            return None
        return partial(self._before_call, tracee, next(self._numbers))

    def _before_call(self, tracee: Tracee, number: int, call: Syscall) -> AfterCall | None:
        descriptor = as_int(call.arguments[0])
        if call.number == self._calls["read"] and descriptor == 0:
            return partial(self._keep_what_was_read, tracee, number, call.arguments[1])
        # It reads a file from the end, and only as much as it prints.
        if call.number == self._calls["lseek"] and call.arguments[1:3] == [0, os.SEEK_END]:
            return partial(self._keep_file, tracee, descriptor)
        return None

    def _keep_what_was_read(self, tracee: Tracee, number: int, buffer: int) -> None:
        size = tracee.result() or 0
        if 0 < size <= _MAX_BYTES:
            self._add(number, tracee.read(buffer, size))

    def _keep_file(self, tracee: Tracee, descriptor: int) -> None:
        size = tracee.result() or 0
        if 0 < size <= _MAX_BYTES:
            # With the command's own descriptor, we can read no more than it can.
            with open(borrow_descriptor(tracee.tid, descriptor), "rb", buffering=0) as file:
                self._add(next(self._numbers), os.pread(file.fileno(), size, 0))

    def _add(self, number: int, data: bytes) -> None:
        """An input that is too long loses its end, and so matches no output."""
        if number < _MAX_INPUTS:
            os.makedirs(self._folder, exist_ok=True)
            with open(b"%b/%d" % (self._folder, number), "ab") as file:
                file.write(data[: _MAX_BYTES - file.tell()])
