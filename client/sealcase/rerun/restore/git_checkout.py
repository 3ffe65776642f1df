"""Reads what a seal holds of one checkout: its state, its index and its objects."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import msgspec

from sealcase.errors import FormatError
from sealcase.format.git_state import (
    STATE_FILE,
    TREE_MODE,
    GitState,
    first_reference,
    object_id,
    object_path,
    tree_entries,
)
from sealcase.format.text import from_bytes, to_bytes
from sealcase.format.tree import FILE, LINK, MAX_FILES, Entry
from sealcase.rerun.restore import git_files
from sealcase.rerun.restore.git_files import Staged
from sealcase.rerun.restore.tree_writer import TreeWriter
from sealcase.store.source import BlobSource, gather

_MAX_BLOB_BYTES = 64 << 20


class Checkout(NamedTuple):
    """Holds a repository's main worktree, a linked one, or a bare repository."""

    folder: str
    state: GitState
    listing: Mapping[str, Entry]
    """Its sealed tree."""
    staged: list[Staged]


def read_checkout(
    writer: TreeWriter, folder: str, tree: str, files: Mapping[str, Entry], source: BlobSource
) -> Checkout:
    """`files` holds the entries that are already written, with their times set."""
    listing = source.listing(tree)
    try:
        state = msgspec.json.decode(source.read(listing[STATE_FILE].ref), type=GitState)
        if state.object_format not in ("sha1", "sha256"):
            raise ValueError(f"unknown object format {state.object_format[:20]!r}")
        if any(len(oid) != len(state.head or oid) for oid in state.blob_sizes):
            raise ValueError("its ids differ in length")
        staged = list(_index(writer, folder, state, _head_files(state, listing, source), files))
    except (KeyError, ValueError, msgspec.MsgspecError) as error:
        raise FormatError(f"the sealed git repository is not valid: {error}", code="invalid_tree") from None
    return Checkout(folder, state, listing, staged)


def cut_at_head(checkout: Checkout, source: BlobSource) -> Checkout:
    """Makes a shallow clone of HEAD. A person would trip over the holes in a history that is only sealed in part."""
    state = checkout.state

    def peeled(oid: str) -> str:
        tag = checkout.listing.get(object_path(oid, "tag"))
        return first_reference(source.read(tag.ref)) if tag else oid

    refs = {name: oid for name, oid in state.refs.items() if peeled(oid) == state.head}
    shallow = (state.head,) if state.head else ()
    return checkout._replace(state=msgspec.structs.replace(state, refs=refs, symbolic_refs={}, shallow=shallow))


def sealed_objects(listing: Mapping[str, Entry], source: BlobSource) -> Iterator[tuple[str, bytes]]:
    """Yields the type and bytes of each object in the seal."""
    kinds: dict[str, set[str]] = {}
    for name, entry in listing.items():
        if entry.kind == FILE and name.startswith("objects/"):
            kinds.setdefault(entry.ref, set()).add(name.rpartition(".")[2])
    for digest, pieces in source.stream_many(kinds):
        data = gather(digest, pieces)
        yield from ((kind, data) for kind in kinds[digest])


def file_blobs(writer: TreeWriter, checkout: Checkout, files: Mapping[str, Entry]) -> Iterator[tuple[str, bytes]]:
    """Yields the blobs of the unchanged files, which the seal holds only as the files themselves."""
    for staged in checkout.staged:
        # A path that is only intended to be added points at the empty blob.
        if staged.extended_flags & git_files.INTENT_TO_ADD:
            yield "blob", b""
        data = _blob(writer, f"{checkout.folder}/{from_bytes(staged.path)}", files) if staged.status else None
        if data is not None:
            yield "blob", data
            if b"\r\n" in data and b"\0" not in data:
                # Git may hold it with its line endings converted.
                yield "blob", data.replace(b"\r\n", b"\n")


def _blob(writer: TreeWriter, path: str, files: Mapping[str, Entry]) -> bytes | None:
    """Returns the bytes of a restored file or link, unless it is a stand-in or too large."""
    entry = files[path]
    if entry.kind == LINK:
        return to_bytes(entry.ref)
    real = Path(writer.real_path(path))
    if entry.kind == FILE and real.lstat().st_size <= _MAX_BLOB_BYTES and os.access(real, os.R_OK):
        return real.read_bytes()
    return None


def _blob_id(writer: TreeWriter, path: str, files: Mapping[str, Entry], state: GitState) -> bytes | None:
    data = _blob(writer, path, files)
    return None if data is None else object_id(state.object_format, "blob", data)


def _head_files(state: GitState, listing: Mapping[str, Entry], source: BlobSource) -> dict[str, tuple[int, bytes]]:
    """Returns each path of HEAD with its mode and id, as far as its objects are sealed: one with a secret is not."""
    if not state.head or object_path(state.head, "commit") not in listing:
        return {}
    commit = source.read(listing[object_path(state.head, "commit")].ref)
    pending = [("", first_reference(commit))]
    files = {}
    visited = 0
    while pending:
        prefix, oid = pending.pop()
        tree = listing.get(object_path(oid, "tree"))
        if tree is None:
            continue
        for mode, name, child in tree_entries(source.read(tree.ref), len(oid) // 2):
            visited += 1
            if visited > MAX_FILES or len(prefix) > 4096:
                raise ValueError("its tree is too large")
            if mode == TREE_MODE:
                pending.append((f"{prefix}{from_bytes(name)}/", child.hex()))
            else:
                files[prefix + from_bytes(name)] = (mode & 0o177777, child)
    return files


def _index(
    writer: TreeWriter, folder: str, state: GitState, head: Mapping[str, tuple[int, bytes]], files: Mapping[str, Entry]
) -> Iterator[Staged]:
    """Yields the entries of git's index: those of HEAD, with the sealed differences from it."""
    changed = {entry.path for entry in state.staged}
    rows = [(path, 0, mode, oid) for path, (mode, oid) in head.items() if path not in changed]
    rows += [(entry.path, entry.stage, entry.mode, bytes.fromhex(entry.oid)) for entry in state.staged if entry.mode]
    dirty = set(state.dirty)
    stale = set(state.stale)
    flags = dict.fromkeys(state.assume_unchanged, git_files.ASSUME_UNCHANGED)
    extended_flags = dict.fromkeys(state.skip_worktree, git_files.SKIP_WORKTREE)
    for path, stage, mode, oid in rows:
        status = None
        if path not in dirty and not stage and f"{folder}/{path}" in files:
            status = os.lstat(writer.real_path(f"{folder}/{path}"))
        # Git reads a stale file again. One that only a filter makes equal would then differ wherever that is missing.
        is_stale = path in stale and status is not None and _blob_id(writer, f"{folder}/{path}", files, state) == oid
        all_flags = (flags.get(path, 0), extended_flags.get(path, 0))
        yield Staged(to_bytes(path), stage, mode, oid, status, *all_flags, is_stale=is_stale)
    for path in state.intent_to_add:
        entry = files.get(f"{folder}/{path}")
        mode = 0o100755 if entry and entry.mode & 0o100 else 0o100644
        empty = object_id(state.object_format, "blob", b"")
        yield Staged(to_bytes(path), 0, mode, empty, None, extended_flags=git_files.INTENT_TO_ADD)
