"""Stores copies of withheld files that a run read, with dummies for their secrets.

Any run needs all of its packages' code. A recorded one needs no real key, but it does need its other settings.
"""

import os
from collections.abc import Mapping
from contextlib import suppress

from sealcase.capture.intake import Intake
from sealcase.capture.observe.observation import Original
from sealcase.capture.snapshot.workspace import Snapshot
from sealcase.format.digest import digest_of
from sealcase.format.text import to_os
from sealcase.format.tree import FILE, WITHHELD, Entry
from sealcase.secrets.scanner import fingerprint

_MAX_SETTINGS_BYTES = 256 << 10
_MAX_SCRIPT_BYTES = 64 << 20


def store_dummies(
    inputs: Mapping[str, Entry],
    originals: Mapping[str, Original],
    snapshot: Snapshot,
    intake: Intake,
    *,
    with_settings: bool = True,
) -> str | None:
    """Returns a tree placed at `/`, unless there is no copy at all."""
    copies = {}
    for path, entry in inputs.items():
        if entry.kind == WITHHELD and (with_settings or _is_packaged_script(path)):
            copy = _copy_of(path, entry, originals.get(path), snapshot, intake)
            if copy is not None:
                copies[path[1:]] = Entry(FILE, entry.mode, len(copy), intake.writer.put(copy))
    return intake.take_tree(copies) if copies else None


def _is_packaged_script(path: str) -> bool:
    """Without npm's cache, nothing clears the example keys and public client secrets in these."""
    _, found, name = path.rpartition("/node_modules/")
    # What tools generate, as in `.prisma` or `.vite`, may hold the project's own credentials.
    return bool(found) and not name.startswith(".") and name.endswith((".js", ".cjs", ".mjs"))


def _copy_of(path: str, entry: Entry, original: Original | None, snapshot: Snapshot, intake: Intake) -> bytes | None:
    # Few runs get here, and every run waits for the client's imports.
    from sealcase.secrets.dummies import is_settings_file, script_with_dummies, with_dummies

    if is_settings_file(path):
        data = _bytes_as_read(path, entry, original, _MAX_SETTINGS_BYTES)
        return data and with_dummies(path, data, intake.scanner, snapshot.not_secret.names_for(path))
    if _is_packaged_script(path):
        data = _bytes_as_read(path, entry, original, _MAX_SCRIPT_BYTES)
        return data and script_with_dummies(data, intake.scanner)
    return None


def _bytes_as_read(path: str, entry: Entry, original: Original | None, most: int) -> bytes | None:
    if entry.size > most:
        return None
    data = b""
    with suppress(OSError):
        # An agent rewrites its login file when it renews a token.
        if original and original.pieces:
            data = b"".join(original.pieces())
        # Opening a pipe would wait for a writer.
        elif os.path.isfile(to_os(path)):
            with open(to_os(path), "rb") as file:
                data = file.read(most)
    # The run may have changed it since.
    return data if fingerprint(digest_of(data)) == entry.ref else None
