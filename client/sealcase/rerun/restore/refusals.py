"""Takes from a rerun the rights that the sealed run was refused on other users' files, though here it owns them."""

import os
import stat
from collections.abc import Callable, Iterable
from contextlib import suppress

from sealcase.errors import FormatError
from sealcase.format.predicate import Refusal
from sealcase.rerun.restore.tree_writer import TreeWriter


def take_away_rights(refusals: Iterable[Refusal], writer: TreeWriter, is_taken: Callable[[str], bool]) -> None:
    """Call it once nothing more is to be written."""
    # Innermost first, since a folder's mode may shut us out of it.
    for refusal in sorted(refusals, key=lambda each: each.path, reverse=True):
        if is_taken(refusal.path):
            continue
        with suppress(FormatError, PermissionError):
            if not writer.has(refusal.path):
                # The run learnt no more of this folder than that it was closed.
                writer.make_folder(refusal.path)
            real = writer.real_path(refusal.path)
            mode = os.lstat(real).st_mode
            if not stat.S_ISLNK(mode):
                rights = _folders_rights(real, refusal.rights) if stat.S_ISDIR(mode) else refusal.rights
                os.chmod(real, stat.S_IMODE(mode) & ~stat.S_IRWXU | rights << 6)


def _folders_rights(folder: str, sealed: int) -> int:
    """We may be the very user who loses these. So a folder that holds or may get files stays open to our scans."""
    if sealed & os.X_OK or os.listdir(folder):
        return sealed | os.R_OK | os.X_OK
    return sealed
