"""Finds an installed file in pnpm's store, which names each file of a package by its hash."""

import hashlib
import os
import re
from contextlib import suppress

from sealcase.format.text import to_os
from sealcase.host.files import open_plain_file, read_portable_text

_PACKAGES = "/node_modules/.pnpm/"
# A package from a registry lies in a folder such as `@scope+name@1.2.3`. One that was packed here has `@file+…`.
_FROM_A_REGISTRY = r"@?[^@/]+@\d[^/]*/node_modules/"


def is_in_store(path: str) -> bool:
    """Tells whether a file of a package from a registry has the bytes of one that pnpm unpacked."""
    project, found, below = path.partition(_PACKAGES)
    if not found or not re.match(_FROM_A_REGISTRY, below):
        return False
    # Newer releases write JSON into this file.
    settings = read_portable_text(f"{project}/node_modules/.modules.yaml")
    store = re.search(r"""^ *"?storeDir"?: ['"]?(.+?)['"]?,?$""", settings, re.MULTILINE)
    if store is None:
        return False
    with suppress(OSError), open_plain_file(path) as file:
        digest = hashlib.file_digest(file, "sha512").hexdigest()
        stored = to_os(f"{store[1]}/files/{digest[:2]}/{digest[2:]}")
        return os.path.exists(stored) or os.path.exists(f"{stored}-exec")
    return False
