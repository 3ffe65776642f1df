"""Resolves the paths of a traced thread as the kernel does, and logs the links on the way."""

import os
import stat
from typing import TYPE_CHECKING

from sealcase.capture.trace.file_log import FileLog
from sealcase.format.text import from_os, to_os
from sealcase.host.files import lstat, real_path

if TYPE_CHECKING:
    from sealcase.capture.trace.mount_views import MountView, MountViews

# The kernel's own limit.
_MAX_LINKS_IN_A_PATH = 40

Resolved = tuple[str, os.stat_result | None]
"""A path without links in its folders, and its status if it is there."""


class PathResolver:
    def __init__(self, log: FileLog) -> None:
        self.views: MountViews | None = None
        """There are none until the run first changes any mounts."""
        self._log = log
        self._view: MountView | None = None
        self._folders: dict[str, str] = {}
        """Folders as they were spelled, each with its real path. That of the top folder is empty."""
        self._known = self._folders
        """The same, for the view of the thread at hand."""
        self._tid = 0
        self._links_left = 0
        self._passed_proc = False

    def resolve(self, spelled: str, tid: int, *, follow: bool = True) -> Resolved:
        """`follow` says whether to follow a link at the path's end too. `tid` is the thread that spelled it."""
        path, status = self._resolve_for(tid, spelled, follow)
        return self._ours(path), status

    def as_seen(self, spelled: str, tid: int) -> str:
        """Returns a path without its links, as the thread sees it."""
        return self._resolve_for(tid, spelled, follow=True)[0]

    def program_name(self, spelled: str, tid: int) -> str:
        """Keeps a program's path as it was spelled, unless that leads to another file for us than for the thread."""
        if self.view_of(tid) is None:
            return spelled
        path, _ = self.resolve(spelled, tid)
        if real_path(spelled) == path:
            return spelled
        return self.resolve(spelled, tid, follow=False)[0]

    def view_of(self, tid: int) -> "MountView | None":
        return self.views.of(tid) if self.views else None

    def linked(self, tid: int, name: str) -> str:
        """Returns where one of a thread's links in /proc leads, such as `cwd`, by our name for that."""
        link = f"/proc/{tid}/{name}"
        target = from_os(os.readlink(link))
        view = self.view_of(tid)
        if view is None or not target.startswith("/"):
            return target
        return view.our_target(link, target)

    def _ours(self, path: str) -> str:
        return self._view.our_path(path) if self._view else path

    def _reach(self, path: str) -> str:
        return self._view.reach(path) if self._view else path

    def _resolve_for(self, tid: int, spelled: str, follow: bool) -> Resolved:
        """From here on, paths are as the thread sees them."""
        self._view = self.view_of(tid)
        self._known = self._view.folders if self._view else self._folders
        self._tid = tid
        self._links_left = _MAX_LINKS_IN_A_PATH
        self._passed_proc = False
        return self._resolve(spelled, follow)

    def forget_folders(self) -> None:
        """Call it when a folder or a link has been moved or removed."""
        self._folders.clear()
        if self.views:
            self.views.forget_all()

    def _resolve(self, spelled: str, follow: bool) -> Resolved:
        spelled_folder, _, name = spelled.rpartition("/")
        folder = self._known.get(spelled_folder)
        if folder is None:
            folder, is_there = self._resolve_folder(spelled_folder)
            if not is_there:
                return os.path.normpath(f"{folder}/{name}"), None
        if name == "..":
            # A rerun needs the folder that this step leads out of.
            self._log.look(self._ours(folder or "/"))
            path = folder.rpartition("/")[0] or "/"
        elif name in ("", "."):
            path = folder or "/"
        else:
            path = f"{folder}/{name}"
        status = lstat(self._reach(path))
        if follow and status and stat.S_ISLNK(status.st_mode):
            return self._follow(path, folder)
        return path, status

    def _resolve_folder(self, spelled: str) -> tuple[str, bool]:
        """Returns a folder's real path, and whether it is there."""
        if not spelled:
            return "", True
        path, status = self._resolve(spelled, follow=True)
        if status is None:
            return path, False
        if not stat.S_ISDIR(status.st_mode):
            # With a file in the way, a call fails with another error than with nothing there.
            self._log.look(self._ours(path))
            return path, False
        path = path.rstrip("/")
        if not self._passed_proc:
            self._known[spelled] = path
        return path, True

    def _follow(self, link: str, folder: str) -> Resolved:
        self._log.look(self._ours(link))
        self._links_left -= 1
        target = self._target(link)
        if target is None or self._links_left < 0:
            return link, None
        if not target.startswith("/"):
            target = f"{folder}/{target}"
        path, status = self._resolve(target, follow=True)
        if not self._passed_proc and "/.git/" not in link:
            self._log.linked.add(self._ours(path))
        return path, status

    def _target(self, link: str) -> str | None:
        if self._view:
            target = link_target(self._view.reach(link))
            if target and self._view.is_in_proc(link):
                self._passed_proc = True
                self._view.check_link(self._view.reach(link), target)
            return target
        if link.startswith("/proc/"):
            # These links lead elsewhere for each process, and from one moment to the next.
            self._passed_proc = True
            if link in ("/proc/self", "/proc/thread-self"):
                return str(self._tid)
        return link_target(link)


def link_target(path: str) -> str | None:
    try:
        return from_os(os.readlink(to_os(path)))
    except OSError:
        return None
