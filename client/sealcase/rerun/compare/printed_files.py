"""Pairs the temporary files that two runs left under other names, by where their output names them.

A run that prints "the report is in /tmp/tmpab12cd34.csv" has made that file part of its result, and one that prints
"the results are in /tmp/tmpab12cd34" the files of that folder.
"""

import re
from collections.abc import Iterator, Mapping

from sealcase.format.places import Places
from sealcase.format.predicate import Terminal
from sealcase.format.text import TERMINAL_CODES, from_bytes, to_bytes
from sealcase.rerun.compare.excuses.temporary_names import path_pattern
from sealcase.rerun.compare.files import is_log_name
from sealcase.rerun.compare.screen import as_left_on_screen
from sealcase.rerun.result import Result


def printed_files(first: Result, second: Result, places: Places, terminal: Terminal | None) -> dict[str, str]:
    """Returns the second run's name for each such file of the first."""
    old_files = _own_temporary_files(first, second, places)
    new_files = _own_temporary_files(second, first, places)
    if not old_files or not new_files:
        return {}
    old_paths = _printed_paths(first, places, terminal)
    new_paths = _printed_paths(second, places, terminal)
    if len(old_paths) != len(new_paths):
        return {}
    facing = dict(zip(old_paths, new_paths, strict=True))
    # A run that fails names its folders for debugging.
    if first.exit_code == 0:
        facing |= dict(_in_facing_folders(first, old_files, facing))
    return {old: new for old, new in facing.items() if old in old_files and new in new_files}


def _in_facing_folders(first: Result, files: set[str], facing: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """Pairs the files that lie right in a printed folder. What is hidden or deeper is mostly a tool's own state."""
    for path in files:
        folder, _, name = path.rpartition("/")
        if folder not in facing or name.startswith("."):
            continue
        # A file that spells out its folder, as those of a build do, can't be the same in another.
        if to_bytes(folder) not in (first.read(first.artifacts[path].sha256) or b""):
            yield path, f"{facing[folder]}/{name}"


def _own_temporary_files(result: Result, other: Result, places: Places) -> set[str]:
    left = (name for name, artifact in result.artifacts.items() if not artifact.deleted and name not in other.artifacts)
    # Many tools say where their log for debugging lies, which is no result.
    return {name for name in left if name.startswith("/") and places.temp_folder(name) and not is_log_name(name)}


def _printed_paths(result: Result, places: Places, terminal: Terminal | None) -> list[str]:
    if terminal:
        # A progress line may name a path any number of times.
        result = as_left_on_screen(result, terminal)
    printed = TERMINAL_CODES.sub(b"", result.read(result.stdout) or b"")
    return [from_bytes(path.rstrip(b".!/")) for path in re.findall(path_pattern(places), printed)]
