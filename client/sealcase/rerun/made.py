"""Finds the commits, seals and keys that an attempt made, whose ids are new in every run."""

import re
from collections.abc import Iterable
from contextlib import suppress

from msgspec import Struct

from sealcase.format.text import from_os
from sealcase.host.files import open_plain_file
from sealcase.workspace.loose_objects import GitObject, loose_object

_SEAL_FILE = re.compile(r"/seals/([0-9a-f]{64})\.json\Z")


class Made(Struct, frozen=True):
    """Says where to look for what a run made. A seal doesn't keep this, so only an attempt has any."""

    git_folders: tuple[str, ...] = ()
    """By their paths on this machine."""
    own_ids: frozenset[str] = frozenset()
    """Of the seals and keys that Sealcase made inside the run."""

    def git_object(self, prefix: str) -> GitObject | None:
        """Returns the new object whose id begins so."""
        found = (loose_object(git_folder, prefix) for git_folder in self.git_folders)
        return next(filter(None, found), None)


def own_ids(written: Iterable[str]) -> frozenset[str]:
    """Returns the ids of the seals and keys among the files that an attempt wrote, given by their real paths."""
    ids = set()
    for path in written:
        if seal := _SEAL_FILE.search(path):
            ids.add(seal[1])
        elif path.endswith("/key"):
            # It is slow to load, and few runs make a key.
            from sealcase.format.envelope import SigningKey

            with suppress(OSError, ValueError), open_plain_file(from_os(path)) as file:
                seed = bytes.fromhex((file.read(100) or b"").decode())
                ids.add(SigningKey(seed).public.keyid)
    return frozenset(ids)
