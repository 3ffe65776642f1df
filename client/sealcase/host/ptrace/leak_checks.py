"""Stands in for ptrace while LeakSanitizer checks a process, since the kernel gives a thread only one tracer.

To look for leaks, a process starts a helper that shares its memory and that no tracer may follow. The helper attaches
to each of the process's threads, reads its registers, and lets it go. We follow the helper anyway, and stop the threads
for it. It is served only for the process whose memory it has, so it learns nothing that the process doesn't know.
"""

import errno
import os
import signal
import struct
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from sealcase.host.ptrace import tracee
from sealcase.host.ptrace.proc_files import labelled_numbers, namespace_ids
from sealcase.host.ptrace.seccomp import TRACE, Condition, Rule
from sealcase.host.ptrace.syscalls import Architecture
from sealcase.host.ptrace.tracee import Tracee, as_int

CLONE_UNTRACED = 0x00800000
# With CLONE_VM, CLONE_FS and CLONE_FILES.
HELPER_FLAGS = CLONE_UNTRACED | 0x700

# From `linux/ptrace.h`.
_KILL = 8
_GET_REGISTERS = 12
_ATTACH = 16
_DETACH = 17
_REQUESTS = (_KILL, _GET_REGISTERS, _ATTACH, _DETACH, tracee.GET_REGISTER_SET)

RULES = (
    Rule("clone", TRACE, Condition(0, HELPER_FLAGS)),
    Rule("wait4", TRACE, Condition(2, tracee.WAIT_ALL)),
    *(Rule("ptrace", TRACE, Condition(0, request)) for request in _REQUESTS),
)

_STOPPED_BY_ATTACH = struct.pack("i", signal.SIGSTOP << 8 | 0x7F)
# x86-64's largest set has 11 KB.
_MAX_REGISTER_BYTES = 1 << 16

_Stop = tuple[Tracee, int]
"""A thread, and the wait status with which it stopped."""


class _Attach(NamedTuple):
    """An attach that is under way. The helper is held in its call until the thread has stopped."""

    helper: _Stop
    known_as: int
    """The thread's id in the helper's namespace."""
    tid: int


class _Check:
    """It is no dataclass, since every sealed command would wait for that module to load."""

    def __init__(self, pid: int) -> None:
        self.pid = pid
        """The process that is checked."""
        self.stopped: dict[int, _Stop] = {}
        """By the id that the helper knows the thread by."""
        self.attach: _Attach | None = None


class LeakChecks:
    """A call that it has answered goes on to the tracer as a skipped one."""

    def __init__(self, architecture: Architecture) -> None:
        self.released: deque[_Stop] = deque()
        """The stops that it held, and that are the tracer's to handle now."""
        self._audit_code = architecture.audit_code
        self._calls = {architecture.numbers[rule.call]: rule.call for rule in RULES}
        self._starting_helpers: set[int] = set()
        self._checks: dict[int, _Check] = {}
        """By the helper's id."""

    @property
    def is_busy(self) -> bool:
        """While it is not, a tracer may spare it all stops, and call `before_clone` at each `clone`."""
        return bool(self._checks or self._starting_helpers)

    def before_clone(self, parent: Tracee, flags: int) -> None:
        """Changes the `clone` that starts a helper, so that we can follow."""
        if flags == HELPER_FLAGS:
            parent.set_argument(0, HELPER_FLAGS & ~CLONE_UNTRACED)
            self._starting_helpers.add(parent.tid)

    def holds(self, thread: Tracee, status: int) -> bool:
        """Takes each stop. If it returns True, the stop is not to be handled until it is among the `released`."""
        event = tracee.stop_event(status)
        # The thread may have been killed, and its end is then still to be reported.
        with suppress(OSError, ValueError):
            if thread.tid in self._starting_helpers:
                self._after_clone(thread, event)
            if event == tracee.EXEC:
                self._forget_process(thread.tid)
            elif event == tracee.SECCOMP and self._holds_call(thread, status):
                return True
        return self._holds_for_helper(thread, status)

    def on_end(self, tid: int) -> None:
        self._starting_helpers.discard(tid)
        self._forget_process(tid)
        for check in self._checks.values():
            check.stopped = {known_as: stop for known_as, stop in check.stopped.items() if stop[0].tid != tid}
            if check.attach and check.attach.tid == tid:
                self._finish_attach(check, -errno.ESRCH)

    def _holds_call(self, thread: Tracee, status: int) -> bool:
        audit_code, number, arguments = thread.syscall()
        call = self._calls.get(number)
        if call is None or audit_code != self._audit_code:
            return False
        check = self._checks.get(thread.tid)
        if call == "clone":
            self.before_clone(thread, arguments[0])
        elif check and call == "wait4" and as_int(arguments[0]) in check.stopped:
            thread.write(arguments[1], _STOPPED_BY_ATTACH)
            thread.skip_call(as_int(arguments[0]))
        elif check and call == "ptrace" and arguments[0] in _REQUESTS:
            try:
                self._serve(check, (thread, status), arguments[0], as_int(arguments[1]), *arguments[2:4])
            except OSError as error:
                thread.skip_call(-(error.errno or errno.EIO))
            return check.attach is not None
        return False

    def _after_clone(self, parent: Tracee, event: int) -> None:
        self._starting_helpers.remove(parent.tid)
        if event == tracee.CLONE:
            ((pid,),) = labelled_numbers(parent.tid, "status", b"Tgid")
            self._checks[parent.event_message()] = _Check(pid)
            parent.set_argument(0, HELPER_FLAGS)

    def _forget_process(self, pid: int) -> None:
        """After an exec or an end, on either side, a helper no longer shares the process's memory."""
        self._end_check(pid)
        for helper in [helper for helper, check in self._checks.items() if check.pid == pid]:
            # The threads that we held have ended.
            self._checks[helper].stopped.clear()
            self._end_check(helper)

    def _serve(self, check: _Check, stop: _Stop, request: int, known_as: int, address: int, data: int) -> None:
        helper, _ = stop
        if request == _ATTACH and known_as not in check.stopped:
            tid = _living_thread(check.pid, known_as)
            Tracee(tid).interrupt()
            check.attach = _Attach(stop, known_as, tid)
            return
        if request == _ATTACH or known_as not in check.stopped:
            raise OSError(errno.EPERM if request == _ATTACH else errno.ESRCH, "")
        thread, _ = check.stopped[known_as]
        if request == _DETACH:
            self.released.append(check.stopped.pop(known_as))
        elif request == _KILL:
            os.kill(check.pid, signal.SIGKILL)
        elif request == _GET_REGISTERS:
            helper.write(data, thread.register_set(tracee.GENERAL_REGISTERS, _MAX_REGISTER_BYTES))
        else:
            # `data` points to a buffer's address and length, and the kernel cuts that length down to the set's.
            buffer, size = struct.unpack("QQ", helper.read(data, 16).ljust(16, b"\0"))
            registers = thread.register_set(address, min(size, _MAX_REGISTER_BYTES))
            helper.write(buffer, registers)
            helper.write(data + 8, struct.pack("Q", len(registers)))
        helper.skip_call(0)

    def _holds_for_helper(self, thread: Tracee, status: int) -> bool:
        """Any stop will do, also one that came before the one that we asked for."""
        for check in self._checks.values():
            if check.attach and check.attach.tid == thread.tid:
                check.stopped[check.attach.known_as] = (thread, status)
                self._finish_attach(check, 0)
                return True
        return False

    def _finish_attach(self, check: _Check, result: int) -> None:
        assert check.attach
        stop, check.attach = check.attach.helper, None
        with suppress(ProcessLookupError):
            stop[0].skip_call(result)
            self.released.append(stop)

    def _end_check(self, helper: int) -> None:
        check = self._checks.pop(helper, None)
        if check:
            self.released.extend(check.stopped.values())
            if check.attach:
                self._finish_attach(check, -errno.ESRCH)


def _living_thread(pid: int, known_as: int) -> int:
    """Returns our id of one of a process's threads, given its id in that process's namespace."""
    for tid in map(int, os.listdir(f"/proc/{pid}/task")):
        with suppress(FileNotFoundError, ProcessLookupError):
            if namespace_ids(tid)[-1] == known_as and not _has_ended(tid):
                return tid
    raise OSError(errno.EPERM, "")


def _has_ended(tid: int) -> bool:
    """A first thread that has ended stays listed until the last has, and would never stop."""
    return b"\nState:\tZ" in Path(f"/proc/{tid}/status").read_bytes()
