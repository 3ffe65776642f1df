"""Reads the calls that look at files or open them, and logs what they do.

A call that changes nothing costs one stop: the thread goes on at once, and we look the path up for ourselves. We find
what the kernel finds, since any change must wait for us first. A call that changes something stops a second time, for
its result.
"""

import errno
import os
import re
import stat
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress

from sealcase.capture.trace.copier import Copier
from sealcase.capture.trace.file_names import (
    DESCRIPTOR,
    LINK,
    LINK_AT,
    PATH,
    PATH_AT,
    Name,
    Reader,
    flagged_at,
    handlers_of,
    naming,
)
from sealcase.capture.trace.follower import FlowFollower, Process
from sealcase.capture.trace.live_files import LiveFiles
from sealcase.capture.trace.own_status import OWN_STATUS, hide_tracer
from sealcase.capture.trace.paths import PathResolver, Resolved
from sealcase.capture.trace.runner_watch import RunnerWatch
from sealcase.capture.trace.thread import Arguments, Handler, Thread
from sealcase.capture.trace.timeline import TimelineWriter
from sealcase.capture.trace.trace import Trace
from sealcase.format.paths import is_within
from sealcase.format.text import to_os
from sealcase.host.path_flags import OPEN_HOW, RESOLVE_IN_ROOT
from sealcase.secrets.files import may_hold_credentials

# From the kernel's `asm-generic/fcntl.h`.
_O_PATH = 0o10000000
_O_TMPFILE = 0o20000000
_MAY_CHANGE = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC

_READ_BY_ALL = 0o444
_ERRORS_OF_MOUNTS = (errno.EROFS, errno.EXDEV, errno.EBUSY)

_BYTECODE = r"(.*)/__pycache__/([^/]+?)\.(?:cpython|pypy)[^/]*\.pyc"
_QUOTA_FILES = ("/cpu.max", "/cpu.cfs_quota_us")
_DELETED = " (deleted)"


class FileCalls:
    """`bytecode_folder` is where PYTHONPYCACHEPREFIX has Python keep its bytecode."""

    def __init__(
        self,
        trace: Trace,
        resolver: PathResolver,
        follower: FlowFollower,
        copier: Copier,
        live_files: LiveFiles,
        threads: Collection[Thread],
        is_system: Callable[[str], bool],
        bytecode_folder: str | None,
        runners: RunnerWatch,
        timeline: TimelineWriter,
    ) -> None:
        self.resolver = resolver
        self.changing: dict[Thread, list[str]] = {}
        """The threads that are in the middle of a change, each with the paths that it names."""
        self.sees_as_we_do = True
        """Whether each process still has our user and our mounts, so that its open ends as ours would."""
        self._trace = trace
        self._log = trace.files
        self._follower = follower
        self._copier = copier
        self._live_files = live_files
        self._threads = threads
        self._is_system = is_system
        self._bytecode_folder = bytecode_folder
        self._runners = runners
        self._timeline = timeline

    def handlers(self) -> dict[str, Handler]:
        opens = {"openat": self._openat, "open": self._open_in_cwd, "creat": self._creat, "openat2": self._openat2}
        return handlers_of(self._readers()) | opens

    def _readers(self) -> Iterator[Reader]:
        yield self._look, {"newfstatat": (flagged_at(3),), "statx": (flagged_at(2),)}
        yield self._look, naming(PATH, "stat statfs") | naming(LINK, "lstat readlink")
        yield self._look, {"readlinkat": (LINK_AT,), "inotify_add_watch": (Name(path=1),)}
        yield self._ask_rights, {"access": (PATH,), "faccessat": (PATH_AT,), "faccessat2": (flagged_at(3),)}
        yield self._list, naming(DESCRIPTOR, "getdents getdents64")
        yield self._change_folder, {"chdir": (PATH,), "fchdir": (DESCRIPTOR,)}

    def _look(self, name: Name, thread: Thread, arguments: Arguments, wanted_rights: int = 0) -> None:
        spelled = name.spelled(thread, arguments)
        # We look into a sandbox through its thread, which must not end meanwhile.
        if not self.resolver.views:
            thread.go_on()
        path, status = self.resolver.resolve(spelled, thread.tid, follow=name.is_followed(arguments))
        self.note(path, status)
        if status and wanted_rights and not os.access(to_os(path), wanted_rights):
            self._log.refused.add(path)

    def _ask_rights(self, name: Name, thread: Thread, arguments: Arguments) -> None:
        # The rights follow the name.
        self._look(name, thread, arguments, arguments[(name.path or 0) + 1] & (os.R_OK | os.W_OK))

    def note(self, path: str, status: os.stat_result | None) -> None:
        """Logs that the run learned whether a path is there."""
        if status:
            self._log.look(path)
        else:
            self._log.absent(path)

    def _list(self, name: Name, thread: Thread, arguments: Arguments) -> None:
        path = name.spelled(thread, arguments)
        if view := self.resolver.view_of(thread.tid):
            path = view.our_path(path)
        thread.go_on()
        self._log.list_folder(path)

    def _openat(self, thread: Thread, arguments: Arguments) -> None:
        self._open(thread, thread.path(arguments[1], arguments[0]), arguments[2])

    def _open_in_cwd(self, thread: Thread, arguments: Arguments) -> None:
        self._open(thread, thread.path(arguments[0]), arguments[1])

    def _creat(self, thread: Thread, arguments: Arguments) -> None:
        self._open(thread, thread.path(arguments[0]), os.O_WRONLY | os.O_CREAT | os.O_TRUNC)

    def _openat2(self, thread: Thread, arguments: Arguments) -> None:
        how = thread.read(arguments[2], OPEN_HOW.size)
        if len(how) < OPEN_HOW.size:
            return
        flags, _, options = OPEN_HOW.unpack(how)
        spelled = thread.path(arguments[1], arguments[0])
        if options & RESOLVE_IN_ROOT and thread.read(arguments[1], 1) == b"/":
            spelled = thread.path(0, arguments[0]) + spelled
        # Its options can make the kernel resolve the path another way, so only the result tells.
        self._open_and_wait(thread, spelled, flags)

    def _open(self, thread: Thread, spelled: str, flags: int) -> None:
        # What a path such as /dev/fd/3 leads to may be gone before we have looked.
        if flags & _MAY_CHANGE or self.changing or not self.sees_as_we_do or spelled.startswith(("/dev/", "/proc/")):
            self._open_and_wait(thread, spelled, flags)
            return
        thread.go_on()
        path, status = self.resolver.resolve(spelled, thread.tid, follow=not flags & os.O_NOFOLLOW)
        if status and _opens_bytes(status, flags) and _is_readable(path, status):
            self.note_if_live(thread, path, status)
            self.read(thread, path)
        elif path.endswith(".pyc") and status is None:
            # Another process may put it there before the kernel looks. With or without it, the module is needed.
            self._read_source_of(thread, path)
        else:
            self._note_open_without_bytes(path, status, flags)

    def _note_open_without_bytes(self, path: str, status: os.stat_result | None, flags: int) -> None:
        self.note(path, status)
        if status is None or flags & _O_PATH:
            return
        is_allowed = os.access(to_os(path), os.W_OK) if flags & _O_TMPFILE else _is_readable(path, status)
        if not is_allowed:
            self._log.refused.add(path)

    def _read_source_of(self, thread: Thread, bytecode: str) -> None:
        self.note(bytecode, None)
        if source := self._source_of(bytecode):
            self.read(thread, source)

    def _open_and_wait(self, thread: Thread, spelled: str, flags: int) -> None:
        is_exclusive = flags & os.O_CREAT and flags & os.O_EXCL
        follow = not (flags & os.O_NOFOLLOW or is_exclusive)
        expected, status = self.resolver.resolve(spelled, thread.tid, follow=follow)
        if flags & (_O_TMPFILE | _O_PATH) or (status and (is_exclusive or not _opens_bytes(status, flags))):
            self._note_open_without_bytes(expected, status, flags)
            return
        reads = not flags & os.O_WRONLY
        empties = bool(flags & os.O_TRUNC)
        writes = empties or bool(flags & (os.O_WRONLY | os.O_RDWR))
        creates = bool(flags & os.O_CREAT) and status is None
        # Programs that copy or unpack a file under its own name open it only for writing.
        if is_exclusive and reads:
            self._log.temporary.add(expected)
        if status and reads and not empties and _is_readable(expected, status):
            self.note_if_live(thread, expected, status)
        if writes:
            self._copier.before_write(expected, status, empties=empties)
        if writes or creates:
            self.before_change(thread, (expected, status))

        def opened(descriptor: int) -> None:
            if spelled in OWN_STATUS:
                hide_tracer(thread, descriptor)
            path = thread.opened(descriptor)
            if not path.startswith("/"):
                # A namespace or an event has such a name too.
                if path.startswith(("pipe:", "socket:")):
                    self._open_pipe(thread.process, spelled, path, reads)
                return
            if path == expected + _DELETED:
                path = expected
            elif path.endswith(_DELETED) and (path != expected or not (status or creates)):
                # It has no name, as a shell's here-document has none that is opened through /dev/stdin.
                return
            if creates:
                self._log.make(path)
            elif empties and not flags & os.O_CREAT:
                self._log.look(path)
            if writes or creates:
                if reads:
                    self._timeline.on_read(path, thread.process.tests.launch)
                self._follower.open_file(thread.process, path, reads=reads, writes=True, empties=empties)
            else:
                self.read(thread, path)

        self.await_result(thread, opened, (expected, status))
        if creates:
            self.changing[thread] = [expected]

    def note_if_live(self, thread: Thread, path: str, status: os.stat_result) -> None:
        """Call it when a file is opened for reading. In a sandbox of the run's own, the path may name another one."""
        if not self._live_files.is_live(path, status) or self.resolver.views or path.endswith(".pyc"):
            return
        if self._is_only_scanned(thread, path):
            return
        # The kernel may have made a change of the run's own, of which we are yet to hear.
        if not any(is_within(path, named) for paths in self.changing.values() for named in paths):
            self._live_files.note(path, status)

    def _open_pipe(self, process: Process, spelled: str, name: str, reads: bool) -> None:
        is_the_runs = self._follower.open_pipe(process, name, reads=reads)
        if reads and not is_the_runs and not spelled.endswith(("/stdin", "/fd/0")):
            self._trace.inherited_pipes.add(spelled)

    def read(self, thread: Thread, path: str) -> None:
        """Logs a file that a thread opened for reading, or that the kernel opened for it."""
        if self._is_only_scanned(thread, path):
            self._log.look(path)
            return
        if path.endswith(".pyc"):
            self._log.bytecode.add(path)
            path = self._source_of(path) or path
        elif path.endswith(".pack") and not thread.process.logs_packs:
            self._trace.unlogged_packs.setdefault(path, thread.process.program)
        elif path.endswith(_QUOTA_FILES) and path.startswith("/sys/"):
            # The thread was let go, and may have ended.
            with suppress(OSError):
                self._trace.quota_readers.setdefault(path, set()).add(os.path.basename(thread.spelled("exe")))
        is_system = self._is_system(path)
        if not is_system or "/node_modules/" in path:
            self._timeline.on_read(path, thread.process.tests.launch)
        if is_system and not self._log.touched(path):
            # The system's files are no artifact's inputs, so their flow isn't followed.
            self._log.read.add(path)
        else:
            self._follower.open_file(thread.process, path, reads=True, writes=False)
        self._runners.on_read(thread.pid, thread.process.tests, thread.process.program, path)

    def _is_only_scanned(self, thread: Thread, path: str) -> bool:
        """Sealcase scans these whatever its command needs. A rerun gets the first kind anyway, and the second never."""
        return thread.process.is_sealcase and (self._timeline.may_be_own(path) or may_hold_credentials(path))

    def _source_of(self, bytecode: str) -> str | None:
        """Returns the module that a bytecode file stands for, which a rerun will need."""
        path = bytecode
        if self._bytecode_folder and path.startswith(f"{self._bytecode_folder}/"):
            path = "/__pycache__/".join(path.removeprefix(self._bytecode_folder).rsplit("/", 1))
        match = re.fullmatch(_BYTECODE, path)
        if match is None:
            return None
        source, status = self.resolver.resolve(f"{match[1]}/{match[2]}.py", os.getpid())
        return source if status else None

    def _change_folder(self, name: Name, thread: Thread, arguments: Arguments) -> None:
        self.note(*self.resolve(name, thread, arguments))
        thread.on_return = lambda _: self.forget_cwds()

    def forget_cwds(self) -> None:
        # Threads share their folder, and so may processes.
        for thread in self._threads:
            thread.cwd = None

    def resolve(self, name: Name, thread: Thread, arguments: Arguments) -> Resolved:
        spelled = name.spelled(thread, arguments)
        follow = name.is_followed(arguments)
        if not follow:
            # `mkdir new/` means `new`.
            spelled = spelled.rstrip("/") or "/"
        return self.resolver.resolve(spelled, thread.tid, follow=follow)

    def before_change(self, thread: Thread, *named: Resolved) -> None:
        for path, status in named:
            self._timeline.before_change(path, status, *author(thread))
            self._copier.before_change_in(os.path.dirname(path))

    def await_result(self, thread: Thread, on_success: Callable[[int], object], *named: Resolved) -> None:
        """Has `on_success` take a call's result. From a failure, the run learns only about the `named` paths."""

        def on_return(result: int) -> None:
            self.changing.pop(thread, None)
            if result >= 0:
                on_success(result)
                return
            for path, status in named:
                self.note(path, status)
            if result == -errno.EACCES:
                self._log.refused.update(path for path, _ in named)
            if -result in _ERRORS_OF_MOUNTS:
                self._log.stopped_by_mounts.update(path for path, _ in named)
            if result == -errno.ENOTEMPTY:
                self._log.list_folder(named[-1][0])

        thread.on_return = on_return


def author(thread: Thread) -> tuple[int | None, int | None]:
    """Returns the launch and the test runner for which a thread acts."""
    state = thread.process.tests
    return state.launch, state.within.number if state.within else None


def _is_readable(path: str, status: os.stat_result) -> bool:
    return status.st_mode & _READ_BY_ALL == _READ_BY_ALL or os.access(to_os(path), os.R_OK)


def _opens_bytes(status: os.stat_result, flags: int) -> bool:
    """Tells whether an open gives access to a file's contents. A folder's are read by another call."""
    return not (flags & (_O_PATH | os.O_DIRECTORY) or stat.S_ISDIR(status.st_mode) or stat.S_ISLNK(status.st_mode))
