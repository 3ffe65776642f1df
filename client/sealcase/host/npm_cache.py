"""Finds an installed file in the tarball from which npm unpacked it. npm keeps no hashes of single files."""

import base64
import hashlib
import json
import os
import tarfile
import zlib
from contextlib import suppress

from sealcase.format.text import from_os
from sealcase.host.files import open_plain_file, read_portable_text


def hash_as_published(path: str) -> str | None:
    """Returns the SHA-256 that a file below `node_modules` has in its package, if that came from a registry."""
    project = path.partition("/node_modules/")[0]
    above, _, below = path.rpartition("/node_modules/")
    *package, name = below.split("/", 2 if below.startswith("@") else 1)
    folder = "/".join([above, "node_modules", *package]).removeprefix(f"{project}/")
    with suppress(OSError, EOFError, ValueError, LookupError, TypeError, AttributeError, tarfile.TarError, zlib.error):
        installed = json.loads(read_portable_text(f"{project}/node_modules/.package-lock.json"))["packages"][folder]
        # A tarball that was packed on this machine may hold this machine's secrets.
        if installed.get("resolved", "http").startswith("http"):
            return _hash_in_tarball(installed["integrity"], name)
    return None


def _hash_in_tarball(integrity: str, name: str) -> str | None:
    digest = base64.b64decode(integrity.removeprefix("sha512-"), validate=True).hex()
    cache = os.environ.get("npm_config_cache") or os.path.expanduser("~/.npm")  # noqa: SIM112
    path = from_os(f"{cache}/_cacache/content-v2/sha512/{digest[:2]}/{digest[2:4]}/{digest[4:]}")
    with open_plain_file(path) as file, tarfile.open(fileobj=file, mode="r|gz") as tarball:
        for member in tarball:
            # All members lie in one folder, whose name npm drops.
            if member.isfile() and member.name.partition("/")[2] == name:
                content = tarball.extractfile(member)
                return hashlib.sha256(content.read()).hexdigest() if content else None
    return None
