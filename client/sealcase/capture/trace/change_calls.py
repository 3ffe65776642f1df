"""Reads the calls that make, remove, move or alter files without opening them. Each stops again, for its result."""

import os
import stat
from collections.abc import Callable, Iterator

from sealcase.capture.trace.copier import Copier
from sealcase.capture.trace.file_calls import FileCalls, author
from sealcase.capture.trace.file_names import (
    DESCRIPTOR,
    LINK,
    LINK_AT,
    PATH,
    PATH_AT,
    SECOND_LINK,
    SECOND_LINK_AT,
    Name,
    Reader,
    flagged_at,
    handlers_of,
    naming,
)
from sealcase.capture.trace.follower import FlowFollower
from sealcase.capture.trace.paths import Resolved
from sealcase.capture.trace.thread import Arguments, Handler, Thread
from sealcase.capture.trace.timeline import TimelineWriter
from sealcase.capture.trace.trace import Trace
from sealcase.host.path_flags import AT_SYMLINK_FOLLOW
from sealcase.host.ptrace.tracee import as_int

# From the kernel's `linux/fs.h`.
_RENAME_EXCHANGE = 2


class ChangeCalls:
    def __init__(
        self, trace: Trace, files: FileCalls, follower: FlowFollower, copier: Copier, timeline: TimelineWriter
    ) -> None:
        self._trace = trace
        self._log = trace.files
        self._files = files
        self._follower = follower
        self._copier = copier
        self._timeline = timeline

    def handlers(self) -> dict[str, Handler]:
        return handlers_of(self._readers())

    def _readers(self) -> Iterator[Reader]:
        yield self._make_folder, {"mkdir": (LINK,), "mkdirat": (LINK_AT,)}
        yield self._make, {"mknod": (LINK,), "mknodat": (LINK_AT,)}
        yield self._make, {"symlink": (SECOND_LINK,), "symlinkat": (Name(folder=1, path=2, follows=False),)}
        yield self._remove, naming(LINK, "unlink rmdir") | {"unlinkat": (LINK_AT,)}
        yield self._rename, {"rename": (LINK, SECOND_LINK), "renameat": (LINK_AT, SECOND_LINK_AT)}
        yield self._rename_or_exchange, {"renameat2": (LINK_AT, SECOND_LINK_AT)}
        yield self._link, {"link": (LINK, SECOND_LINK), "linkat": (LINK_AT, SECOND_LINK_AT)}
        yield self._truncate, {"truncate": (PATH,)}
        yield self._alter, naming(PATH, "chmod utime utimes") | naming(PATH_AT, "fchmodat futimesat")
        yield self._alter, naming(flagged_at(3), "fchmodat2 utimensat") | {"fchmod": (DESCRIPTOR,)}
        yield self._annotate, naming(PATH, "setxattr removexattr") | naming(LINK, "lsetxattr lremovexattr")
        yield self._change_owner, {"chown": (PATH,), "lchown": (LINK,)}
        yield self._change_owner, {"fchown": (DESCRIPTOR,), "fchownat": (flagged_at(4),)}

    def _make(self, name: Name, thread: Thread, arguments: Arguments) -> None:
        path, status = self._files.resolve(name, thread, arguments)
        self._await_change(thread, lambda _: self._log.make(path), (path, status))

    def _make_folder(self, name: Name, thread: Thread, arguments: Arguments) -> None:
        path, status = self._files.resolve(name, thread, arguments)
        if status is None:
            # Another thread may use the folder before we hear that it was made.
            self._log.absent(path)
            # The mode follows the name.
            if arguments[(name.path or 0) + 1] & 0o777 == stat.S_IRWXU:
                self._log.temporary.add(path)
        self._await_change(thread, lambda _: self._log.make(path), (path, status))

    def _remove(self, name: Name, thread: Thread, arguments: Arguments) -> None:
        path, status = self._files.resolve(name, thread, arguments)
        self._copier.before_removal(path, status)

        def removed(_: int) -> None:
            self._log.remove(path)
            self._forget_ways_through(status)

        self._await_change(thread, removed, (path, status))

    def _rename(self, old: Name, new: Name, thread: Thread, arguments: Arguments) -> None:
        source, moving = self._files.resolve(old, thread, arguments)
        target, replaced = self._files.resolve(new, thread, arguments)
        if self._changes_nothing((source, moving), (target, replaced)):
            return
        self._before_move(thread, source, target, moving)
        self._copier.before_removal(target, replaced)

        def moved(_: int) -> None:
            if replaced is None:
                self._log.absent(target)
            self._move(source, target, moving)
            self._forget_ways_through(replaced)

        self._await_change(thread, moved, (source, moving), (target, replaced))

    def _rename_or_exchange(self, old: Name, new: Name, thread: Thread, arguments: Arguments) -> None:
        if not arguments[4] & _RENAME_EXCHANGE:
            self._rename(old, new, thread, arguments)
            return
        first, first_status = self._files.resolve(old, thread, arguments)
        second, second_status = self._files.resolve(new, thread, arguments)
        if self._changes_nothing((first, first_status), (second, second_status)):
            return
        self._before_move(thread, first, second, first_status)
        self._before_move(thread, second, first, second_status)

        def exchanged(_: int) -> None:
            aside = f"{first} (being exchanged)"
            self._log.absent(aside)
            self._move(first, aside, first_status)
            self._move(second, first, second_status)
            self._move(aside, second, first_status)

        self._await_change(thread, exchanged, (first, first_status), (second, second_status))

    def _changes_nothing(self, source: Resolved, target: Resolved) -> bool:
        """Tells whether a rename is between two names of one file, which the kernel leaves as they are."""
        (_, first), (_, second) = source, target
        if not (first and second and os.path.samestat(first, second)):
            return False
        self._files.note(*source)
        self._files.note(*target)
        return True

    def _before_move(self, thread: Thread, source: str, target: str, status: os.stat_result | None) -> None:
        self._copier.before_move(source, status)
        if status and stat.S_ISDIR(status.st_mode):
            self._timeline.before_folder_move(source, target, *author(thread))

    def _move(self, source: str, target: str, status: os.stat_result | None) -> None:
        is_folder = status is not None and stat.S_ISDIR(status.st_mode)
        self._log.move(source, target, is_folder=is_folder)
        self._forget_ways_through(status)
        if is_folder:
            self._files.forget_cwds()

    def _forget_ways_through(self, gone: os.stat_result | None) -> None:
        if gone and not stat.S_ISREG(gone.st_mode):
            self._files.resolver.forget_folders()

    def _link(self, old: Name, new: Name, thread: Thread, arguments: Arguments) -> None:
        # Only `linkat` has flags.
        follow = old.folder is not None and bool(arguments[4] & AT_SYMLINK_FOLLOW)
        source, status = self._files.resolver.resolve(old.spelled(thread, arguments), thread.tid, follow=follow)
        target, in_the_way = self._files.resolve(new, thread, arguments)
        self._copier.before_move(source, status)

        def linked(_: int) -> None:
            if status:
                self._log.link(source, target)
            else:
                self._follower.name_file(thread.process, target)

        self._await_change(thread, linked, (source, status), (target, in_the_way))

    def _truncate(self, name: Name, thread: Thread, arguments: Arguments) -> None:
        path, status = self._files.resolve(name, thread, arguments)
        self._copier.before_write(path, status, empties=False)
        self._await_change(thread, lambda _: self._log.open(path, writes=True), (path, status))

    def _alter(self, name: Name, thread: Thread, arguments: Arguments) -> None:
        """Reads a change of a file's mode or times."""
        path, status = self._files.resolve(name, thread, arguments)
        if status:
            self._copier.before_alteration(path, status)
            self._await_change(thread, lambda _: self._log.open(path, writes=True), (path, status))

    def _annotate(self, name: Name, thread: Thread, arguments: Arguments) -> None:
        """Reads a change of a file's owner or attributes. A seal holds neither, but the file's ctime moves."""
        path, status = self._files.resolve(name, thread, arguments)
        self._copier.before_change(path, status)
        self._files.before_change(thread, (path, status))
        self._files.note(path, status)

    def _change_owner(self, name: Name, thread: Thread, arguments: Arguments) -> None:
        self._annotate(name, thread, arguments)
        # The user and the group follow the name. An id of -1 stays as it is.
        first = (name.path or 0) + 1
        if os.getuid() == 0 and any(as_int(given) not in (-1, 0) for given in arguments[first : first + 2]):
            self._trace.gave_files_away = True

    def _await_change(self, thread: Thread, on_success: Callable[[int], object], *named: Resolved) -> None:
        self._files.before_change(thread, *named)
        self._files.await_result(thread, on_success, *named)
        self._files.changing[thread] = [path for path, _ in named]
