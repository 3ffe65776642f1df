"""Keeps a signal that a program ignores from cutting its calls short, on x86-64.

The kernel drops such a signal, but wakes a traced thread for it. Most calls then go on by themselves. A write that has
begun returns what it has written so far. A call on a socket with a timeout fails with EINTR, and so does a wait for
events, signals or semaphores. SIGCHLD is enough.
"""

import errno
import os
import signal
from collections.abc import Callable
from contextlib import suppress

from sealcase.host.ptrace import tracee
from sealcase.host.ptrace.proc_files import signal_set
from sealcase.host.ptrace.syscalls import X86_64, Architecture
from sealcase.host.ptrace.tracee import Tracee
from sealcase.host.ptrace.x86_registers import Registers, read_registers

# Their second and third arguments are a buffer and its size.
_WRITES = {X86_64.numbers[call] for call in ("write", "sendto")}
# A socket's timeout then starts over.
_ON_SOCKETS = {
    X86_64.numbers[call]
    for call in "accept accept4 read readv recvfrom recvmmsg recvmsg sendmmsg sendmsg sendto write writev".split()
}
_SIGN_OF_AN_INT = 1 << 31
# The timeout of a wait must not start over, since an event loop's timers go by it. These tell that a call has none.
_IS_ENDLESS: dict[int, Callable[[Registers], bool]] = {
    X86_64.numbers["epoll_wait"]: lambda registers: bool(registers.r10 & _SIGN_OF_AN_INT),
    X86_64.numbers["epoll_pwait"]: lambda registers: bool(registers.r10 & _SIGN_OF_AN_INT),
    X86_64.numbers["epoll_pwait2"]: lambda registers: not registers.r10,
    X86_64.numbers["rt_sigtimedwait"]: lambda registers: not registers.rdx,
    X86_64.numbers["semtimedop"]: lambda registers: not registers.r10,
    X86_64.numbers["semop"]: lambda _: True,
}
_IGNORED_BY_DEFAULT = (signal.SIGCHLD, signal.SIGURG, signal.SIGWINCH)
# The write itself brings these about, and would again.
_FROM_A_WRITE = (signal.SIGPIPE, signal.SIGXFSZ)
# The kernel's ERESTARTNOHAND: with this result, it makes the call again unless a handler runs.
_AGAIN = -514
_STOPPED_WITHOUT_A_SIGNAL = 0x7F


class StraySignals:
    def __init__(self, architecture: Architecture) -> None:
        self._is_possible = architecture is X86_64
        self._cut_writes: dict[int, Registers] = {}
        """By each thread that is writing the rest: its registers when the write returned."""

    def on_stop(self, thread: Tracee, status: int) -> int:
        """Takes each stop before anyone else does, and returns the status with which they are to handle it."""
        event = tracee.stop_event(status)
        if event != tracee.SIGNAL and not self._cut_writes:
            return status
        # The thread may have been killed, and its end is then still to be reported.
        with suppress(OSError):
            if thread.tid in self._cut_writes:
                self._while_writing_the_rest(thread, event)
            if event == tracee.SIGNAL and self._is_possible and self._carries_on(thread, os.WSTOPSIG(status)):
                # Another thread could give it a handler before it is delivered.
                return _STOPPED_WITHOUT_A_SIGNAL
        return status

    def on_end(self, tid: int) -> None:
        self._cut_writes.pop(tid, None)

    def _carries_on(self, thread: Tracee, number: int) -> bool:
        """Has the thread's call go on, if this signal ended it for nothing."""
        registers = read_registers(thread)
        if registers is None or number in _FROM_A_WRITE:
            return False
        written = registers.rax
        has_failed = registers.rax == -errno.EINTR and _may_start_over(registers)
        is_cut = registers.orig_rax in _WRITES and 0 < written < registers.rdx
        if not (has_failed or is_cut) or not _ignores(thread, number):
            return False
        again = registers._replace(rax=_AGAIN)
        if is_cut:
            again = again._replace(rsi=registers.rsi + written, rdx=registers.rdx - written)
            self._cut_writes[thread.tid] = registers
            thread.is_writing_the_rest = True
        thread.set_registers(again)
        return True

    def _while_writing_the_rest(self, thread: Tracee, event: int) -> None:
        """Once that is over, gives the thread its own arguments back, and the sum of what it wrote."""
        more = thread.result() if event == tracee.SYSCALL else None
        # Another signal may come before the rest is begun. After an exec, this is another thread.
        if more is None and event not in (tracee.SIGNAL, tracee.EXEC):
            return
        registers = self._cut_writes.pop(thread.tid)
        thread.is_writing_the_rest = False
        if event != tracee.EXEC:
            thread.set_registers(registers._replace(rax=registers.rax + max(more or 0, 0)))


def _may_start_over(registers: Registers) -> bool:
    is_endless = _IS_ENDLESS.get(registers.orig_rax)
    return is_endless(registers) if is_endless else registers.orig_rax in _ON_SOCKETS


def _ignores(thread: Tracee, number: int) -> bool:
    if number in _IGNORED_BY_DEFAULT:
        return number not in signal_set(thread.tid, b"SigCgt")
    return number in signal_set(thread.tid, b"SigIgn")
