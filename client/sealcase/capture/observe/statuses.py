"""Notes what a run may have learnt of its files beyond their names, bytes, modes and modification times."""

import os
import stat
from collections import Counter
from collections.abc import Iterator
from itertools import islice

from sealcase.capture.observe.originals import CLOCK_LAG_NS
from sealcase.capture.snapshot.workspace import Snapshot
from sealcase.capture.trace.file_log import FileLog
from sealcase.capture.trace.trace import Trace
from sealcase.format.describers import DESCRIBERS
from sealcase.format.statuses import MAX_STATUSES, Status
from sealcase.host.files import birth_time_ns, lstat

Described = dict[str, os.stat_result | None]
"""Each path that a run looked at, with its status now."""


def described_paths(snapshot: Snapshot, trace: Trace) -> Described | None:
    """Returns None unless the run started a program that shows statuses. The system's paths are left out."""
    if DESCRIBERS.isdisjoint(map(os.path.basename, trace.executed)):
        return None
    return {path: lstat(path) for path in sorted(trace.files.seen, key=len) if not snapshot.places.is_system(path)}


def statuses_of(snapshot: Snapshot, trace: Trace, described: Described | None, started_ns: int) -> dict[str, Status]:
    """Returns the workspace's pipes, sockets and hard links, and all that the run looked at if it may have shown it."""
    programs = set(map(os.path.basename, trace.executed))
    found = dict(_beyond_a_tree(snapshot, trace.files))
    if described:
        found.update(_looked_at(snapshot, trace.files, described, started_ns - CLOCK_LAG_NS))
    statuses = {}
    for path, status in islice(found.items(), MAX_STATUSES):
        times = [status.st_mtime_ns, status.st_ctime_ns]
        # Only `stat` shows these two, and the first would make each seal's list differ.
        if "stat" in programs:
            times += [status.st_atime_ns, birth_time_ns(path) or 0]
        fields = (status.st_ino, status.st_nlink, status.st_uid, status.st_gid, status.st_size, status.st_blocks)
        statuses[path] = Status(status.st_mode, *(min(max(number, 0), (1 << 63) - 1) for number in (*fields, *times)))
    return statuses


def folder_bytes(snapshot: Snapshot, described: Described | None) -> int | None:
    """Returns what a new folder takes up here, if the run may have shown that and none that it saw takes nothing.

    On ext4 each has a block of its own. XFS, Btrfs and tmpfs give a small one none, and a size that follows its names.
    """
    if described is None:
        return None
    seen = (status for path, status in described.items() if snapshot.places.inside(path))
    folders = [status for status in (snapshot.scan.root_status, *seen) if status and stat.S_ISDIR(status.st_mode)]
    smallest = min(folders, key=lambda status: status.st_blocks)
    if smallest.st_size != smallest.st_blocks * 512:
        return None
    return smallest.st_size or None


def _beyond_a_tree(snapshot: Snapshot, log: FileLog) -> Iterator[tuple[str, os.stat_result]]:
    """Yields the workspace's named pipes and sockets, and the files that it holds under several names."""
    scan = snapshot.scan
    linked = {}
    for name, status in scan.statuses.items():
        if stat.S_ISREG(status.st_mode):
            if status.st_nlink > 1:
                linked[name] = (status.st_dev, status.st_ino)
        elif stat.S_ISFIFO(status.st_mode) or stat.S_ISSOCK(status.st_mode):
            path = f"{scan.root}/{name}"
            # With a pipe that was fed from outside the run, a rerun would wait until its time is up.
            if path not in log.read or path in log.written:
                yield path, status
    names_of = Counter(linked.values())
    for name, identity in linked.items():
        if names_of[identity] > 1:
            yield f"{scan.root}/{name}", scan.statuses[name]


def _looked_at(
    snapshot: Snapshot, log: FileLog, described: Described, started_ns: int
) -> Iterator[tuple[str, os.stat_result]]:
    scan = snapshot.scan
    before = {f"{scan.root}/{name}": status for name, status in (scan.statuses | scan.skipped_folders).items()}
    before[scan.root] = scan.root_status
    before[os.path.dirname(scan.root)] = scan.parent_status
    for path, status in described.items():
        # Sealing a file may have moved its access time, so the later status is the better one.
        if status is None or status.st_ctime_ns >= started_ns:
            status = before.get(path) or _status_before_change(log, path) or _if_only_copied_up(status, started_ns)
        if status and stat.S_IFMT(status.st_mode) in (stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK):
            yield path, status


def _status_before_change(log: FileLog, path: str) -> os.stat_result | None:
    earlier = log.earlier.get(path)
    if earlier is None:
        return None
    # The tracer notes no blocks, so we take the file to have filled whole pages.
    pages = -(-earlier.status.st_size // 4096)
    more = {"st_blocks": 8 * pages, "st_atime_ns": 0, "st_mtime_ns": earlier.mtime_ns, "st_ctime_ns": earlier.ctime_ns}
    return os.stat_result(earlier.fields, more)


def _if_only_copied_up(status: os.stat_result | None, started_ns: int) -> os.stat_result | None:
    """An overlay, such as a container's root, makes a folder anew at the first write below it, and keeps its time."""
    if status and stat.S_ISDIR(status.st_mode) and status.st_mtime_ns < started_ns:
        return status
    return None
