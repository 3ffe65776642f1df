"""Traces a command from inside a traced run, by asking the run's tracer. `relay.py` is the other side.

A request is a `ptrace` call with a number that the kernel doesn't know. So without such a tracer it just fails, and a
sandbox that forbids ptrace forbids this too.
"""

import ctypes
import os
import signal
from contextlib import suppress

from sealcase.host.ptrace.seccomp import TRACE, Condition, Rule
from sealcase.host.ptrace.syscalls import native_architecture
from sealcase.host.ptrace.tracee import Tracee, make_syscall

MARK = 0x5EA10000
MARK_BITS = 0xFFFF0000
RULE = Rule("ptrace", TRACE, Condition(0, MARK, MARK_BITS))

# The requests beside ptrace's own.
GREET = 0x5000
ALLOW_TRACER = 0x5001
WAIT = 0x5002
READ = 0x5003
WRITE = 0x5004
SET_ARGUMENT = 0x5005
ADD_VARIABLE = 0x5006

MAX_BYTES = 1 << 20
"""One request moves no more."""
WAKE_UP = signal.SIGCHLD
_PATH_MAX = 4096


def is_request(first_argument: int) -> bool:
    """Tells whether a `ptrace` call is meant for a relay."""
    return first_argument & MARK_BITS == MARK


def greet() -> bytes | None:
    """Tells the tracer around us that we are Sealcase. Returns None if there is none that will serve us.

    Otherwise returns where it has git log its reads from packs, which is empty if it doesn't.
    """
    answer = ctypes.create_string_buffer(_PATH_MAX)
    with suppress(OSError):
        _ask(GREET, 0, ctypes.addressof(answer), _PATH_MAX)
        return answer.value
    return None


def allow_tracer(pid: int) -> None:
    """Lets a process seize us."""
    _ask(ALLOW_TRACER, pid)


def wait() -> tuple[int, int]:
    """Does what `os.waitpid` does for a tracer. The caller must have blocked `WAKE_UP`."""
    status = ctypes.c_int()
    while True:
        tid = _ask(WAIT, 0, ctypes.addressof(status))
        if tid:
            return tid, status.value
        signal.sigwaitinfo([WAKE_UP])


class RelayedTracee(Tracee):
    """It stops only for calls, births and execs. Its calls can't be skipped, nor their results changed."""

    def read(self, address: int, size: int) -> bytes:
        buffer = ctypes.create_string_buffer(max(0, min(size, MAX_BYTES)))
        count = _ask(READ, self.tid, ctypes.addressof(buffer), len(buffer), address)
        data = buffer.raw[:count]
        if count == MAX_BYTES < size:
            return data + self.read(address + count, size - count)
        return data

    def write(self, address: int, data: bytes) -> None:
        self._send(WRITE, data, address)

    def add_variable(self, assignment: bytes) -> None:
        self._send(ADD_VARIABLE, assignment)

    def set_argument(self, index: int, value: int) -> None:
        _ask(SET_ARGUMENT, self.tid, index, value)

    def _send(self, request: int, data: bytes, address: int = 0) -> None:
        buffer = ctypes.create_string_buffer(data)
        _ask(request, self.tid, ctypes.addressof(buffer), len(data), address)

    def _request(self, request: int, address: int, data: int) -> None:
        _ask(request, self.tid, address, data)


def _ask(request: int, tid: int, first: int = 0, second: int = 0, third: int = 0) -> int:
    architecture = native_architecture()
    if architecture is None:
        raise OSError(0, f"ptrace is not known on {os.uname().machine}")
    return make_syscall(architecture.numbers["ptrace"], MARK | request, tid, first, second, third)
