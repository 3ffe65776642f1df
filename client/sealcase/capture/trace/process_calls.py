"""Reads the calls with which a process starts programs, redirects its streams, switches user, or evades the tracer."""

import os
import re
import stat
import struct
from functools import partial
from pathlib import Path

from sealcase.capture.trace.file_calls import FileCalls
from sealcase.capture.trace.follower import FlowFollower
from sealcase.capture.trace.pack_log import SandboxLogs, make_git_log
from sealcase.capture.trace.thread import Arguments, Handler, Thread
from sealcase.capture.trace.trace import Trace
from sealcase.host.process_tree import arguments_of, assignments_of
from sealcase.host.programs import interpreter_of
from sealcase.host.ptrace import relayed
from sealcase.host.ptrace.proc_files import labelled_numbers
from sealcase.host.ptrace.tracee import as_int

# The kernel follows at most four `#!` lines, and then loads an ELF interpreter.
_MAX_PROGRAM_FILES = 6
# From `linux/io_uring.h`.
_SETUP_FLAGS_OFFSET = 8
_SETUP_SQPOLL = 2
_RING_CALLS_ON_PATHS = r"OPEN|STATX|RENAME|LINK|MKDIR|XATTR|CONNECT"
# As make reads it in its arguments and in MAKEFLAGS. Without a number, it sets no limit.
_JOBS = re.compile(r"(?:^| )(?:-[BeiknrRsw]*j|--jobs=?)(?![a-z]) ?(\d*)")
_USES_RING = "it used io_uring, which can open files without a system call"


class ProcessCalls:
    def __init__(self, trace: Trace, follower: FlowFollower, files: FileCalls, pack_log: Path | None) -> None:
        self._pack_log = pack_log
        self._sandbox_logs = SandboxLogs()
        self._trace = trace
        self._follower = follower
        self._files = files
        self._own_ids = {"uid": {os.getuid(), os.geteuid()}, "gid": {os.getgid(), os.getegid()}}

    def handlers(self) -> dict[str, Handler]:
        handlers: dict[str, Handler] = {
            "execve": self._execve,
            "execveat": self._execveat,
            "dup2": self._duplicate,
            "dup3": self._duplicate,
            "pipe": partial(self._make_pipe, 0),
            "pipe2": partial(self._make_pipe, 0),
            "socketpair": partial(self._make_pipe, 3),
            "ptrace": self._ptrace,
            "io_uring_setup": self._set_up_ring,
            "io_uring_enter": self._enter_ring,
        }
        for kind in self._own_ids:
            for prefix, count in (("set", 1), ("setfs", 1), ("setre", 2), ("setres", 3)):
                handlers[prefix + kind] = partial(self._set_ids, kind, count)
        return handlers

    def _execve(self, thread: Thread, arguments: Arguments) -> None:
        self._execute(thread, thread.path(arguments[0]))

    def _execveat(self, thread: Thread, arguments: Arguments) -> None:
        self._execute(thread, thread.path(arguments[1], arguments[0]))

    def _execute(self, thread: Thread, spelled: str) -> None:
        path, status = self._files.resolver.resolve(spelled, thread.tid)
        # After the exec, a path such as /proc/self/exe leads elsewhere.
        thread.executing = spelled
        if spelled.startswith(("/proc/", "/dev/")):
            thread.executing = self._files.resolver.as_seen(spelled, thread.tid)
        if status:
            self._trace.files.look(path)

    def on_exec(self, thread: Thread) -> None:
        """Logs a program that has just been loaded, with the interpreters that the kernel opened for it."""
        resolver = self._files.resolver
        view = resolver.view_of(thread.tid)
        loaded = resolver.linked(thread.tid, "exe")
        started = thread.executing or thread.spelled("exe")
        spelled: str | None = started
        thread.process.program = resolver.program_name(started, thread.tid)
        thread.process.is_sealcase = False
        thread.executing = None
        self._trace.executed[thread.process.program] = None
        paths: list[str] = []
        while spelled and len(paths) < _MAX_PROGRAM_FILES:
            path, status = resolver.resolve(spelled, thread.tid)
            if status is None:
                break
            paths.append(path)
            self._files.note_if_live(thread, path, status)
            if path == loaded:
                self._check_privileges(thread, status)
            spelled = interpreter_of(view.reach(resolver.as_seen(spelled, thread.tid)) if view else path)
            if spelled and not spelled.startswith("/"):
                spelled = f"{thread.path(0)}/{spelled}"
        for path in paths:
            self._files.read(thread, path)
        # The kernel can also be set up to hand a kind of file to a program, such as an emulator.
        if loaded not in paths and os.path.exists(loaded):
            if started != thread.spelled("exe"):
                thread.executing = thread.spelled("exe")
                self.on_exec(thread)
                return
            self._files.read(thread, loaded)
        self._trace.built_in_parallel |= _builds_in_parallel(thread.pid, os.path.basename(loaded))
        thread.process.logs_packs = False
        if os.path.basename(loaded) == "git" and (log := self._pack_log_for(thread)):
            thread.process.logs_packs = make_git_log(thread, log)

    def _pack_log_for(self, git: Thread) -> Path | None:
        """Returns a log that this git can open. If it failed to, it would print a warning."""
        if self._pack_log is None or self._files.sees_as_we_do:
            return self._pack_log
        if self._trace.other_users or os.readlink(f"/proc/{git.tid}/root") != "/":
            return None
        view = self._files.resolver.view_of(git.tid)
        if view is None:
            return self._pack_log
        return self._sandbox_logs.open_in(git) if view.is_private_mount("/dev") else None

    def collect_pack_logs(self) -> None:
        if self._pack_log:
            self._sandbox_logs.move_to(self._pack_log)

    def _check_privileges(self, thread: Thread, program: os.stat_result) -> None:
        if not program.st_mode & (stat.S_ISUID | stat.S_ISGID):
            return
        (_, uid, *_), (_, gid, *_) = labelled_numbers(thread.tid, "status", b"Uid", b"Gid")
        lacks_user = program.st_mode & stat.S_ISUID and uid != program.st_uid
        lacks_group = program.st_mode & stat.S_ISGID and gid != program.st_gid
        if uid != 0 and (lacks_user or lacks_group):
            self._trace.failure = f"{thread.process.program} is setuid, which the tracer switched off"
        else:
            self._note_ids(thread)

    def _duplicate(self, thread: Thread, arguments: Arguments) -> None:
        self._follower.redirect(thread.process, as_int(arguments[1]), thread.opened(arguments[0]))

    def _make_pipe(self, position: int, thread: Thread, arguments: Arguments) -> None:
        def on_return(result: int) -> None:
            ends = thread.read(arguments[position], 8)
            if result == 0 and len(ends) == 8:
                self._follower.make_pipe(thread.process, [thread.opened(end) for end in struct.unpack("ii", ends)])

        thread.on_return = on_return

    def _set_ids(self, kind: str, count: int, thread: Thread, arguments: Arguments) -> None:
        # An id of -1 stays as it is. make sets the ids that it has already for each of its children.
        if not {*map(as_int, arguments[:count])} <= {-1, *self._own_ids[kind]}:
            thread.on_return = lambda _: self._note_ids(thread)

    def _note_ids(self, thread: Thread) -> None:
        for kind, ids in zip(self._own_ids, labelled_numbers(thread.tid, "status", b"Uid", b"Gid"), strict=True):
            for other in set(ids) - self._own_ids[kind]:
                self._trace.other_users.setdefault(f"{kind} {other}", thread.process.program)
                self._files.sees_as_we_do = False

    def _ptrace(self, thread: Thread, arguments: Arguments) -> None:
        if not relayed.is_request(arguments[0]):
            self.needs_ptrace(thread)
        elif arguments[0] == relayed.MARK | relayed.GREET:
            thread.process.is_sealcase = True

    def needs_ptrace(self, thread: Thread) -> None:
        self._trace.failure = f"{thread.process.program} needed ptrace, which it can't have under a tracer"

    def _set_up_ring(self, thread: Thread, arguments: Arguments) -> None:
        flags = int.from_bytes(thread.read(arguments[1] + _SETUP_FLAGS_OFFSET, 4), "little")

        def on_return(result: int) -> None:
            if result >= 0:
                self.note_unobserved(thread, _USES_RING)

        # The kernel polls such a ring by itself, so its requests come with no call at all.
        if flags & _SETUP_SQPOLL:
            thread.on_return = on_return

    def _enter_ring(self, thread: Thread, arguments: Arguments) -> None:
        """Node sends its network polling through a ring, which is no reason for a gap."""
        if thread.process.program in self._trace.unobserved:
            return
        try:
            with open(f"/proc/{thread.tid}/fdinfo/{as_int(arguments[0])}") as file:
                requests = re.findall(r"opcode:(\w+)", file.read())
        except FileNotFoundError:
            requests = []
        # A kernel before 6.0 doesn't name the waiting requests.
        if not requests or re.search(_RING_CALLS_ON_PATHS, " ".join(requests)):
            self.note_unobserved(thread, _USES_RING)

    def note_unobserved(self, thread: Thread, reason: str) -> None:
        self._trace.unobserved.setdefault(thread.process.program, reason)
        self._trace.may_have_missed_writes = True


def _builds_in_parallel(pid: int, program: str) -> bool:
    if program not in ("make", "gmake"):
        return program == "ninja"
    flags = [os.fsdecode(each.partition(b"=")[2]) for each in assignments_of(pid) if each.startswith(b"MAKEFLAGS=")]
    limits = _JOBS.findall(" ".join([*flags, *arguments_of(pid)[1:]]))
    return bool(limits) and limits[-1] != "1"
