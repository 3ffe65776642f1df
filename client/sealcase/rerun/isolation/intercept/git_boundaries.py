"""Shows git where the sealed run's file systems began. It looks for a repository no further up, and says so."""

import struct
from collections.abc import Sequence
from functools import partial

from sealcase.host.ptrace.proc_files import program_name
from sealcase.host.ptrace.syscalls import Architecture
from sealcase.host.ptrace.tracee import Syscall, Tracee
from sealcase.rerun.isolation.intercept.handler import AfterCall, Handler, Watcher

# For each call, the argument that points to the path. The next one points to the result.
_PATH_ARGUMENT = {"stat": 0, "newfstatat": 1}
# It comes first in `struct stat`.
_DEVICE = struct.Struct("Q")
# Git searches as it starts.
_CALLS_WATCHED = 1000


class GitBoundaries(Handler):
    def __init__(self, folders: Sequence[bytes], architecture: Architecture) -> None:
        self._folders = folders
        numbers = architecture.numbers
        self._path_arguments = {numbers[call]: index for call, index in _PATH_ARGUMENT.items() if call in numbers}

    def watcher_for(self, tracee: Tracee) -> Watcher | None:
        if program_name(tracee.tid) != "git":
            return None
        return _Search(tracee, self._folders, self._path_arguments)


class _Search(Watcher):
    def __init__(self, tracee: Tracee, folders: Sequence[bytes], path_arguments: dict[int, int]) -> None:
        self._tracee = tracee
        self._folders = folders
        self._path_arguments = path_arguments
        self._calls = 0

    def before_call(self, call: Syscall) -> AfterCall | None:
        self._calls += 1
        self.is_done = self._calls >= _CALLS_WATCHED
        index = self._path_arguments.get(call.number)
        if index is None:
            return None
        path = self._tracee.read_string(call.arguments[index]) or b""
        depth = sum((path + b"/").startswith(folder + b"/") for folder in self._folders)
        return partial(self._show_another_device, call.arguments[index + 1], depth) if depth else None

    def _show_another_device(self, address: int, depth: int) -> None:
        if self._tracee.result() == 0:
            (device,) = _DEVICE.unpack(self._tracee.read(address, _DEVICE.size))
            self._tracee.write(address, _DEVICE.pack(device + depth))
