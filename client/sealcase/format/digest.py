"""Makes and reads SHA-256 digests, which are always held as 64 lower-case hex digits."""

import hashlib
import re
from collections.abc import Iterable
from typing import Annotated

from msgspec import Meta

from sealcase.errors import FormatError

Digest = Annotated[str, Meta(pattern=r"^[0-9a-f]{64}\Z")]

_AS_TYPED = r"(?:sha-?256[:=])?([0-9a-f]{64})"


def digest_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def digest_of_pieces(pieces: Iterable[bytes]) -> str:
    hasher = hashlib.sha256()
    for piece in pieces:
        hasher.update(piece)
    return hasher.hexdigest()


EMPTY = digest_of(b"")


def is_digest(text: str) -> bool:
    """Tells whether a text is a digest as we hold it."""
    return len(text) == 64 and not text.strip("0123456789abcdef")


def parse_digest(value: object, field: str = "") -> str:
    """Reads a digest as people write it: in either case, with or without `sha256:`."""
    if isinstance(value, str):
        match = re.fullmatch(_AS_TYPED, value.strip().lower())
        if match:
            return match[1]
    raise FormatError("expected a SHA-256 hash of 64 hex digits", field=field, code="invalid_digest")
