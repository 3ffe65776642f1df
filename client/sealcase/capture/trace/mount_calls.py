"""Reads the calls with which a process changes its mounts or its root, as one does that makes a sandbox."""

import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial

from sealcase.capture.trace.file_calls import FileCalls
from sealcase.capture.trace.thread import Arguments, Handler, Thread
from sealcase.capture.trace.trace import Trace

# From `linux/mount.h`.
_MS_REMOUNT = 32
_MS_BIND = 4096


class MountCalls:
    def __init__(
        self, trace: Trace, files: FileCalls, threads: Mapping[int, Thread], on_gap: Callable[[Thread, str], None]
    ) -> None:
        self._trace = trace
        self._files = files
        self._threads = threads
        self._on_gap = on_gap

    def handlers(self) -> dict[str, Handler]:
        handlers: dict[str, Handler] = dict.fromkeys(("chroot", "move_mount", "umount2"), self._change)
        return handlers | {"mount": self._mount, "pivot_root": self._pivot_root, "setns": self._enter_namespace}

    def _mount(self, thread: Thread, arguments: Arguments) -> None:
        self._change(thread, arguments)
        if arguments[3] & _MS_REMOUNT:
            return
        # A rerun needs the mount point, and the source of a bind mount.
        for address in arguments[:2] if arguments[3] & _MS_BIND else arguments[1:2]:
            path, status = self._files.resolver.resolve(thread.path(address), thread.tid)
            if status:
                self._trace.files.look(path)

    def _pivot_root(self, thread: Thread, arguments: Arguments) -> None:
        self._change(thread, arguments)
        if not _has_own(thread, "user"):
            self._on_gap(thread, "it made a sandbox with root's rights, which a rerun doesn't have")
        elif _has_own(thread, "cgroup"):
            self._on_gap(thread, "its sandbox has a cgroup namespace, which a rerun's sandbox doesn't allow")

    def _enter_namespace(self, thread: Thread, arguments: Arguments) -> None:
        self._change(thread, arguments)
        before = _namespace(thread.tid, "mnt")

        def on_return(result: int) -> None:
            self._after_change(thread, result)
            if _namespace(thread.tid, "mnt") != before:
                self._on_gap(thread, "it entered another process's mounts")

        thread.on_return = on_return

    def _change(self, thread: Thread, arguments: Arguments) -> None:
        self._files.sees_as_we_do = False
        self._trace.may_have_missed_writes = True
        resolver = self._files.resolver
        if resolver.views is None:
            # Few runs mount anything.
            from sealcase.capture.trace.mount_views import MountViews

            resolver.views = MountViews(lambda tid, reason: self._on_gap(self._threads[tid], reason))
        resolver.views.changing.add(thread.tid)
        thread.on_return = partial(self._after_change, thread)
        self._trace.made_user_namespace |= _has_own(thread, "user")

    def _after_change(self, thread: Thread, result: int) -> None:
        self.forget(thread)
        self._files.resolver.forget_folders()
        self._files.forget_cwds()

    def forget(self, thread: Thread) -> None:
        if self._files.resolver.views:
            self._files.resolver.views.forget(thread.tid)


def _has_own(thread: Thread, kind: str) -> bool:
    # A kernel may be built without a kind of namespace.
    with suppress(FileNotFoundError):
        return _namespace(thread.tid, kind) != _namespace(os.getpid(), kind)
    return False


def _namespace(tid: int, kind: str) -> str:
    return os.readlink(f"/proc/{tid}/ns/{kind}")
