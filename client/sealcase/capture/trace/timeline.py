"""Logs in order which programs a run started, and what each of the workspace's files held before each change."""

import os
import stat
import time
from collections import Counter
from collections.abc import Callable

from msgspec import Struct

from sealcase.capture.trace.copier import Copier
from sealcase.capture.trace.paths import link_target
from sealcase.host.files import lstat
from sealcase.host.process_tree import arguments_of
from sealcase.workspace.scan import walk

SHELLS = frozenset("sh bash dash zsh ksh ash fish".split())

_MAX_VERSION_BYTES = 8 << 20
_MAX_BYTES_OF_A_FILE = 64 << 20
_MAX_BYTES_IN_ALL = 512 << 20
_MAX_ARGUMENT_BYTES = 16 << 20
# A program that keeps reopening a file, as for a log, makes one change. A model's edits come further apart.
_BURST_NS = 500_000_000
_KEPT_OF_A_BURST = 8


class Launch(Struct, array_like=True):
    """One start of a program. Its end is that of its process, which may have gone on to another program."""

    parent: int | None
    """The position of the launch that led to this one."""
    arguments: list[str]
    started_ns: int
    ended_ns: int | None = None
    exit_code: int | None = None


class Version(Struct, array_like=True):
    """What a file or link held. If none of the last three fields says what, that is unknown."""

    ctime_ns: int
    size: int
    is_as_found: bool = False
    """It was as the snapshot has it."""
    link_target: str | None = None
    copy_offset: int | None = None


class Change(Struct, array_like=True):
    """A process set about changing a path. The next change, or the end of the run, shows what came of it."""

    before: Version | None
    launch: int | None
    runner: int | None
    """The number of the test runner that made it, itself or through a child."""
    first_ns: int
    last_ns: int
    """One change stands for several in a row that need not be told apart."""


class Timeline(Struct):
    launches: list[Launch] = []
    """Only a recorded run has them."""
    changes: dict[str, list[Change]] = {}
    """By path. Only the files that may be the workspace's own are here."""
    readers: dict[str, dict[int, int]] = {}
    """Of a recorded run: by path, each launch that read the file, with the latest time. It omits most system files."""
    callers: dict[int, int] = {}
    """Of a recorded run: each launch that reached for an IP address, on loopback too, with the latest time."""


class TimelineWriter:
    """In a recorded run, every edit is kept apart. Any other needs only the files as each test runner found them."""

    def __init__(
        self,
        timeline: Timeline,
        copier: Copier,
        may_be_own: Callable[[str], bool],
        is_as_found: Callable[[str, os.stat_result], bool],
        *,
        is_recorded: bool,
    ) -> None:
        self.is_recorded = is_recorded
        self._timeline = timeline
        self._copier = copier
        self.may_be_own = may_be_own
        self._is_as_found = is_as_found
        self._running: dict[int, list[Launch]] = {}
        self._latest_runner_ns = 0
        self._bursts: Counter[str] = Counter()
        self._copied: Counter[str] = Counter()
        self._bytes_left = _MAX_BYTES_IN_ALL
        self._argument_bytes_left = _MAX_ARGUMENT_BYTES

    def on_exec(self, pid: int, parent: int | None) -> int | None:
        """Logs a launch, and returns its position."""
        if not self.is_recorded:
            return None
        arguments = arguments_of(pid)
        # A large build starts many programs with long arguments, and an agent's commands are nearly all in shells.
        if SHELLS.isdisjoint(map(os.path.basename, arguments[:1])):
            self._argument_bytes_left -= sum(map(len, arguments))
            if self._argument_bytes_left < 0:
                arguments = []
        launch = Launch(parent, arguments, time.time_ns())
        self._running.setdefault(pid, []).append(launch)
        self._timeline.launches.append(launch)
        return len(self._timeline.launches) - 1

    def on_end(self, pid: int, status: int) -> None:
        for launch in self._running.pop(pid, ()):
            launch.ended_ns = time.time_ns()
            launch.exit_code = os.waitstatus_to_exitcode(status)

    def on_read(self, path: str, launch: int | None) -> None:
        if launch is not None:
            self._timeline.readers.setdefault(path, {})[launch] = time.time_ns()

    def on_runner(self) -> int:
        """Notes that a test runner begins, and returns the time."""
        self._latest_runner_ns = time.time_ns()
        return self._latest_runner_ns

    def before_change(self, path: str, status: os.stat_result | None, launch: int | None, runner: int | None) -> None:
        if not self.may_be_own(path) or (status and stat.S_ISDIR(status.st_mode)):
            return
        now = time.time_ns()
        changes = self._timeline.changes.setdefault(path, [])
        if changes and self._continues(path, changes[-1], launch, runner, now):
            changes[-1].last_ns = now
        else:
            changes.append(Change(self._version(path, status), launch, runner, now, now))

    def before_folder_move(self, source: str, target: str, launch: int | None, runner: int | None) -> None:
        if self.may_be_own(source) or self.may_be_own(target):
            for name, status in walk(source).items():
                if not stat.S_ISDIR(status.st_mode):
                    self.before_change(f"{source}/{name}", status, launch, runner)
                    # Only in an exchange does a file lie there.
                    self.before_change(f"{target}/{name}", lstat(f"{target}/{name}"), launch, runner)

    def _continues(self, path: str, last: Change, launch: int | None, runner: int | None, now: int) -> bool:
        """Tells whether a change need not be told apart from the last one to its file."""
        if (last.launch, last.runner) != (launch, runner) or last.first_ns < self._latest_runner_ns:
            self._bursts.pop(path, None)
            return False
        if not self.is_recorded:
            return True
        self._bursts[path] = self._bursts[path] + 1 if now - last.last_ns < _BURST_NS else 0
        return self._bursts[path] > _KEPT_OF_A_BURST

    def _version(self, path: str, status: os.stat_result | None) -> Version | None:
        if status is None:
            return None
        size = status.st_size
        version = Version(status.st_ctime_ns, size, self._is_as_found(path, status))
        if version.is_as_found:
            return version
        room = min(_MAX_VERSION_BYTES, _MAX_BYTES_OF_A_FILE - self._copied[path], self._bytes_left)
        if stat.S_ISLNK(status.st_mode):
            version.link_target = link_target(path)
        elif stat.S_ISREG(status.st_mode) and size <= room:
            version.copy_offset = self._copier.append(path, size)
            self._copied[path] += size
            self._bytes_left -= size
        return version
