"""Notes how a path was just before the run first changes it, and copies bytes that the run is about to destroy.

All copies go into one file that has no name. So they vanish with us, and only the intake can bring them into a store.
"""

import os
import stat
from collections.abc import Callable

from sealcase.capture.trace.file_log import Earlier, FileLog
from sealcase.capture.trace.paths import link_target
from sealcase.host.files import lstat, open_plain_file


class Copier:
    """`descriptor` is the file of copies. `needs_copy` is false for originals that are sealed anyway, or never."""

    def __init__(self, log: FileLog, descriptor: int, budget: int, needs_copy: Callable[[str], bool]) -> None:
        self._log = log
        self._descriptor = descriptor
        self._budget = budget
        self._needs_copy = needs_copy
        self._size = 0

    def before_change(self, path: str, status: os.stat_result | None) -> str | None:
        """Call it before any change, even of a path's name or mode. Returns the original that lies there, if any."""
        original = self._log.original_at(path) if status else None
        if status and original and original not in self._log.earlier:
            target = link_target(path) if stat.S_ISLNK(status.st_mode) else None
            self._log.earlier[original] = Earlier.of(status, target)
        return original

    def before_change_in(self, folder: str) -> None:
        """Call it before a folder may gain or lose a name, which moves its time."""
        original = self._log.original_at(folder)
        if original and original not in self._log.earlier:
            self.before_change(folder, lstat(folder))

    def before_move(self, path: str, status: os.stat_result | None) -> None:
        """Call it before a file gets a new name. Its bytes stay, and need a copy only if we had given them up."""
        original = self.before_change(path, status)
        # Then the call that was to destroy them has failed.
        if original and self._log.earlier[original].is_destroyed:
            self._keep_bytes(path, status, is_needed=True)

    def before_alteration(self, path: str, status: os.stat_result) -> None:
        """Call it before a change of mode or times. The bytes stay, but we may no longer be let at them."""
        self._keep_bytes(path, status, is_needed=True)

    def before_removal(self, path: str, status: os.stat_result | None) -> None:
        self._keep_bytes(path, status, is_needed=False, is_destroyed=True)

    def before_write(self, path: str, status: os.stat_result | None, *, empties: bool) -> None:
        # The run may have read the same bytes through another hard link.
        has_other_names = status is not None and status.st_nlink > 1
        self._keep_bytes(path, status, is_needed=has_other_names or not empties, is_destroyed=True)

    def _keep_bytes(
        self, path: str, status: os.stat_result | None, *, is_needed: bool, is_destroyed: bool = False
    ) -> None:
        """Bytes that the run has read are copied even without `is_needed`. A rerun can do without the others."""
        original = self.before_change(path, status)
        if status is None or original is None or not stat.S_ISREG(status.st_mode):
            return
        earlier = self._log.earlier[original]
        earlier.is_destroyed |= is_destroyed
        if earlier.copy_offset is not None or earlier.is_too_large:
            return
        if (is_needed or original in self._log.read) and (self._needs_copy(original) or status.st_nlink > 1):
            self._copy(path, earlier)

    def _copy(self, path: str, earlier: Earlier) -> None:
        size = earlier.status.st_size
        if size > self._budget:
            earlier.is_too_large = True
            return
        earlier.copy_offset = self.append(path, size)
        if earlier.copy_offset is not None:
            self._budget -= size

    def append(self, path: str, size: int) -> int | None:
        """Copies a file whatever the budget. Returns where its bytes start, or None if they could not be copied."""
        start = self._size
        try:
            with open_plain_file(path) as file:
                os.lseek(self._descriptor, start, os.SEEK_SET)
                left = size
                while left and (count := os.sendfile(self._descriptor, file.fileno(), None, left)):
                    left -= count
        except OSError:
            # A full disk must not disturb the command. The seal gets a gap for the lost bytes.
            os.ftruncate(self._descriptor, start)
            return None
        if left:
            return None
        self._size += size
        return start
