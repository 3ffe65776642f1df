"""A traced thread, as the readers of its calls see it."""

import os
from collections.abc import Callable

from sealcase.capture.trace.follower import Process
from sealcase.capture.trace.paths import PathResolver
from sealcase.format.text import from_bytes, from_os
from sealcase.host.path_flags import AT_FDCWD
from sealcase.host.ptrace.relayed import RelayedTracee
from sealcase.host.ptrace.tracee import Syscall, Tracee, as_int

Arguments = list[int]
Handler = Callable[["Thread", Arguments], None]
"""Reads a call that a thread is about to make."""


class Thread(Tracee):
    def __init__(self, tid: int, pid: int, process: Process, resolver: PathResolver) -> None:
        super().__init__(tid)
        self._resolver = resolver
        self.pid = pid
        self.process = process
        self.is_held = False
        """Whether it waits in a call for `go_on`."""
        self.on_return: Callable[[int], None] | None = None
        """Takes the result of the call that the thread is in."""
        self.on_call: Callable[[Syscall], None] | None = None
        """While it is set, it sees each of the thread's calls, also those that the filter lets pass."""
        self.cwd: str | None = None
        """Its folder, unless that may have changed since we asked."""
        self.executing: str | None = None
        """The program that its latest `exec` named."""

    def go_on(self) -> None:
        """Lets the thread carry on. A handler that calls this early does the rest of its work meanwhile."""
        if not self.is_held:
            return
        self.is_held = False
        if self.on_return or self.on_call:
            self.resume_to_syscall()
        else:
            self.resume()

    def path(self, address: int, folder: int = AT_FDCWD) -> str:
        """Returns a path argument, made absolute from the descriptor `folder`. Without a text, it is that one's path.

        Raises `FileNotFoundError` if the arguments name no path.
        """
        text = self.read_string(address) if address else b""
        if text is None:
            raise FileNotFoundError
        if text.startswith(b"/"):
            return from_bytes(text)
        if text == b"." and as_int(folder) == AT_FDCWD and self._resolver.views:
            # bubblewrap looks at its folder after it has covered that with a mount. This leads to no file in there.
            return from_os(os.readlink(f"/proc/{self.tid}/cwd")) + "/."
        base = self._folder(as_int(folder))
        if not base.startswith("/"):
            raise FileNotFoundError
        if not text:
            return base
        return f"{base}/{from_bytes(text)}"

    def opened(self, descriptor: int) -> str:
        """Returns what a descriptor is open on: our path for it, or a name such as `pipe:[4711]`."""
        return self._resolver.linked(self.tid, f"fd/{as_int(descriptor)}")

    def protocol(self, descriptor: int) -> str | None:
        """Returns what a socket speaks, such as `TCP` or `UDP`."""
        try:
            name = os.getxattr(f"/proc/{self.tid}/fd/{as_int(descriptor)}", "system.sockprotoname")
        except OSError:
            return None
        return from_bytes(name.rstrip(b"\0")).removesuffix("v6")

    def spelled(self, name: str) -> str:
        """Returns where one of its links in /proc leads, such as `exe`, as the thread itself would spell that."""
        link = f"/proc/{self.tid}/{name}"
        target = from_os(os.readlink(link))
        if view := self._resolver.view_of(self.tid):
            view.check_link(link, target)
        return target

    def _folder(self, descriptor: int) -> str:
        if descriptor != AT_FDCWD:
            return self.spelled(f"fd/{descriptor}")
        if self.cwd is None:
            self.cwd = self.spelled("cwd")
        return self.cwd


class RelayedThread(Thread, RelayedTracee):
    """A thread of a run that is nested in a traced one."""
