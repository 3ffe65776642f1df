"""Maps the paths of a thread that has other mounts than ours, as under bubblewrap, to the paths that we know.

Each mount shows a folder of some file system. If one of our own mounts shows it too, that gives our path.
"""

import os
import re
from collections.abc import Callable
from pathlib import Path

from sealcase.format.text import to_os
from sealcase.host.files import real_path
from sealcase.host.mount_table import Mount, MountTable

# These begin empty, so whatever they hold was put there by the run.
_IN_MEMORY = ("tmpfs", "ramfs", "mqueue")
# No process has this id, and nothing below /proc is ever sealed.
_NOWHERE = "/proc/0"
_USUAL_POINTS = {"proc": "/proc", "devpts": "/dev/pts"}
_OWN_PROCESS = re.compile(r"/(?:thread-)?self(?=/|$)")


class MountView:
    """The files as one thread sees them. `on_gap` takes the reason why some path could not be mapped."""

    def __init__(self, tid: int, theirs: MountTable, ours: MountTable, on_gap: Callable[[str], None]) -> None:
        self.folders: dict[str, str] = {}
        """What the resolver remembers of this view."""
        self._tid = tid
        self._theirs = theirs
        self._ours = ours
        self._our_devices = {mount.device for mount in ours.mounts}
        self._on_gap = on_gap

    def reach(self, path: str) -> str:
        """Returns a path by which we can get at the thread's `path` for now. Its folders must have no links."""
        mount = self._theirs.mount_at(path)
        if mount and mount.kind == "proc" and (own := _OWN_PROCESS.match(mount.place_of(path))):
            return f"/proc/{self._tid}{own.string[own.end() :]}"
        return f"/proc/{self._tid}/root{path}"

    def is_in_proc(self, path: str) -> bool:
        mount = self._theirs.mount_at(path)
        return mount is not None and mount.kind == "proc"

    def is_private_mount(self, point: str) -> bool:
        """Tells whether a file system that only the sandbox has is mounted at this very path."""
        mount = self._theirs.mount_at(point)
        return mount is not None and mount.point == point and self._is_private(mount)

    def _is_private(self, mount: Mount) -> bool:
        return mount.kind in _IN_MEMORY and mount.device not in self._our_devices

    def our_path(self, path: str) -> str:
        """Returns our name for the thread's `path`. A file that only its sandbox has gets one that leads nowhere."""
        mount = self._theirs.mount_at(path)
        if mount is None:
            self._on_gap("it used a path that lies on none of its mounts")
            return _NOWHERE + path
        place = mount.place_of(path)
        if mount.kind in _USUAL_POINTS:
            return _USUAL_POINTS[mount.kind] + place
        ours = self._ours.paths_to(mount.device, place)
        # The source of a mount may since have been moved or replaced.
        if ours and (path != mount.point or _is_same_file(self.reach(path), ours[0])):
            return path if path in ours else ours[0]
        if not self._is_private(mount):
            self._on_gap(f"it used files on a mount of its own ({mount.kind}) that we can't find outside its sandbox")
        return f"{_NOWHERE}/{mount.device}{place}"

    def our_target(self, link: str, target: str) -> str:
        """Returns our name for the `target` of a link of /proc, such as a descriptor's."""
        if target.startswith("/proc/"):
            return target
        if not _is_same_file(link, self.reach(target)):
            # A file that was opened outside the sandbox goes by its path there.
            if _is_same_file(link, target):
                return real_path(target)
            self.check_link(link, target)
        return self.our_path(target)

    def check_link(self, link: str, target: str) -> None:
        """Checks such a link, whose text misleads if the file was opened under other mounts."""
        if not target.startswith("/") or target.startswith(("/proc/", "/dev/")) or target == "/proc":
            return
        # bubblewrap steps back into its scratch root, only to unmount that.
        if target == "/" and not _is_same_file(link, "/"):
            return
        if not target.endswith(" (deleted)") and not _is_same_file(link, self.reach(target)):
            self._on_gap("it used a file or folder that was opened outside its sandbox")


class MountViews:
    """Keeps each thread's view until any mounts change."""

    def __init__(self, on_gap: Callable[[int, str], None]) -> None:
        self.changing: set[int] = set()
        """The threads that are in the middle of a change of mounts."""
        self._on_gap = on_gap
        self._views: dict[int, MountView | None] = {}
        self._ours: tuple[bytes, MountTable] | None = None

    def of(self, tid: int) -> MountView | None:
        """Returns None for a thread that sees the files as we do."""
        if tid == os.getpid():
            return None
        if self.changing:
            return self._read(tid)
        if tid not in self._views:
            self._views[tid] = self._read(tid)
        return self._views[tid]

    def forget(self, tid: int) -> None:
        self._views.pop(tid, None)
        if tid in self.changing:
            self.changing.remove(tid)
            self.forget_all()

    def forget_all(self) -> None:
        self._views.clear()

    def _read(self, tid: int) -> MountView | None:
        ours = Path("/proc/self/mountinfo").read_bytes()
        try:
            theirs = Path(f"/proc/{tid}/mountinfo").read_bytes()
        except OSError:
            # It was killed, and its call comes to nothing.
            raise ProcessLookupError from None
        if theirs == ours:
            return None
        if os.readlink(f"/proc/{tid}/root") != "/":
            self._on_gap(tid, "it changed its root folder with chroot")
            return None
        if self._ours is None or self._ours[0] != ours:
            self._ours = (ours, MountTable(ours))
        return MountView(tid, MountTable(theirs), self._ours[1], lambda reason: self._on_gap(tid, reason))


def _is_same_file(first: str, second: str) -> bool:
    try:
        return os.path.samefile(to_os(first), to_os(second))
    except OSError:
        return False
