"""Pairs the temporary files that two runs left under other names, by where their output names them.

A run that prints "the report is in /tmp/tmpab12cd34.csv" has made that file part of its result.
"""

import re

from sealcase.format.places import Places
from sealcase.format.text import TERMINAL_CODES, from_bytes
from sealcase.rerun.compare.excuses.temporary_names import path_pattern
from sealcase.rerun.compare.files import is_log_name
from sealcase.rerun.result import Result


def printed_files(first: Result, second: Result, places: Places) -> dict[str, str]:
    """Returns the second run's name for each such file of the first."""
    old_files = _own_temporary_files(first, second, places)
    new_files = _own_temporary_files(second, first, places)
    if not old_files or not new_files:
        return {}
    old_paths = _printed_paths(first, places)
    new_paths = _printed_paths(second, places)
    if len(old_paths) != len(new_paths):
        return {}
    facing = zip(old_paths, new_paths, strict=True)
    return {old: new for old, new in facing if old in old_files and new in new_files}


def _own_temporary_files(result: Result, other: Result, places: Places) -> set[str]:
    left = (name for name, artifact in result.artifacts.items() if not artifact.deleted and name not in other.artifacts)
    # Many tools say where their log for debugging lies, which is no result.
    return {name for name in left if name.startswith("/") and places.temp_folder(name) and not is_log_name(name)}


def _printed_paths(result: Result, places: Places) -> list[str]:
    printed = TERMINAL_CODES.sub(b"", result.read(result.stdout) or b"")
    return [from_bytes(path.rstrip(b".!")) for path in re.findall(path_pattern(places), printed)]
