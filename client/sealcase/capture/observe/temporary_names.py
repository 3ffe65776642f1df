"""Finds the names that a run made up for temporary files outside the temp folder, as `mktemp -p .` does."""

import os
import posixpath
import re

from sealcase.capture.trace.file_log import FileLog
from sealcase.format.places import Places, is_never_kept
from sealcase.format.predicate import MAX_TEMPORARY_NAMES, TEMPORARY_NAME
from sealcase.format.text import to_os


def temporary_names_of(log: FileLog, places: Places) -> tuple[str, ...]:
    """Returns the names of those that are gone again. One that is still there is a result."""
    paths = (path for path in log.temporary if not places.temp_folder(path) and not is_never_kept(path))
    # A build makes thousands deep in its own folders, and prints few of those.
    nearest_first = sorted(paths, key=lambda path: (path.count("/"), path))
    names = []
    for path in nearest_first:
        name = posixpath.basename(path)
        if re.fullmatch(TEMPORARY_NAME, name, re.ASCII) and not os.path.lexists(to_os(path)):
            names.append(name)
        if len(names) == MAX_TEMPORARY_NAMES:
            break
    return tuple(sorted(set(names)))
