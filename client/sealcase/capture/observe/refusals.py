"""Finds the files and folders of other users that refused the run something. In a rerun it would own them all."""

import os
import stat
from collections.abc import Iterator

from sealcase.capture.trace.file_log import FileLog
from sealcase.format.paths import parents
from sealcase.format.places import Places, is_never_kept
from sealcase.format.predicate import MAX_REFUSALS, Refusal
from sealcase.format.text import to_os
from sealcase.host.files import lstat


def refusals_of(log: FileLog, places: Places) -> tuple[Refusal, ...]:
    if os.getuid() == 0:
        return ()
    # A path in a folder that may not be entered was logged as absent.
    closed = filter(_is_closed, {os.path.dirname(path) for path in log.created - log.written})
    # Python does without the bytecode that it may not write.
    refused = [path for path in (*log.refused, *(f"{folder}/" for folder in closed)) if not is_never_kept(path)]
    found = set()
    for path in refused:
        for each, status in _with_its_folder(path):
            is_foreign = status.st_uid != os.getuid() and not stat.S_ISLNK(status.st_mode)
            if is_foreign and not places.is_never_sealed(each) and _rights(each) != status.st_mode >> 6 & 7:
                found.add(each)
    return tuple(Refusal(path, _rights(path)) for path in sorted(found)[:MAX_REFUSALS])


def _is_closed(folder: str) -> bool:
    try:
        os.stat(f"{to_os(folder)}/.")
    except OSError as error:
        return isinstance(error, PermissionError)
    return False


def _with_its_folder(path: str) -> Iterator[tuple[str, os.stat_result]]:
    """Yields a path if we can find it, and the nearest folder above it that we can. Either may have refused."""
    if not path.endswith("/") and (status := lstat(path)):
        yield path, status
    for folder in sorted({"/", *parents(path)}, key=len, reverse=True):
        if status := lstat(folder):
            yield folder, status
            return


def _rights(path: str) -> int:
    return sum(right for right in (os.R_OK, os.W_OK, os.X_OK) if os.access(to_os(path), right))
