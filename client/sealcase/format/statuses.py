"""Writes and reads what a tree doesn't say of its paths: owners, hard links, blocks, and all times but one.

Named pipes and sockets are in no tree, and are known only from here.
"""

from collections.abc import Mapping
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from sealcase.errors import FormatError

MAX_STATUSES = 100_000

_Small = Annotated[int, Meta(ge=0, lt=1 << 32)]
_Large = Annotated[int, Meta(ge=0, le=(1 << 63) - 1)]


class Status(Struct, frozen=True, array_like=True):
    """Holds what `lstat` said of a path before the run. A time of 0 is not known."""

    mode: Annotated[int, Meta(ge=0, le=0o177777)]
    """With the bits of the file's type."""
    inode: _Large
    links: _Small
    uid: _Small
    gid: _Small
    size: _Large
    blocks: _Large
    mtime_ns: _Large
    ctime_ns: _Large
    atime_ns: _Large = 0
    birth_ns: _Large = 0


def encode_statuses(statuses: Mapping[str, Status]) -> bytes:
    """Takes each status by its absolute path."""
    return msgspec.json.encode(statuses, order="sorted")


def decode_statuses(data: bytes) -> dict[str, Status]:
    try:
        return msgspec.json.decode(data, type=Annotated[dict[str, Status], Meta(max_length=MAX_STATUSES)])
    except (msgspec.MsgspecError, UnicodeDecodeError) as error:
        raise FormatError(f"the sealed statuses are not valid: {error}", code="invalid_tree") from None
