"""Lets a tracer among our tracees follow some of the others, though the kernel gives a thread only one tracer.

Each stop of a followed thread goes to the inner tracer first, and to us once that lets it go on. So we read each call
as it is really made, and nothing can be hidden from us. The inner tracer gets only what ptrace would give it: the calls
and memory of processes that agreed to it, and that have gained no privileges. It opens files by itself.
"""

import errno
import os
import signal
import struct
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from sealcase.host.ptrace import relayed, tracee
from sealcase.host.ptrace.proc_files import labelled_numbers, namespace_ids
from sealcase.host.ptrace.tracee import Tracee, as_int

_CAP_SYS_PTRACE = 1 << 19
_BIRTHS = (tracee.FORK, tracee.VFORK, tracee.CLONE)


@dataclass(eq=False)
class _InnerTracer:
    tid: int
    depth: int
    """The position of its process namespace among a thread's ids."""
    uid: int | None
    """Whose processes it may inspect. None stands for everyone's."""
    tracees: dict[int, int] = field(default_factory=dict)
    """Our id of each thread that it follows, by its own."""
    events: "deque[tuple[int, _Stop | int]]" = field(default_factory=deque)
    """What it has yet to hear: its id of a thread, with a stop or with the status of its end."""
    is_asleep: bool = False


@dataclass(eq=False)
class _Stop:
    thread: Tracee
    status: int
    waits_for: list[_InnerTracer]
    """Only the first of these knows of it."""
    message: list[int]
    """The ids of the thread that was born, or that made the exec."""
    is_told: bool = False


@dataclass
class _Followed:
    ids: list[int]
    """In each process namespace, from ours inwards."""
    tracers: list[_InnerTracer]
    """The innermost comes first."""
    stepping: set[_InnerTracer] = field(default_factory=set)
    """Those that want to see it enter and leave calls."""
    stop: _Stop | None = None


class Relay:
    """`pack_log` is the assignment by which we have git log its reads, if we do."""

    def __init__(self, pack_log: bytes = b"") -> None:
        self.released: deque[tuple[Tracee, int]] = deque()
        """The stops that are our own to handle now, each with its status."""
        self._pack_log = pack_log
        self._tracers: dict[int, _InnerTracer] = {}
        self._followed: dict[int, _Followed] = {}
        self._born_early: dict[int, list[int]] = {}
        """The ids of the followed threads that we met before their parent told of them."""
        self._offers: dict[tuple[str, int, int], int] = {}
        """By namespace, and the ids in it of a tracer and of a process that allows it: our id of that process."""

    def holds(self, thread: Tracee, status: int) -> bool:
        """Takes each stop. If it returns True, the stop is not to be handled until it is among the `released`."""
        event = tracee.stop_event(status)
        followed = self._followed.get(thread.tid)
        if followed is None and event == tracee.STOP and self._followed:
            self._adopt_early(thread.tid)
        if followed is None or event in (tracee.SIGNAL, tracee.STOP):
            return False
        try:
            message = self._message(thread, event, followed)
        except OSError:
            # It was killed, and its end is still to be reported.
            return False
        tracers = [each for each in followed.tracers if event != tracee.SYSCALL or each in followed.stepping]
        followed.stop = _Stop(thread, status, tracers, message)
        self._hand_on(followed)
        return True

    def on_end(self, tid: int, status: int) -> None:
        followed = self._followed.pop(tid, None)
        if followed:
            followed.stop = None
            for tracer in followed.tracers:
                tracer.tracees.pop(followed.ids[tracer.depth], None)
                self._tell(tracer, followed.ids[tracer.depth], status)
        if tid in self._tracers:
            self._drop(self._tracers.pop(tid))
        if self._offers:
            self._offers = {key: offered for key, offered in self._offers.items() if offered != tid}

    def serve(self, caller: Tracee, arguments: list[int]) -> None:
        """Answers a request, at the seccomp stop of its call. The caller chooses every argument."""
        try:
            result = self._answer(caller, arguments[0] & 0xFFFF, as_int(arguments[1]), *arguments[2:5])
        except OSError as error:
            result = -(error.errno or errno.EIO)
        except (ValueError, OverflowError, IndexError, struct.error):
            result = -errno.EINVAL
        caller.skip_call(result)

    def _answer(self, caller: Tracee, request: int, tid: int, first: int, second: int, third: int) -> int:
        if request == relayed.GREET:
            caller.write(first, self._pack_log.partition(b"=")[2][:second])
            return 0
        if request == relayed.ALLOW_TRACER:
            self._offers[_namespace(caller.tid, "pid"), tid, namespace_ids(caller.tid)[-1]] = caller.tid
            return 0
        if request == tracee.SEIZE:
            self._seize(caller.tid, tid)
            return 0
        tracer = self._tracers.get(caller.tid)
        if tracer is None:
            raise _error(errno.ECHILD)
        if request == relayed.WAIT:
            return self._next_event(tracer, caller, first)

        followed = self._followed.get(tracer.tracees.get(tid, 0))
        stop = followed.stop if followed else None
        if not (followed and stop and stop.is_told and stop.waits_for[0] is tracer):
            raise _error(errno.ESRCH)
        if request in (tracee.CONTINUE, tracee.TO_SYSCALL):
            if request == tracee.TO_SYSCALL:
                followed.stepping.add(tracer)
            else:
                followed.stepping.discard(tracer)
            del stop.waits_for[0]
            self._hand_on(followed)
            return 0
        if request == tracee.GET_EVENT_MESSAGE:
            caller.write(second, struct.pack("Q", stop.message[tracer.depth]))
            return 0
        if not _may_inspect(tracer, stop.thread.tid):
            raise _error(errno.EACCES)
        return self._inspect(caller, request, stop, first, second, third)

    def _inspect(self, caller: Tracee, request: int, stop: _Stop, first: int, second: int, third: int) -> int:
        thread = stop.thread
        if request == tracee.GET_SYSCALL_INFO:
            caller.write(second, thread.syscall_info())
            return 0
        # On arm64, the first argument's register holds the result too.
        if request == relayed.SET_ARGUMENT and 0 < first < 6:
            thread.set_argument(first, second)
            return 0
        if not 0 <= second <= relayed.MAX_BYTES:
            raise _error(errno.EPERM)
        if request == relayed.READ:
            data = thread.read(third, second)
            caller.write(first, data)
            return len(data)
        if request == relayed.WRITE:
            thread.write(third, caller.read(first, second))
            return 0
        if request == relayed.ADD_VARIABLE and tracee.stop_event(stop.status) == tracee.EXEC:
            assignment = caller.read(first, second)
            # Git keeps one log, and ours must not be turned off.
            if self._pack_log in (b"", assignment):
                thread.add_variable(assignment)
                return 0
        raise _error(errno.EPERM)

    def _seize(self, caller: int, wanted: int) -> None:
        ids = namespace_ids(caller)
        tid = self._offers.pop((_namespace(caller, "pid"), ids[-1], wanted), None)
        if tid is None or tid == caller or caller in self._tracers:
            raise _error(errno.EPERM)
        tracer = _InnerTracer(caller, len(ids) - 1, _inspectable_user(caller))
        if not _may_inspect(tracer, tid):
            raise _error(errno.EPERM)
        followed = self._followed.setdefault(tid, _Followed(namespace_ids(tid), []))
        followed.tracers.insert(0, tracer)
        tracer.tracees[wanted] = tid
        self._tracers[caller] = tracer

    def _next_event(self, tracer: _InnerTracer, caller: Tracee, address: int) -> int:
        """Writes a status, and returns the thread's id. That is 0 if nothing has happened."""
        while tracer.events:
            tid, event = tracer.events.popleft()
            if isinstance(event, _Stop):
                followed = self._followed.get(event.thread.tid)
                # The thread may have been killed meanwhile.
                if followed is None or followed.stop is not event:
                    continue
                event.is_told = True
                event = event.status
            caller.write(address, struct.pack("i", event))
            return tid
        if not tracer.tracees:
            raise _error(errno.ECHILD)
        tracer.is_asleep = True
        return 0

    def _message(self, thread: Tracee, event: int, followed: _Followed) -> list[int]:
        """Keeps up with a birth or an exec, and returns the ids of the thread that its message names."""
        if event in _BIRTHS:
            child = thread.event_message()
            return self._born_early.pop(child, None) or self._adopt(child, followed)
        if event != tracee.EXEC:
            return []
        # The memory that we had open is the old program's.
        thread.close()
        # Whichever thread made the call has taken over the id of the process's first.
        former = thread.event_message()
        caller = self._followed.pop(former, None) if former != thread.tid else None
        if caller is None:
            return followed.ids
        for tracer in caller.tracers:
            tracer.tracees.pop(caller.ids[tracer.depth], None)
        return caller.ids

    def _adopt_early(self, tid: int) -> None:
        with suppress(OSError, ValueError):
            (pid,), (parent_pid,) = labelled_numbers(tid, "status", b"Tgid", b"PPid")
            parent = self._followed.get(parent_pid if pid == tid else pid)
            if parent:
                self._born_early[tid] = self._adopt(tid, parent)

    def _adopt(self, tid: int, parent: _Followed) -> list[int]:
        followed = self._followed[tid] = _Followed(namespace_ids(tid), list(parent.tracers))
        for tracer in followed.tracers:
            tracer.tracees[followed.ids[tracer.depth]] = tid
        return followed.ids

    def _hand_on(self, followed: _Followed) -> None:
        """Gives a stop to the next inner tracer, or after the last to our own."""
        stop = followed.stop
        assert stop
        stop.is_told = False
        if stop.waits_for:
            tracer = stop.waits_for[0]
            self._tell(tracer, followed.ids[tracer.depth], stop)
            return
        followed.stop = None
        stop.thread.is_stepped = bool(followed.stepping)
        self.released.append((stop.thread, stop.status))

    def _tell(self, tracer: _InnerTracer, tid: int, event: _Stop | int) -> None:
        tracer.events.append((tid, event))
        if tracer.is_asleep:
            tracer.is_asleep = False
            _signal(tracer.tid, relayed.WAKE_UP)

    def _drop(self, tracer: _InnerTracer) -> None:
        """Kills the threads that a tracer leaves behind, as the kernel would, and lets their stops go."""
        for tid in tracer.tracees.values():
            followed = self._followed[tid]
            followed.tracers.remove(tracer)
            followed.stepping.discard(tracer)
            with suppress(OSError):
                if _may_inspect(tracer, tid):
                    _signal(tid, signal.SIGKILL)
            stop = followed.stop
            if stop and tracer in stop.waits_for:
                was_next = stop.waits_for[0] is tracer
                stop.waits_for.remove(tracer)
                if was_next:
                    self._hand_on(followed)


def _namespace(tid: int, kind: str) -> str:
    return os.readlink(f"/proc/{tid}/ns/{kind}")


def _inspectable_user(tid: int) -> int | None:
    """Returns whose processes the kernel would let a thread trace, or None for everyone's."""
    capabilities = Path(f"/proc/{tid}/status").read_bytes().partition(b"\nCapEff:")[2].split()[0]
    if int(capabilities, 16) & _CAP_SYS_PTRACE and _namespace(tid, "user") == _namespace(os.getpid(), "user"):
        return None
    ((_, effective_uid, *_),) = labelled_numbers(tid, "status", b"Uid")
    return effective_uid


def _may_inspect(tracer: _InnerTracer, tid: int) -> bool:
    # The file is root's once a process has gained privileges, or has closed its memory to tracers.
    return tracer.uid is None or os.stat(f"/proc/{tid}/mem").st_uid == tracer.uid


def _signal(tid: int, number: int) -> None:
    with suppress(OSError):
        os.kill(tid, number)


def _error(number: int) -> OSError:
    return OSError(number, os.strerror(number))
