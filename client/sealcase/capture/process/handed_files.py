"""Tells which files a command used on descriptors above 2, as after `3< list.txt`.

A trace doesn't show that, since the command opens nothing. But we share each file's position with it.
"""

import os
import stat
from contextlib import suppress
from typing import NamedTuple

_STANDARD_STREAMS = (0, 1, 2)


class _OpenFile(NamedTuple):
    device: int
    inode: int
    position: int


class HandedFiles:
    """Make it before the command starts."""

    def __init__(self) -> None:
        self._before = _inheritable_files()

    def used(self) -> list[int]:
        """Returns the descriptors from which something has read since, or to which it has written."""
        now = _inheritable_files()
        moved = [descriptor for descriptor, file in self._before.items() if now.get(descriptor) != file]
        # After `3>&1`, we move that position ourselves as we pass the output on.
        streams = [self._before.get(descriptor) for descriptor in _STANDARD_STREAMS]
        return [descriptor for descriptor in moved if self._before[descriptor] not in streams]


def _inheritable_files() -> dict[int, _OpenFile]:
    try:
        descriptors = sorted(map(int, os.listdir("/dev/fd")))
    except OSError:
        # A bare chroot has no such folder.
        return {}
    files = {}
    for descriptor in descriptors:
        # The listing's own descriptor is closed by now.
        with suppress(OSError):
            status = os.fstat(descriptor)
            if stat.S_ISREG(status.st_mode) and os.get_inheritable(descriptor):
                files[descriptor] = _OpenFile(status.st_dev, status.st_ino, os.lseek(descriptor, 0, os.SEEK_CUR))
    return files
