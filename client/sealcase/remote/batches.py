"""Answers that the server gives in parts: pages of a list, and packs of small blobs."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any
from urllib.parse import parse_qs, urlencode, urlsplit

import msgspec

from sealcase.remote.connection import Server
from sealcase.store.pack import Packed, read_pack

FETCHED_AT_ONCE = 1000


def pages(server: Server, path: str, filters: dict[str, str]) -> Iterator[Any]:
    """Only the cursor is taken from `next`: its address is the server's word, and the token must not follow it."""
    query = {**filters, "limit": "500"}
    while True:
        page = server.json("GET", f"{path}?{urlencode(query)}")
        yield page
        if not (cursor := parse_qs(urlsplit(page["next"] or "").query).get("cursor")):
            return
        query["cursor"] = cursor[0]


def packed_blobs(server: Server, digests: Sequence[str]) -> Iterator[Packed]:
    """Each is checked against its hash. Large blobs, and those that the server lacks, don't come."""
    for start in range(0, len(digests), FETCHED_AT_ONCE):
        asked = msgspec.json.encode({"digests": digests[start : start + FETCHED_AT_ONCE]})
        yield from read_pack(partial(server.read, server.request("POST", "/blobs/fetch", asked)))
