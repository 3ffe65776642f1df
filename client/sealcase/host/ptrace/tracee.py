"""Controls one traced thread. The constants are from `linux/ptrace.h`.

All calls for a tracee must come from the thread that seized it. Any of them raises `ProcessLookupError` if the tracee
was killed meanwhile; its death then still shows in `os.waitpid(-1, WAIT_ALL)`.
"""

import ctypes
import errno
import os
import signal
import struct
from collections.abc import Sequence
from typing import NamedTuple

from sealcase.host.ptrace.syscalls import ARM64, X86_64, native_architecture

WAIT_ALL = 0x40000000
"""Has `os.waitpid` report threads as well as processes."""

# What `stop_event` returns.
SIGNAL = 0
FORK = 1
VFORK = 2
CLONE = 3
EXEC = 4
SECCOMP = 7
STOP = 128
"""A new tracee's first stop, a stop by job control, or the end of one."""
SYSCALL = 256
"""The entry to a call or the return from it, after `resume_to_syscall`."""

SKIPPED = -1
"""The number of a call after `skip_call`."""

# Requests.
CONTINUE = 7
TO_SYSCALL = 24
GET_EVENT_MESSAGE = 0x4201
GET_REGISTER_SET = 0x4204
_SET_REGISTER_SET = 0x4205
SEIZE = 0x4206
_INTERRUPT = 0x4207
_LISTEN = 0x4208
GET_SYSCALL_INFO = 0x420E
_O_TRACESYSGOOD = 1
_O_EXITKILL = 1 << 20
_OPTIONS = _O_TRACESYSGOOD | _O_EXITKILL | sum(1 << event for event in (FORK, VFORK, CLONE, EXEC, SECCOMP))
_PR_SET_PTRACER = 0x59616D61
_JOB_CONTROL = (signal.SIGSTOP, signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU)

# Views of `struct ptrace_syscall_info`.
_INFO_SIZE = 88
_INFO_CALL = struct.Struct("4xI16xq6q")
_INFO_RESULT = struct.Struct("B23xq")
_INFO_STACK = struct.Struct("16xQ")
_OP_EXIT = 2

# Sets of registers, from `linux/elf.h`, and positions in x86-64's `struct user_regs_struct`.
GENERAL_REGISTERS = 1
_NT_ARM_SYSTEM_CALL = 0x404
_RAX = 10
_ORIG_RAX = 15
_RSP = 19
_ARM64_SP = 31
_X86_ARGUMENTS = (14, 13, 12, 7, 9, 8)
_MAX_REGISTERS = 34

# A pointer's top byte is no part of its address. On arm64 it may hold a tag, which the kernel ignores in a call.
_ADDRESS_BITS = (1 << 56) - 1

_PATH_MAX = 4096
_USUAL_PATH = 256

_libc = ctypes.CDLL(None, use_errno=True)
_ptrace = _libc.ptrace
_ptrace.argtypes = (ctypes.c_long,) * 4
_ptrace.restype = ctypes.c_long
_answer = ctypes.create_string_buffer(_INFO_SIZE)
_ANSWER_ADDRESS = ctypes.addressof(_answer)


class Syscall(NamedTuple):
    audit_code: int
    number: int
    arguments: list[int]
    """Six signed 64-bit values. Pass one that the call declares as `int` through `as_int`."""


def as_int(argument: int) -> int:
    """Returns an argument's low 32 bits, signed. The rest of its register may hold anything."""
    return ((argument & 0xFFFFFFFF) ^ 0x80000000) - 0x80000000


def allow_tracer(pid: int) -> None:
    """Lets a process that is not our ancestor seize us, which Yama would refuse. Without Yama it does nothing."""
    _libc.prctl(_PR_SET_PTRACER, *map(ctypes.c_ulong, (pid, 0, 0, 0)))


def borrow_descriptor(pid: int, descriptor: int) -> int:
    """Returns a descriptor of our own for what a traced process has open. It needs Linux 5.6."""
    # These two calls have the same numbers on every processor.
    process = make_syscall(X86_64.numbers["pidfd_open"], pid, 0)
    try:
        return make_syscall(X86_64.numbers["pidfd_getfd"], process, descriptor, 0)
    finally:
        os.close(process)


def make_syscall(*arguments: int) -> int:
    """Makes a call of our own, given its number and arguments. Raises `OSError` if it fails."""
    result = int(_libc.syscall(*map(ctypes.c_long, arguments)))
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def stop_event(status: int) -> int:
    """Tells from a stopped tracee's wait status why it stopped."""
    if status >> 8 == signal.SIGTRAP | 0x80:
        return SYSCALL
    return status >> 16


class Tracee:
    """A thread that we trace. Apart from `seize`, `interrupt` and `close`, its methods need it to be stopped."""

    def __init__(self, tid: int) -> None:
        self.tid = tid
        self.is_stepped = False
        """Whether it must stop at each entry and return, however it is resumed. An inner tracer waits for that."""
        self.is_writing_the_rest = False
        """It must stop so too while we have it finish a write that a signal cut short."""
        self._memory: int | None = None

    def seize(self) -> None:
        """Traces the thread and all that it starts, without stopping it. They are killed if the tracer ends first."""
        self._request(SEIZE, 0, _OPTIONS)

    def interrupt(self) -> None:
        """Has the thread stop soon, wherever it is."""
        self._request(_INTERRUPT, 0, 0)

    def resume(self, signal_number: int = 0) -> None:
        must_stop = self.is_stepped or self.is_writing_the_rest
        self._request(TO_SYSCALL if must_stop else CONTINUE, 0, signal_number)

    def resume_to_syscall(self, signal_number: int = 0) -> None:
        """Resumes the thread until it next enters or leaves a call."""
        self._request(TO_SYSCALL, 0, signal_number)

    def pass_on(self, status: int, *, to_syscall: bool = False) -> None:
        """Ends any stop as if nobody traced: a signal is delivered, and a stopped job stays so until SIGCONT."""
        event = stop_event(status)
        if event == STOP and os.WSTOPSIG(status) in _JOB_CONTROL:
            self._request(_LISTEN, 0, 0)
            return
        signal_number = os.WSTOPSIG(status) if event == SIGNAL else 0
        if to_syscall:
            self.resume_to_syscall(signal_number)
        else:
            self.resume(signal_number)

    def event_message(self) -> int:
        """Returns the new thread's id after a fork or clone, and the id that the thread had before an exec."""
        self._request(GET_EVENT_MESSAGE, 0, _ANSWER_ADDRESS)
        return int(struct.unpack_from("Q", _answer)[0])

    def syscall(self) -> Syscall:
        """Returns the call that the thread is about to make. It needs Linux 5.3."""
        self._request(GET_SYSCALL_INFO, _INFO_SIZE, _ANSWER_ADDRESS)
        audit_code, number, *arguments = _INFO_CALL.unpack_from(_answer)
        return Syscall(audit_code, number, arguments)

    def result(self) -> int | None:
        """Returns what a call returned, a negative errno if it failed, or None if the thread is only entering it."""
        self._request(GET_SYSCALL_INFO, _INFO_SIZE, _ANSWER_ADDRESS)
        operation, value = _INFO_RESULT.unpack_from(_answer)
        return value if operation == _OP_EXIT else None

    def syscall_info(self) -> bytes:
        """Returns the kernel's `struct ptrace_syscall_info`."""
        self._request(GET_SYSCALL_INFO, _INFO_SIZE, _ANSWER_ADDRESS)
        return _answer.raw

    def stack_pointer(self) -> int:
        self._request(GET_SYSCALL_INFO, _INFO_SIZE, _ANSWER_ADDRESS)
        return int(_INFO_STACK.unpack_from(_answer)[0])

    def add_variable(self, assignment: bytes) -> None:
        """At the stop for an exec, adds `NAME=value` to the environment of the program that is about to start.

        Raises `OSError`, and changes nothing that the program sees, if its stack has no room.
        """
        # The stack begins with argc, and then argv, envp and the auxiliary vector, each ended by a null. Their texts
        # follow, that of argv[0] first.
        start = self.stack_pointer()
        count, first_text = struct.unpack("QQ", self.read(start, 16))
        vectors = self.read(start, first_text - start)
        text = assignment + b"\0"
        text_address = start - len(text)
        envp = 8 * (count + 2)
        extended = vectors[:envp] + struct.pack("Q", text_address) + vectors[envp:]
        new_start = (text_address - len(extended)) & ~15
        self.write(new_start, extended.ljust(text_address - new_start, b"\0") + text)
        self._set_register(_ARM64_SP if native_architecture() is ARM64 else _RSP, new_start)

    def skip_call(self, result: int) -> None:
        """At a seccomp stop, has the call return `result` without being made."""
        if native_architecture() is ARM64:
            self._transfer(_SET_REGISTER_SET, _NT_ARM_SYSTEM_CALL, (ctypes.c_int * 1)(SKIPPED))
        else:
            self._set_register(_ORIG_RAX, SKIPPED)
        self.set_result(result)

    def set_result(self, result: int) -> None:
        """At the return from a call, replaces what it returned."""
        self._set_register(0 if native_architecture() is ARM64 else _RAX, result)

    def set_argument(self, index: int, value: int) -> None:
        """Replaces an argument of the coming call. The program expects the old value back once the call returns."""
        self._set_register(index if native_architecture() is ARM64 else _X86_ARGUMENTS[index], value)

    def registers(self, count: int) -> list[int]:
        """Returns the first general registers, in the kernel's order."""
        registers = (ctypes.c_long * count)()
        self._transfer(GET_REGISTER_SET, GENERAL_REGISTERS, registers)
        return list(registers)

    def register_set(self, kind: int, size: int) -> bytes:
        """Returns one of the kernel's sets of registers, or its first `size` bytes."""
        words = (ctypes.c_long * (size // 8))()
        filled = self._transfer(GET_REGISTER_SET, kind, words)
        return bytes(words)[:filled]

    def set_registers(self, values: Sequence[int]) -> None:
        self._transfer(_SET_REGISTER_SET, GENERAL_REGISTERS, (ctypes.c_long * len(values))(*values))

    def read(self, address: int, size: int) -> bytes:
        """Returns memory, up to where it is mapped. Raises `PermissionError` if the process is not dumpable."""
        if not address:
            return b""
        try:
            return os.pread(self._open_memory(), size, address & _ADDRESS_BITS)
        except OSError as error:
            if error.errno in (errno.EIO, errno.EINVAL):
                return b""
            raise

    def read_string(self, address: int) -> bytes | None:
        """Returns the C string at an address, or None if the kernel would refuse it as a path."""
        for size in (_USUAL_PATH, _PATH_MAX):
            text, end, _ = self.read(address, size).partition(b"\0")
            if end:
                return text
        return None

    def write(self, address: int, data: bytes) -> None:
        """Changes memory. Raises `OSError` if the address is not mapped."""
        os.pwrite(self._open_memory(), data, address & _ADDRESS_BITS)

    def close(self) -> None:
        """Lets go of the thread's memory. Call it when the thread ends, and after an exec, which replaces that."""
        if self._memory is not None:
            os.close(self._memory)
            self._memory = None

    def _open_memory(self) -> int:
        if self._memory is None:
            self._memory = os.open(f"/proc/{self.tid}/mem", os.O_RDWR)
        return self._memory

    def _set_register(self, position: int, value: int) -> None:
        registers = (ctypes.c_long * _MAX_REGISTERS)()
        self._transfer(GET_REGISTER_SET, GENERAL_REGISTERS, registers)
        registers[position] = value
        self._transfer(_SET_REGISTER_SET, GENERAL_REGISTERS, registers)

    def _transfer(
        self, request: int, register_set: int, values: "ctypes.Array[ctypes.c_long] | ctypes.Array[ctypes.c_int]"
    ) -> int:
        """Returns how many bytes were moved. The kernel cuts the length down to that of the set."""
        vector = (ctypes.c_size_t * 2)(ctypes.addressof(values), ctypes.sizeof(values))
        self._request(request, register_set, ctypes.addressof(vector))
        return int(vector[1])

    def _request(self, request: int, address: int, data: int) -> None:
        if _ptrace(request, self.tid, address, data) < 0:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
