"""Finds the order in which the file system lists the folders that a run listed."""

import os

from sealcase.capture.observe.hidden_folders import HiddenFolders
from sealcase.capture.trace.file_log import FileLog
from sealcase.format.places import Places, is_never_kept
from sealcase.format.text import to_bytes

_MAX_NAMES = 500_000


def listings_of(log: FileLog, places: Places) -> dict[bytes, list[bytes]]:
    """Lists those folders again. File systems keep two names in the same order for as long as both exist."""
    hidden = HiddenFolders(log)
    listings = {}
    names_left = _MAX_NAMES
    for folder in sorted(log.listed):
        if names_left > 0 and _comes_again(folder, places, hidden):
            # A tool may fill and list a folder under one name, and then move it into place.
            paths = log.paths_of(folder)
            for path in paths:
                names = _names_in(path) or _names_in(paths[-1])
                names_left -= len(names)
                if len(names) > 1:
                    listings[to_bytes(path)] = names
    return listings


def _names_in(folder: str) -> list[bytes]:
    try:
        return os.listdir(to_bytes(folder))
    except OSError:
        return []


def _comes_again(folder: str, places: Places, hidden: HiddenFolders) -> bool:
    """Tells whether a rerun may list the same names there. Any other order would only make each seal's differ."""
    if places.is_never_sealed(folder) or folder in places.temp_folders:
        return False
    if is_never_kept(folder):
        return hidden.holds(folder)
    return not places.is_scratch(folder)
