"""Keeps what each `tail` was given, so that the comparison can look at the part that it cut off."""

import os
from functools import partial

from sealcase.host.ptrace.proc_files import program_name
from sealcase.host.ptrace.syscalls import Architecture
from sealcase.host.ptrace.tracee import Syscall, Tracee, as_int, borrow_descriptor
from sealcase.rerun.isolation.intercept.handler import AfterCall, Handler, Watcher

_MAX_INPUTS = 32
_MAX_BYTES = 8 << 20


class TailInputs(Handler):
    """Writes each input to a file of its own in `folder`, which the command can't see. It changes no call."""

    def __init__(self, folder: bytes, architecture: Architecture) -> None:
        self._architecture = architecture
        self._paths = iter([b"%b/%d" % (folder, number) for number in range(_MAX_INPUTS)])

    def watcher_for(self, tracee: Tracee) -> Watcher | None:
        if program_name(tracee.tid) != "tail":
            return None
        path = next(self._paths, None)
        return _Tail(tracee, path, self._architecture) if path else None


class _Tail(Watcher):
    """Keeps the first input of one `tail`."""

    def __init__(self, tracee: Tracee, path: bytes, architecture: Architecture) -> None:
        self._tracee = tracee
        self._path = path
        self._calls = architecture.numbers
        self._size = 0

    def before_call(self, call: Syscall) -> AfterCall | None:
        descriptor = as_int(call.arguments[0])
        if call.number == self._calls["read"] and descriptor == 0:
            return partial(self._keep_what_was_read, call.arguments[1])
        # It reads a file from the end, and only as much as it prints.
        if call.number == self._calls["lseek"] and call.arguments[1:3] == [0, os.SEEK_END]:
            return partial(self._keep_file, descriptor)
        return None

    def _keep_what_was_read(self, buffer: int) -> None:
        size = max(self._tracee.result() or 0, 0)
        self._size += size
        # An input that is too long loses its end, and so matches no output.
        self.is_done = self._size > _MAX_BYTES
        if not self.is_done:
            self._add(self._tracee.read(buffer, size))

    def _keep_file(self, descriptor: int) -> None:
        size = self._tracee.result() or 0
        # A pipe has no end to seek.
        self.is_done = size >= 0
        if 0 < size <= _MAX_BYTES - self._size:
            # With the command's own descriptor, we can read no more than it can.
            with open(borrow_descriptor(self._tracee.tid, descriptor), "rb", buffering=0) as file:
                self._add(os.pread(file.fileno(), size, 0))

    def _add(self, data: bytes) -> None:
        os.makedirs(os.path.dirname(self._path), exist_ok=True)
        with open(self._path, "ab") as file:
            file.write(data)
