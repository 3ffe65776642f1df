"""Finds the mounts that made a difference to a run. A rerun's files would all lie on one, and that is writable."""

import os
import posixpath
from collections.abc import Iterable
from pathlib import Path

from sealcase.capture.trace.file_log import FileLog
from sealcase.format.paths import is_within
from sealcase.format.places import Places
from sealcase.format.predicate import MAX_MOUNTS, MountPoint
from sealcase.format.text import to_os
from sealcase.host.files import lstat
from sealcase.host.mount_table import MountTable


def mounts_of(log: FileLog, places: Places, home: str) -> tuple[MountPoint, ...]:
    """Returns those that stood in the run's way, and the writable ones that it came across below a read-only one."""
    stopped = _that_matter(log.stopped_by_mounts, places)
    # A run may only have asked whether it can write.
    refused = _that_matter(log.refused, places)
    if not stopped and not refused:
        return ()
    table = MountTable(Path("/proc/self/mountinfo").read_bytes())
    points = _points_of(stopped, table) | set(filter(_is_read_only, _points_of(refused, table)))
    read_only = set(filter(_is_read_only, points))
    if read_only:
        used = _points_of([places.root, home, *places.temp_folders, *_came_across(log, table)], table)
        writable = (point for point in used if not _is_read_only(point))
        points |= {point for point in writable if any(is_within(point, above) for above in read_only)}
    found = [MountPoint(point, _is_read_only(point)) for point in sorted(points) if not places.is_never_sealed(point)]
    # With only some of them, a folder could be read-only that the run wrote to.
    return tuple(found) if len(found) <= MAX_MOUNTS else ()


def git_boundaries_of(log: FileLog) -> tuple[str, ...]:
    """Returns each top of a file system at which git gave up its search for a repository, and said so."""
    # In each folder on its way up, git looks for a bare repository too.
    searched = {posixpath.dirname(path) for path in log.created if path.endswith("/HEAD")}
    return tuple(sorted(filter(_begins_a_file_system, searched))[:MAX_MOUNTS])


def _came_across(log: FileLog, table: MountTable) -> set[str]:
    """Returns a path on each mount that the run used, or looked at. There are far fewer folders than files."""
    paths = log.seen | log.read | log.written | log.created
    return {*map(posixpath.dirname, paths), *(mount.point for mount in table.mounts if mount.point in paths)}


def _that_matter(paths: Iterable[str], places: Places) -> list[str]:
    """Python does without the bytecode that it can't write."""
    return [path for path in paths if "/__pycache__" not in path and not places.is_never_sealed(path)]


def _points_of(paths: Iterable[str], table: MountTable) -> set[str]:
    mounts = filter(None, map(table.mount_at, paths))
    return {mount.point or "/" for mount in mounts}


def _is_read_only(point: str) -> bool:
    try:
        return bool(os.statvfs(to_os(point)).f_flag & os.ST_RDONLY)
    except OSError:
        return False


def _begins_a_file_system(folder: str) -> bool:
    """A subvolume of Btrfs does too, though it is no mount."""
    own = lstat(folder)
    above = lstat(posixpath.dirname(folder))
    return own is not None and above is not None and own.st_dev != above.st_dev
