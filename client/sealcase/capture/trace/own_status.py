"""Tells a program that reads its own status that it has no tracer.

It would take us for a debugger. doctest, for C++, then traps at a failed assertion, which kills it.
"""

import re

from sealcase.capture.trace.thread import RelayedThread, Thread
from sealcase.host.ptrace.syscalls import native_architecture
from sealcase.host.ptrace.tracee import Syscall, as_int

OWN_STATUS = ("/proc/self/status", "/proc/thread-self/status")
_TRACER = re.compile(rb"(?<=\nTracerPid:\t)\d+(?=\n)")
_CALLS_WATCHED = 20


def hide_tracer(thread: Thread, descriptor: int) -> None:
    """Call it when a thread has opened one of `OWN_STATUS`. Only its first read is changed."""
    architecture = native_architecture()
    # A nested run must know that it is traced. Its command is told by the outermost tracer.
    if architecture is None or thread.on_call or thread.process.is_sealcase or isinstance(thread, RelayedThread):
        return
    calls_left = _CALLS_WATCHED

    def on_call(call: Syscall) -> None:
        nonlocal calls_left
        calls_left -= 1
        is_read = call.number == architecture.numbers["read"] and as_int(call.arguments[0]) == descriptor
        if is_read:
            thread.on_return = lambda size: _rewrite(thread, call.arguments[1], size)
        if is_read or not calls_left:
            thread.on_call = None

    thread.on_call = on_call


def _rewrite(thread: Thread, buffer: int, size: int) -> None:
    if found := _TRACER.search(thread.read(buffer, max(size, 0))):
        # The length stays, since a reader may seek back. doctest goes by the first digit.
        thread.write(buffer + found.start(), b"0".ljust(len(found[0])))
