"""Ask a server for a workspace's receipts, and for the team's keys."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import partial
from urllib.parse import parse_qs, urlencode, urlsplit

import msgspec
from msgspec import Struct

from sealcase.errors import BlobMissing
from sealcase.format.digest import Digest
from sealcase.format.strict_json import convert
from sealcase.format.tree import FOLDER, MAX_FILES, Entry, parse_folder
from sealcase.remote.connection import Refused, Server
from sealcase.store.pack import read_pack
from sealcase.store.source import CHUNK, BlobSource, checked

_FETCHED_AT_ONCE = 1000


class Listed(Struct, frozen=True):
    """One run in the server's list. The seal itself is fetched, and checked, only if it is needed."""

    id: Digest
    kind: str
    command: str | None
    finished_at: datetime


class TeamKey(Struct, frozen=True):
    keyid: Digest
    revoked_at: datetime | None


class _Runs(Struct, frozen=True):
    results: tuple[Listed, ...]
    next: str | None


class _Keys(Struct, frozen=True):
    results: tuple[TeamKey, ...]
    next: str | None


def find_runs(server: Server, **filters: str) -> list[Listed]:
    pages = _pages(server, "/seals", filters)
    return [run for page in pages for run in convert(page, _Runs, "seals").results]


def team_keys(server: Server) -> list[TeamKey]:
    return [key for page in _pages(server, "/keys", {}) for key in convert(page, _Keys, "keys").results]


def _pages(server: Server, path: str, filters: dict[str, str]) -> Iterator[object]:
    """Only the cursor is taken from `next`: its address is the server's word, and the token must not follow it."""
    query = {**filters, "limit": "500"}
    while True:
        page = server.json("GET", f"{path}?{urlencode(query)}")
        yield page
        if not (cursor := parse_qs(urlsplit(page["next"] or "").query).get("cursor")):
            return
        query["cursor"] = cursor[0]


class ServerBlobs(BlobSource):
    """A few small blobs, such as listings: from `local` where it has them, and else from the server."""

    def __init__(self, server: Server, local: BlobSource) -> None:
        self._server, self._local = server, local
        self._fetched: dict[str, bytes] = {}

    def missing(self, digests: Iterable[str]) -> list[str]:
        absent = self._local.missing(digests)
        return list(self._server.json("POST", "/blobs/missing", {"digests": absent})["missing"]) if absent else []

    def stream(self, digest: str) -> Iterator[bytes]:
        if not self._local.missing([digest]):
            return self._local.stream(digest)
        if digest in self._fetched:
            return iter([self._fetched[digest]])
        try:
            response = self._server.request("GET", f"/blobs/{digest}")
        except Refused as refusal:
            if refusal.status in (404, 410):
                raise BlobMissing(digest) from None
            raise
        return checked(digest, iter(lambda: self._server.read(response, CHUNK), b""))

    def listing(self, tree: str, max_files: int = MAX_FILES) -> dict[str, Entry]:
        """Each level of folders is fetched at once, since a request for each would take minutes in a large tree."""
        level = {tree}
        while level and len(self._fetched) < max_files:
            wanted = sorted(set(self._local.missing(level)) - self._fetched.keys())
            below: set[str] = set()
            for start in range(0, len(wanted), _FETCHED_AT_ONCE):
                asked = msgspec.json.encode({"digests": wanted[start : start + _FETCHED_AT_ONCE]})
                response = self._server.request("POST", "/blobs/fetch", asked)
                for packed in read_pack(partial(self._server.read, response)):
                    self._fetched[packed.digest] = packed.data
                    below.update(entry.ref for _, entry in parse_folder(packed.data) if entry.kind == FOLDER)
            level = below
        return super().listing(tree, max_files)
