"""Finds an installed file in the list of hashes that pnpm 10 keeps of each package, in its store."""

import base64
import hashlib
import json
import re
from contextlib import suppress
from glob import escape, glob

from sealcase.format.text import from_os, to_os
from sealcase.host.files import open_plain_file, read_portable_text

# A package from a registry lies in a folder such as `@scope+name@1.2.3`, which may go on with `_` and its peers.
# One that was packed on this machine has `@file+…` there, and may hold this machine's secrets.
_INSTALLED = re.compile(
    r"(?P<project>.*)/node_modules/\.pnpm/(?P<package>@?[^@/]+@\d[\w.+-]*?)(?:_[^/]*)?"
    r"/node_modules/(?:@[^/]+/)?[^/]+/(?P<file>.+)"
)
# Later releases write JSON into that file.
_STORE = re.compile(r"""^ *"?storeDir"?: ['"]?(.+?)['"]?,?$""", re.MULTILINE)


def is_as_published(path: str) -> bool:
    """Tells whether a file has the bytes that a registry shipped. What a patch or a script wrote is listed apart."""
    installed = _INSTALLED.fullmatch(path)
    if installed is None:
        return False
    store = _STORE.search(read_portable_text(f"{installed['project']}/node_modules/.modules.yaml"))
    if store is None:
        return False
    lists = glob(f"{escape(to_os(store[1]))}/index/*/*-{escape(to_os(installed['package']))}.json")
    with suppress(OSError, ValueError, LookupError, TypeError), open_plain_file(path) as file:
        integrity = "sha512-" + base64.b64encode(hashlib.file_digest(file, "sha512").digest()).decode()
        listed = (json.loads(read_portable_text(from_os(each)))["files"][installed["file"]] for each in lists)
        return any(entry["integrity"] == integrity for entry in listed)
    return False
