"""Reads a process's mounts from `/proc/PID/mountinfo`, and says on which of them a path lies."""

import re
from collections import defaultdict
from typing import NamedTuple

from sealcase.format.paths import is_within
from sealcase.format.text import from_bytes


class Mount(NamedTuple):
    id: int
    parent: int
    device: str
    source: str
    """The folder of its file system that it shows. That of the top folder is empty, as is `point`."""
    point: str
    kind: str

    def place_of(self, path: str) -> str:
        """Returns where in the file system a path below the mount point lies."""
        return self.source + path.rstrip("/").removeprefix(self.point)


class MountTable:
    def __init__(self, mountinfo: bytes) -> None:
        self.mounts = [_parse(line) for line in mountinfo.split(b"\n") if line]
        ids = {mount.id for mount in self.mounts}
        self._children: dict[int | None, dict[str, Mount]] = defaultdict(dict)
        for mount in self.mounts:
            has_parent = mount.parent in ids and mount.parent != mount.id
            self._children[mount.parent if has_parent else None][mount.point] = mount

    def mount_at(self, path: str) -> Mount | None:
        """Walks down a path without links as the kernel does, and so passes over the mounts that others cover."""
        found = None
        children = self._children[None]
        step = ""
        for name in path.rstrip("/").split("/"):
            if name:
                step = f"{step}/{name}"
            while step in children:
                found = children[step]
                children = self._children[found.id]
        return found

    def paths_to(self, device: str, place: str) -> list[str]:
        """Returns each path that leads to a place in a file system."""
        paths = []
        for mount in self.mounts:
            if mount.device == device and (not mount.source or is_within(place, mount.source)):
                path = mount.point + place.removeprefix(mount.source) or "/"
                if self.mount_at(path) == mount:
                    paths.append(path)
        return paths


def _parse(line: bytes) -> Mount:
    fields, _, after = line.partition(b" - ")
    number, parent, device, source, point, *_ = fields.split(b" ")
    kind = after.partition(b" ")[0]
    return Mount(int(number), int(parent), device.decode(), _path(source), _path(point), from_bytes(kind))


def _path(field: bytes) -> str:
    """The kernel writes spaces, line breaks and backslashes in octal."""
    return from_bytes(re.sub(rb"\\([0-3][0-7]{2})", lambda match: bytes([int(match[1], 8)]), field)).rstrip("/")
