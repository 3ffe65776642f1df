"""The tracer's loop: waits for the command's threads, and hands each call to its reader.

Whatever goes wrong with the reading, every thread is let go on. A filtered call fails once there is no tracer, so the
loop ends only with the last thread.
"""

import os
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, cast

from msgspec import Struct

from sealcase.capture.trace.change_calls import ChangeCalls
from sealcase.capture.trace.copier import Copier
from sealcase.capture.trace.file_calls import FileCalls
from sealcase.capture.trace.follower import FlowFollower
from sealcase.capture.trace.live_files import LiveFiles
from sealcase.capture.trace.mount_calls import MountCalls
from sealcase.capture.trace.output_calls import OUTPUT_RULES, OutputCalls
from sealcase.capture.trace.pack_log import assignment_for
from sealcase.capture.trace.paths import PathResolver
from sealcase.capture.trace.process_calls import ProcessCalls
from sealcase.capture.trace.runner_watch import RunnerWatch
from sealcase.capture.trace.thread import Arguments, Handler, RelayedThread, Thread
from sealcase.capture.trace.timeline import TimelineWriter
from sealcase.capture.trace.trace import MAX_BIRTHS, Trace
from sealcase.host.path_flags import AT_EMPTY_PATH
from sealcase.host.ptrace import leak_checks, relayed, seccomp, stand_ins, tracee
from sealcase.host.ptrace.proc_files import labelled_numbers
from sealcase.host.ptrace.seccomp import ALLOW, TRACE, Condition, Rule
from sealcase.host.ptrace.stand_ins import StandIns
from sealcase.host.ptrace.syscalls import X32_BIT, Architecture

if TYPE_CHECKING:
    from sealcase.capture.trace.socket_calls import SocketCalls

_EXCEPTIONS = (
    # The C library spells fstat this way. It says nothing that the open didn't.
    Rule("newfstatat", ALLOW, Condition(3, AT_EMPTY_PATH, AT_EMPTY_PATH)),
    Rule("statx", ALLOW, Condition(2, AT_EMPTY_PATH, AT_EMPTY_PATH)),
    # These have no address, and no requests to submit.
    Rule("sendto", ALLOW, Condition(5, 0)),
    Rule("io_uring_enter", ALLOW, Condition(1, 0)),
    Rule("clone", ALLOW, Condition(0, 0, leak_checks.CLONE_UNTRACED)),
    # Only the standard streams are followed.
    *(Rule(call, TRACE, Condition(1, number)) for call in ("dup2", "dup3") for number in range(3)),
    Rule("dup2", ALLOW),
    Rule("dup3", ALLOW),
)
# Waking a sleeping core costs more than most stops take, and the next stop is seldom far off.
_SPIN_SECONDS = 200e-6


class TraceSettings(Struct, frozen=True, kw_only=True):
    environ: Mapping[str, str]
    root: str | None = None
    """The workspace, whose files a test runner must load."""
    is_system: Callable[[str], bool]
    bytecode_folder: str | None = None
    """Where PYTHONPYCACHEPREFIX has Python keep its bytecode."""
    needs_copy: Callable[[str], bool]
    """Tells whether a file's bytes must be copied before the run destroys them."""
    copy_budget: int
    pack_log: Path | None = None
    may_be_own: Callable[[str], bool] = lambda _: False
    """Tells whether a file may be one of the workspace's own, whose changes go into the timeline."""
    is_as_found: Callable[[str, os.stat_result], bool] = lambda *_: False
    """Tells whether such a file is still as the snapshot has it."""
    is_recorded: bool = False
    proxy_line: int | None = None
    """Of a recorded run: the socket on which its proxy says which connections to divert."""


class Supervisor:
    """`copies` is the descriptor of the file of copies."""

    def __init__(self, architecture: Architecture, settings: TraceSettings, copies: int) -> None:
        self.trace = trace = Trace()
        self.is_following = True
        """Once it is false, calls go by unread."""
        self.is_nested = relayed.greet() is not None
        """Whether we are traced ourselves, by a tracer that relays the command's stops to us."""
        self._thread_type = RelayedThread if self.is_nested else Thread
        pack_log = assignment_for(settings.pack_log) if settings.pack_log else b""
        self._stand_ins = StandIns(architecture, self._handle, pack_log)
        self._architecture = architecture
        self._environ = settings.environ
        self.proxy_line = settings.proxy_line
        self._threads: dict[int, Thread] = {}
        self._born_early: set[int] = set()
        """The threads that we met before their parent told of them."""
        self._follower = FlowFollower(trace.files)
        copier = Copier(trace.files, copies, settings.copy_budget, settings.needs_copy)
        self._timeline = timeline = TimelineWriter(
            trace.timeline, copier, settings.may_be_own, settings.is_as_found, is_recorded=settings.is_recorded
        )
        resolver = PathResolver(trace.files)
        self._runners = RunnerWatch(trace.test_runners, settings.root, timeline, resolver)
        threads = self._threads.values()
        self._files = FileCalls(
            trace,
            resolver,
            self._follower,
            copier,
            LiveFiles(trace.files, copier, settings.needs_copy),
            threads,
            settings.is_system,
            settings.bytecode_folder,
            self._runners,
            timeline,
        )
        self._processes = ProcessCalls(trace, self._follower, self._files, settings.pack_log)
        self._handlers_by_name: dict[str, Handler] = self._files.handlers() | self._processes.handlers()
        self._handlers_by_name |= ChangeCalls(trace, self._files, self._follower, copier, timeline).handlers()
        self._handlers_by_name["clone"] = self._on_clone
        self._mounts = MountCalls(trace, self._files, self._threads, self._processes.note_unobserved)
        self._handlers_by_name |= self._mounts.handlers()
        for call in ("bind", "listen", "connect", "sendto"):
            self._handlers_by_name[call] = partial(self._on_socket_call, call)
        self._exceptions: tuple[Rule, ...] = _EXCEPTIONS
        if settings.is_recorded:
            self._handlers_by_name |= OutputCalls(self._runners).handlers()
            self._exceptions += OUTPUT_RULES
        numbers = architecture.numbers
        self._handlers = {numbers[call]: each for call, each in self._handlers_by_name.items() if call in numbers}

    def filter(self) -> bytes:
        """Returns the seccomp filter that stops the command at the calls that we read."""
        rules = (*stand_ins.RULES, *self._exceptions, *(Rule(call, TRACE) for call in self._handlers_by_name))
        return seccomp.build_filter(self._architecture, rules, foreign=TRACE)

    def stop_following(self) -> None:
        """Completes the trace. From now on, calls go by unread."""
        self.is_following = False
        try:
            self._processes.collect_pack_logs()
        except OSError as error:
            self.trace.failure = f"the tracer could not keep git's log of objects: {error.strerror}"

    def seize(self, pid: int) -> None:
        thread = self._thread_type(pid, pid, self._follower.start(None), self._files.resolver)
        self.trace.births.append(pid)
        thread.seize()
        self._threads[pid] = thread

    def follow(self) -> None:
        """Returns when the last thread has ended."""
        wait = relayed.wait if self.is_nested else _wait
        while True:
            try:
                tid, status = self._stand_ins.next_event(wait)
            except ChildProcessError:
                return
            if not os.WIFSTOPPED(status):
                self._runners.on_end(tid, status)
                self._timeline.on_end(tid, status)
                self._on_end(tid)
                self._stand_ins.on_end(tid, status)
                continue
            thread = self._threads.get(tid)
            if thread is None:
                thread = self._adopt(tid)
                self._born_early.add(tid)
            self._stand_ins.on_stop(thread, status)

    def _on_clone(self, thread: Thread, arguments: Arguments) -> None:
        """A child that no tracer may follow is started in order to trace its parent."""
        is_served = arguments[0] == leak_checks.HELPER_FLAGS and not self.is_nested
        if arguments[0] & leak_checks.CLONE_UNTRACED and not is_served:
            self._processes.needs_ptrace(thread)

    def _handle(self, thread: tracee.Tracee, status: int) -> None:
        # It may have been killed, and its end is then still to be reported.
        with suppress(ProcessLookupError):
            self._on_stop(cast(Thread, thread), status)

    def _on_stop(self, thread: Thread, status: int) -> None:
        event = tracee.stop_event(status)
        if event in (tracee.SIGNAL, tracee.STOP):
            thread.pass_on(status, to_syscall=bool(thread.on_return or thread.on_call))
            return
        thread.is_held = True
        try:
            if not self.is_following:
                thread.on_return = thread.on_call = None
                # A nested run or a leak check may outlive our run.
                if event == tracee.SECCOMP:
                    self._read_call(thread)
                elif event == tracee.EXEC:
                    thread.close()
            elif event == tracee.SECCOMP:
                self._on_call(thread)
            elif event == tracee.SYSCALL:
                self._on_step(thread)
            elif event == tracee.EXEC:
                self._on_exec(thread)
            else:
                self._on_birth(thread.event_message())
        except (FileNotFoundError, ProcessLookupError):
            # The call names no path or descriptor and will fail, or the thread was killed.
            pass
        except PermissionError:
            self._processes.note_unobserved(thread, "it closed its memory to tracers")
        except Exception as error:
            self.trace.failure = f"the tracer failed with {type(error).__name__}"
            self.is_following = False
        thread.go_on()

    def _on_call(self, thread: Thread) -> None:
        audit_code, number, arguments = self._read_call(thread)
        if number == tracee.SKIPPED:
            return
        if audit_code != self._architecture.audit_code or number & X32_BIT:
            self._processes.note_unobserved(thread, "it is built for another processor, such as a 32-bit one")
        # A filter of the command's own may ask for a tracer too.
        elif number in self._handlers:
            self._handlers[number](thread, arguments)

    def _read_call(self, thread: Thread) -> tracee.Syscall:
        call = thread.syscall()
        # The outermost tracer serves all the runs inside it.
        if not self.is_nested:
            self._stand_ins.on_call(thread, call)
        return call

    def _on_step(self, thread: Thread) -> None:
        result = thread.result()
        if result is None:
            if thread.on_call:
                thread.on_call(thread.syscall())
        elif thread.on_return:
            on_return, thread.on_return = thread.on_return, None
            on_return(result)

    def _on_socket_call(self, call: str, thread: Thread, arguments: Arguments) -> None:
        getattr(self._sockets, call)(thread, arguments)

    @cached_property
    def _sockets(self) -> "SocketCalls":
        # It is slow to load, and most commands use no socket.
        from sealcase.capture.trace.socket_calls import SocketCalls

        return SocketCalls(self.trace, self._files.resolver, self._architecture, self._environ, self.proxy_line)

    def _on_exec(self, thread: Thread) -> None:
        # Whichever thread made the call has taken over the id of the process's first.
        caller = self._threads.get(thread.event_message(), thread)
        thread.executing = caller.executing
        if caller is not thread:
            self._on_end(caller.tid)
        self._drop_call(thread)
        thread.close()
        state = thread.process.tests
        state.launch = self._timeline.on_exec(thread.pid, state.launch)
        self._processes.on_exec(thread)
        self._runners.on_exec(thread.pid, state, thread.process.program)

    def _on_birth(self, tid: int) -> None:
        if tid in self._born_early:
            self._born_early.remove(tid)
        else:
            self._adopt(tid)

    def _adopt(self, tid: int) -> Thread:
        if len(self.trace.births) < MAX_BIRTHS:
            self.trace.births.append(tid)
        pid = parent_pid = tid
        with suppress(OSError, ValueError):
            (pid,), (parent_pid,) = labelled_numbers(tid, "status", b"Tgid", b"PPid")
        if pid in self._threads:
            process = self._threads[pid].process
        else:
            parent = self._threads.get(parent_pid)
            process = self._follower.start(parent.process if parent else None)
        thread = self._threads[tid] = self._thread_type(tid, pid, process, self._files.resolver)
        return thread

    def _on_end(self, tid: int) -> None:
        thread = self._threads.pop(tid, None)
        if thread:
            self._drop_call(thread)
            thread.close()

    def _drop_call(self, thread: Thread) -> None:
        """Gives up on the result of the call in which a thread was killed."""
        thread.on_return = thread.on_call = None
        self._mounts.forget(thread)
        if thread in self._files.changing:
            del self._files.changing[thread]
            self.trace.may_have_missed_writes = True


def _wait() -> tuple[int, int]:
    """Waits until a thread stops or ends. Returns its id and its wait status."""
    deadline = time.monotonic() + _SPIN_SECONDS
    while time.monotonic() < deadline:
        tid, status = os.waitpid(-1, tracee.WAIT_ALL | os.WNOHANG)
        if tid:
            return tid, status
        os.sched_yield()
    return os.waitpid(-1, tracee.WAIT_ALL)
