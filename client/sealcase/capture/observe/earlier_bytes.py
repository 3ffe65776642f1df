"""Finds the bytes that a file had before it changed during a traced run: in the tracer's copy, or under a new name."""

import os
import stat
from collections.abc import Iterator
from functools import cached_property, partial

from sealcase.capture.observe.observation import Pieces
from sealcase.capture.trace.file_log import Earlier, FileLog
from sealcase.capture.trace.trace import Trace
from sealcase.capture.trace.tracer import Tracer
from sealcase.format.digest import digest_of_pieces
from sealcase.format.text import to_os
from sealcase.format.tree import FILE, LINK, Entry
from sealcase.host.files import birth_time_ns, lstat, open_plain_file
from sealcase.store.source import CHUNK
from sealcase.workspace.files import describe


class EarlierFiles:
    """Paths are those from before the run."""

    def __init__(self, tracer: Tracer) -> None:
        self._tracer = tracer
        self._log = tracer.trace.files
        self._by_inode = {_inode(earlier.status): earlier for earlier in self._log.earlier.values()}

    def get(self, path: str, status_now: os.stat_result | None) -> Earlier | None:
        """Returns how a path was, if the run changed it, even by way of another hard link."""
        earlier = self._log.earlier.get(path)
        if earlier is None and status_now and not self._log.touched(path):
            return self.of_file(status_now)
        return earlier

    def of_file(self, status: os.stat_result) -> Earlier | None:
        """Returns how the file with this status was, if the run changed it under any name."""
        return self._by_inode.get(_inode(status))

    def has(self, path: str, status: os.stat_result) -> bool:
        """Tells whether the run changed a path, or the file with this status under any name."""
        return path in self._log.earlier or _inode(status) in self._by_inode

    def with_bytes(self, path: str, earlier: Earlier) -> tuple[Entry, Pieces] | None:
        """Describes a file as it was, and says how to read it. None means that its bytes are lost."""
        pieces = self._pieces(path, earlier)
        if pieces is None:
            return None
        status = earlier.status
        return Entry(FILE, stat.S_IMODE(status.st_mode), status.st_size, digest_of_pieces(pieces())), pieces

    def is_as_copied(self, path: str, earlier: Earlier) -> bool:
        """Tells whether a file is known to hold the bytes that it had."""
        if earlier.copy_offset is None or not os.access(to_os(path), os.R_OK):
            return False
        copy = self._tracer.copied(earlier.copy_offset, earlier.status.st_size)
        return digest_of_pieces(_read(path)) == digest_of_pieces(copy)

    def _pieces(self, path: str, earlier: Earlier) -> Pieces | None:
        before = earlier.status
        if earlier.copy_offset is not None:
            return partial(self._tracer.copied, earlier.copy_offset, before.st_size)
        now_at = self._whereabouts.get(path, path)
        now = lstat(now_at)
        if earlier.is_destroyed or now is None or not os.access(to_os(now_at), os.R_OK):
            return None
        if _inode(now) != _inode(before) or now.st_size != before.st_size:
            return None
        return partial(_read, now_at)

    @cached_property
    def _whereabouts(self) -> dict[str, str]:
        return self._log.whereabouts()


def others_files(trace: Trace, changed: EarlierFiles, started_ns: int) -> dict[str, Earlier]:
    """Returns the files that somebody else wrote around the run, each as the run read it."""
    found = {}
    for path, as_read in trace.files.live.items():
        may_be_the_runs = trace.may_have_missed_writes and as_read.ctime_ns >= started_ns
        if not may_be_the_runs and not changed.has(path, as_read.status):
            found[path] = as_read
    return found


def is_written_since(path: str, log: FileLog, time_ns: int) -> bool:
    """Tells that of a live file. A new link or mode moves its ctime too, and `cp -p` leaves an old mtime."""
    as_read = log.live[path]
    if as_read.ctime_ns < time_ns:
        return False
    return as_read.mtime_ns >= time_ns or path in log.created or (birth_time_ns(path) or 0) >= time_ns


def without_bytes(path: str, earlier: Earlier) -> Entry | None:
    if earlier.link_target is not None:
        return Entry(LINK, 0o777, 0, earlier.link_target)
    return describe(path, earlier.status)


def _inode(status: os.stat_result) -> tuple[int, int]:
    return status.st_dev, status.st_ino


def _read(path: str) -> Iterator[bytes]:
    with open_plain_file(path) as file:
        yield from iter(partial(file.read, CHUNK), b"")
