"""Trims the local store. Bytes go only when no kept seal needs them, and each step leaves a sound store."""

import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from sealcase.errors import BlobError, FormatError, SealcaseError
from sealcase.host.files import remove_tree
from sealcase.store.catalog import Catalog
from sealcase.store.chunk_writer import ChunkWriter
from sealcase.store.evidence import forget_evidence
from sealcase.store.local import LocalStore, Place, Table
from sealcase.store.pack import HEADER
from sealcase.store.references import referenced
from sealcase.store.writer import BlobWriter

_UNUSED_ENVIRONMENT_DAYS = 30


class Trimmed(Struct, frozen=True):
    """What was removed, or would be."""

    seals: list[str]
    blobs: int
    bytes: int
    environments: int


def trim(store: LocalStore, forget: Collection[str], *, all_caches: bool = False, dry_run: bool = False) -> Trimmed:
    """Forgets some seals, and removes all that no other needs. The caller holds the store's exclusive lock."""
    catalog = Catalog(store)
    live = _needed_by(store, [seal_id for seal_id in catalog.ids() if seal_id not in forget])
    places = _places(store, "blobs")
    chunk_places = _places(store, "chunks")
    chunked = {digest.hex() for (digest,) in store.index.execute("SELECT digest FROM chunk_lists")}
    live_chunks = {chunk.digest for digest in chunked & live for chunk in store.chunk_list(digest) or ()}
    dead: dict[Table, set[str]] = {
        "blobs": places.keys() - live,
        "chunk_lists": chunked - live,
        "chunks": chunk_places.keys() - live_chunks,
    }
    freed = sum(places[digest].length for digest in dead["blobs"])
    freed += sum(chunk_places[digest].length for digest in dead["chunks"])
    oldest = time.time() - (0 if all_caches else _UNUSED_ENVIRONMENT_DAYS * 86400)
    environments = [path for path in store.folder.glob("cache/environments/*/") if path.stat().st_mtime <= oldest]
    trimmed = Trimmed(sorted(forget), len(dead["blobs"] | dead["chunk_lists"]), freed, len(environments))
    if dry_run:
        return trimmed
    for seal_id in forget:
        catalog.remove(seal_id)
        forget_evidence(store, seal_id)
    if any(dead.values()):
        store.drop_stat_caches()
        with store.transaction() as index:
            for table, digests in dead.items():
                index.executemany(f"DELETE FROM {table} WHERE digest = ?", ((bytes.fromhex(each),) for each in digests))
    _repack(store)
    _remove_unlisted(store)
    for folder in (*environments, *store.folder.glob("cache/jobs/*")):
        remove_tree(folder)
    if all_caches:
        remove_tree(store.folder / "cache/uv")
    store.index.execute("VACUUM")
    return trimmed


def _needed_by(store: LocalStore, seal_ids: list[str]) -> set[str]:
    """Returns every blob that these seals need. Refuses to go on if a damaged seal leaves that unknown."""
    live: set[str] = set()
    folders: set[str] = set()
    for seal_id in seal_ids:
        try:
            needed = referenced(Catalog(store).load(seal_id), store, known=folders)
            # What lies below a lost folder is unknown, and may be needed again once that folder is fetched.
            problem = "one of its folder listings is lost" if store.missing(needed & folders) else None
        except FormatError as error:
            problem = str(error)
        if problem:
            name = seal_id[:12]
            remedy = f"Mend it with `sealcase pull {name}`, or drop it with `sealcase gc --forget {name}`."
            raise SealcaseError(f"nothing was removed, since seal {name} is damaged: {problem}.\n{remedy}")
        live |= needed
    return live


def _places(store: LocalStore, table: Table) -> dict[str, Place]:
    rows = store.index.execute(f"SELECT digest, pack, start, length FROM {table}")
    return {digest.hex(): Place(*place) for digest, *place in rows}


def _repack(store: LocalStore) -> None:
    """Copies the kept entries out of each pack that holds anything else, and merges small packs."""
    # Reading a damaged entry drops it from the index.
    places = _places(store, "blobs")
    with BlobWriter(store) as writer:
        for digest in _to_move(places, store.pack_path):
            with suppress(BlobError):
                writer.put_entry(digest, store.packed(digest, places[digest])[1])
        writer.commit()
    with ChunkWriter(store) as chunks:
        for digest in _to_move(_places(store, "chunks"), store.chunk_pack_path):
            with suppress(BlobError):
                chunks.put_entry(digest, store.chunk(digest).entry)
        chunks.commit()


def _to_move(places: Mapping[str, Place], path_of: Callable[[str], Path]) -> Iterator[str]:
    """Yields the entries of the packs that are to be replaced, in the order in which they lie."""
    packs: dict[str, list[str]] = defaultdict(list)
    for digest, place in places.items():
        if place.pack:
            packs[place.pack].append(digest)
    sizes = {name: path_of(name).stat().st_size for name in packs if path_of(name).exists()}
    small = {name for name, size in sizes.items() if size < 1 << 20}
    for name, size in sizes.items():
        kept_bytes = len(HEADER) + sum(places[digest].length for digest in packs[name])
        if size > kept_bytes or (name in small and len(small) > 1):
            yield from sorted(packs[name], key=places.__getitem__)


def _remove_unlisted(store: LocalStore) -> None:
    """Deletes drafts, and the packs and blobs that the index doesn't name."""
    query = "SELECT DISTINCT coalesce(pack, lower(hex(digest))) FROM blobs UNION SELECT pack FROM chunks"
    listed = {name for (name,) in store.index.execute(query)}
    # Not `seals`: a seal's file that a crash left unlisted is still evidence.
    for folder in ("packs", "blobs", "chunks", "tmp"):
        for path in (store.folder / folder).glob("*"):
            if path.name not in listed and not path.is_dir():
                path.unlink()
