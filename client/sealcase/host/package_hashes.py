"""Tells whether a file is just as its package shipped it, by the list of hashes that came with the package."""

import base64
import hashlib
import os
from collections.abc import Iterator
from contextlib import suppress
from glob import escape, glob

from sealcase.format.paths import parents
from sealcase.format.text import from_os, to_os
from sealcase.host import pnpm_store, system_packages
from sealcase.host.files import open_plain_file, read_portable_text

# Where pip, conda and Cargo keep their lists, in a folder above the files.
_LISTS = ("*.dist-info/RECORD", "conda-meta/*.json", ".cargo-checksum.json")


def is_as_packaged(path: str, sha256: str) -> bool:
    """Tells whether a list of hashes, of a package that could own this path, holds the file's hash."""
    # pip writes a hash in base64, and the others in hex.
    in_base64 = base64.urlsafe_b64encode(bytes.fromhex(sha256)).decode().rstrip("=")
    if any(sha256 in text or in_base64 in text for text in _lists_above(path)):
        return True
    if "/node_modules/" in path:
        # Few runs come here, and reading a tarball takes slow imports.
        from sealcase.host.npm_cache import hash_as_published

        if hash_as_published(path) == sha256 or pnpm_store.is_as_published(path):
            return True
    listed = system_packages.file_hashes(path)
    return bool(listed) and any(spelling in listed for spelling in (sha256, *_older_hashes(path)))


def _lists_above(path: str) -> Iterator[str]:
    for folder in parents(path):
        for pattern in _LISTS:
            for found in glob(os.path.join(escape(to_os(folder)), pattern)):
                yield read_portable_text(from_os(found))


def _older_hashes(path: str) -> Iterator[str]:
    """Yields a file's hash as dpkg writes it, and as apk does."""
    with suppress(OSError), open_plain_file(path) as file:
        yield hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()
        file.seek(0)
        yield base64.b64encode(hashlib.file_digest(file, "sha1").digest()).decode()
