"""Names the places where bytes lie. A key is never used again, so a row with the same key has the same bytes."""

import re
import uuid

from seals.models import Blob, Chunk, Stored
from teams.models import Team

_LIST_KEY = re.compile("list-[0-9a-f]{32}")
_CHUNKS = "chunks"


def new_pack_key(team: Team, model: type[Stored]) -> str:
    """Names a pack of blobs or a pack of chunks. No pack holds both."""
    return _key(team, _CHUNKS if model is Chunk else "packs", uuid.uuid4().hex)


def new_blob_key(team: Team, digest: str) -> str:
    return _key(team, "blobs", f"{digest}-{uuid.uuid4().hex[:16]}")


def new_list_key() -> str:
    return f"list-{uuid.uuid4().hex}"


def is_list_key(key: str) -> bool:
    """Tells whether a blob's key names a `ChunkList` in the database, and no object."""
    return bool(_LIST_KEY.fullmatch(key))


def model_of(key: str) -> type[Blob] | type[Chunk]:
    """Returns the table whose rows point at an object."""
    return Chunk if f"/{_CHUNKS}/" in key else Blob


def _key(team: Team, kind: str, name: str) -> str:
    return f"v1/{team.folder.hex}/{kind}/{name[:2]}/{name}"
