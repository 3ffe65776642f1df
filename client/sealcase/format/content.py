"""A workspace as git would carry it: paths, bytes, links and the executable bit, but no folders, modes or times.

Two checkouts of one commit have the same content, whatever their umask, and whichever files a machine withholds.
"""

import hashlib
from collections.abc import Mapping
from typing import Final, NamedTuple

from sealcase.format.digest import digest_of
from sealcase.format.predicate import Artifact
from sealcase.format.text import to_bytes
from sealcase.format.tree import FOLDER, LINK, Entry

PLAIN: Final = "100644"
EXECUTABLE: Final = "100755"
SYMLINK: Final = "120000"


class Item(NamedTuple):
    mode: str
    digest: str
    """Of a file's bytes or a link's target. Empty when they can't be read; a fingerprint when they are withheld."""


Content = Mapping[str, Item]


def items_of(listing: Mapping[str, Entry]) -> dict[str, Item]:
    return {path: item_of(entry) for path, entry in listing.items() if entry.kind != FOLDER}


def item_of(entry: Entry) -> Item:
    if entry.kind == LINK:
        return Item(SYMLINK, digest_of(to_bytes(entry.ref)))
    return Item(EXECUTABLE if entry.mode & 0o100 else PLAIN, entry.ref)


def item_left(artifact: Artifact) -> Item | None:
    if artifact.sha256 is None:
        return None
    mode = SYMLINK if artifact.link else EXECUTABLE if artifact.executable else PLAIN
    return Item(mode, "" if artifact.withheld == "unreadable" else artifact.sha256)


def content_digest(content: Content) -> str:
    """It covers the hashes of withheld files, so it is as slow to guess from as their fingerprints."""
    listed = "".join(f"{mode} {digest} {path}\0" for path, (mode, digest) in sorted(content.items()))
    return hashlib.pbkdf2_hmac("sha256", digest_of(listed.encode()).encode(), b"sealcase content", 5000).hex()
