"""Excuses the checksum and the size of an artifact, which follow from its times and its packing.

Each run must have given the true value for its own copy of one artifact. That artifact is compared itself, so a real
difference in it still counts.
"""

import base64
import hashlib
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cache

from sealcase.errors import BlobError, FormatError
from sealcase.format.predicate import Artifact
from sealcase.format.text import to_bytes
from sealcase.rerun.compare.excuses.tokens import Excuse, Facing, Rewritten
from sealcase.rerun.result import READ_BYTES, Result

# By the number of their hex digits.
_ALGORITHMS = {32: "md5", 40: "sha1", 64: "sha256", 96: "sha384", 128: "sha512"}
_CHECKSUM = rb"[0-9a-f](?<![0-9A-Za-z][0-9a-f])[0-9a-f]{31,127}(?![0-9A-Za-z])"
# As a Python package's RECORD and the `integrity` of npm and of web pages give it.
_IN_BASE64 = rb"sha(?:256[=-][\w+/-]{43}|384-[\w+/-]{64}|512-[\w+/-]{86})(?![\w+/-])"
_NUMBER = re.compile(rb"((?<![\w.:-])\d{2,12}(?![\w.:-]))")
# In a package's RECORD. That file is a cache, in which uv notes the ctime of the wheel that it installed.
_UVS_NOTE = rb"\.dist-info/uv_cache\.json,sha256=[\w-]{43},\d+"
_MAX_FILES = 200


def packing_excuses(first: Result, second: Result, names: Iterable[tuple[str, str]]) -> list[Excuse]:
    """`names` pairs the artifacts that are compared."""
    pairs = [(first.artifacts[old], second.artifacts[new]) for old, new in names]
    pairs = [(old, new) for old, new in pairs if old.sha256 and new.sha256 and old.sha256 != new.sha256][:_MAX_FILES]

    @cache
    def checksums(algorithm: str) -> set[tuple[bytes | None, bytes | None]]:
        return {(_checksum(first, old, algorithm), _checksum(second, new, algorithm)) for old, new in pairs}

    def are_true(old: bytes, new: bytes) -> bool:
        return len(old) in _ALGORITHMS and (old, new) in checksums(_ALGORITHMS[len(old)])

    if not pairs:
        return []
    resized = [(old, new) for old, new in pairs if old.size != new.size]
    return [
        Facing("container", _CHECKSUM, are_true),
        Facing("container", _IN_BASE64, lambda old, new: are_true(_in_hex(old), _in_hex(new))),
        Facing("container", _UVS_NOTE, lambda old, new: True),
        *([_Sizes(resized)] if resized else []),
    ]


def _in_hex(labelled: bytes) -> bytes:
    digits = labelled[len(b"sha256=") :]
    # The token ends before its padding, and the decoder passes over more padding than it needs.
    return base64.urlsafe_b64decode(digits + b"==").hex().encode()


def _checksum(result: Result, artifact: Artifact, algorithm: str) -> bytes | None:
    assert artifact.sha256
    if algorithm == "sha256":
        return artifact.sha256.encode()
    if (artifact.size or 0) > READ_BYTES:
        return None
    hasher = hashlib.new(algorithm, usedforsecurity=False)
    with suppress(BlobError, FormatError):
        for piece in result.pieces(artifact.sha256):
            hasher.update(piece)
        return hasher.hexdigest().encode()
    return None


class _Sizes:
    """Excuses a file's size in bytes, in a line that names the file, as `ls -l` and `wc -c` print it."""

    name = "container"

    def __init__(self, pairs: Iterable[tuple[Artifact, Artifact]]) -> None:
        self._names: dict[tuple[bytes, bytes], list[bytes]] = {}
        """The files that went from one size to another."""
        for old, new in pairs:
            sizes = (b"%d" % (old.size or 0), b"%d" % (new.size or 0))
            self._names.setdefault(sizes, []).append(to_bytes(os.path.basename(old.path)))

    def rewrite(self, first: bytes, second: bytes) -> Rewritten:
        if not any(name in first for names in self._names.values() for name in names):
            return Rewritten(first, second, False)
        lines = second.split(b"\n")
        for number, (old, new) in enumerate(zip(first.split(b"\n"), lines, strict=False)):
            if old != new:
                lines[number] = self._with_first_sizes(old, new)
        rewritten = b"\n".join(lines)
        return Rewritten(first, rewritten, rewritten != second)

    def _with_first_sizes(self, old: bytes, new: bytes) -> bytes:
        # Numbers are at the odd places of these lists.
        old_parts = _NUMBER.split(old)
        new_parts = _NUMBER.split(new)
        if len(old_parts) != len(new_parts):
            return new
        for place in range(1, len(old_parts), 2):
            if any(name in old for name in self._names.get((old_parts[place], new_parts[place]), ())):
                new_parts[place] = old_parts[place]
        return b"".join(new_parts)
