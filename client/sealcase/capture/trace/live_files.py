"""Notes how the run found the files that somebody else may be writing: a server's log, a watcher's output, a cache.

Most files are sealed as they lie once the run has ended. One that has just changed may well change again by then.
"""

import os
import stat
import time
from collections.abc import Callable

from sealcase.capture.trace.copier import Copier
from sealcase.capture.trace.file_log import Earlier, FileLog
from sealcase.workspace.stat_cache import stamp

_LATELY_NS = 60 * 10**9
_MAX_FILE_BYTES = 8 << 20
_MAX_BYTES = 64 << 20
# The files in these are written once, and there are thousands of them.
_STEADY_FOLDERS = ("/site-packages/", "/node_modules/", "/.git/objects/")


class LiveFiles:
    """`needs_copy` is false for files that are sealed anyway, or never."""

    def __init__(self, log: FileLog, copier: Copier, needs_copy: Callable[[str], bool]) -> None:
        self._log = log
        self._copier = copier
        self._needs_copy = needs_copy
        self._since_ns = time.time_ns() - _LATELY_NS
        self._bytes_left = _MAX_BYTES

    def is_live(self, path: str, status: os.stat_result) -> bool:
        if status.st_ctime_ns < self._since_ns or not stat.S_ISREG(status.st_mode):
            return False
        return self._needs_copy(path) and not self._log.touched(path)

    def note(self, path: str, status: os.stat_result) -> None:
        known = self._log.live.get(path)
        if known and stamp(known.status) == stamp(status):
            return
        found = self._log.live[path] = Earlier.of(status)
        will_stay = any(folder in path for folder in _STEADY_FOLDERS)
        if status.st_size <= min(_MAX_FILE_BYTES, self._bytes_left) and not will_stay:
            found.copy_offset = self._copier.append(path, status.st_size)
            self._bytes_left -= status.st_size
