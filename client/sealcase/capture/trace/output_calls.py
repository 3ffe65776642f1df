"""Reads what test runners write to their standard streams.

An agent's commands write to the agent, which may pass on a part of it, or something else. So only a recorded run stops
at these calls.
"""

import struct
from collections.abc import Iterable

from sealcase.capture.trace.runner_watch import RunnerWatch
from sealcase.capture.trace.thread import Arguments, Handler, Thread
from sealcase.host.ptrace.seccomp import ALLOW, TRACE, Condition, Rule
from sealcase.host.ptrace.tracee import as_int

_STREAMS = (1, 2)
_CALLS = ("write", "writev")
_IOVEC = struct.Struct("qq")
# The kernel's own limit.
_MAX_IOVECS = 1024

OUTPUT_RULES = (
    *(Rule(call, TRACE, Condition(0, stream)) for call in _CALLS for stream in _STREAMS),
    *(Rule(call, ALLOW) for call in _CALLS),
)


class OutputCalls:
    def __init__(self, runners: RunnerWatch) -> None:
        self._runners = runners

    def handlers(self) -> dict[str, Handler]:
        return {"write": self._write, "writev": self._writev}

    def _write(self, thread: Thread, arguments: Arguments) -> None:
        if self._is_wanted(thread, arguments):
            self._await_result(thread, as_int(arguments[0]), [(arguments[1], arguments[2])])

    def _writev(self, thread: Thread, arguments: Arguments) -> None:
        if self._is_wanted(thread, arguments) and 0 < as_int(arguments[2]) <= _MAX_IOVECS:
            vector = thread.read(arguments[1], as_int(arguments[2]) * _IOVEC.size)
            if len(vector) % _IOVEC.size == 0:
                self._await_result(thread, as_int(arguments[0]), _IOVEC.iter_unpack(vector))

    def _is_wanted(self, thread: Thread, arguments: Arguments) -> bool:
        return self._runners.is_runner(thread.pid) and as_int(arguments[0]) in _STREAMS

    def _await_result(self, thread: Thread, stream: int, buffers: Iterable[tuple[int, int]]) -> None:
        """A write to a full pipe takes only a part, and the rest comes again."""

        def on_return(written: int) -> None:
            for address, size in buffers:
                if written > 0 and size > 0:
                    self._runners.on_write(thread.pid, stream, thread.read(address, min(size, written)))
                    written -= size

        thread.on_return = on_return
