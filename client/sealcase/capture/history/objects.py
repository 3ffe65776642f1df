"""Follows the git objects that a run read to those that they need, and finds each blob's paths."""

import stat
from collections import defaultdict
from collections.abc import Iterable, Mapping, Set

from msgspec import Struct

from sealcase.format.git_state import first_reference, tree_entries
from sealcase.format.text import from_bytes
from sealcase.workspace.git_command import read_records, start_git
from sealcase.workspace.git_objects import ObjectReader, object_sizes

_MAX_SIZES = 20_000


class UsedObjects(Struct, frozen=True):
    kinds: dict[str, str]
    """The type of each object, by its id."""
    read: Set[str]
    """Those that the run is known to have read. It may have read the others."""
    paths: Mapping[str, Set[str]]
    """Where the trees and blobs lie in a commit, as far as the trees that were read tell."""
    blob_sizes: dict[str, int] = {}
    """Of the other blobs that those trees name. Git logs nothing when it asks only for a size."""


def used_objects(
    folder: str, read: Set[str], tips: Iterable[str], at_head: Set[str], staged: Mapping[str, str], max_bytes: int
) -> UsedObjects:
    """`at_head` holds HEAD's commit and trees, and `staged` the path of each blob that only the index may name."""
    kinds: dict[str, str] = {}
    roots: set[str] = set()
    trees: dict[str, bytes] = {}
    with ObjectReader(folder, max_bytes) as reader:

        def add(oid: str, *, with_bases: bool) -> None:
            pending = [oid]
            while pending:
                oid = pending.pop()
                found = None if oid in kinds else reader.read(oid)
                if found is None:
                    continue
                kinds[oid] = found.kind
                # Git logs nothing when it takes an object from its cache of delta bases.
                if with_bases and found.delta_base:
                    pending.append(found.delta_base)
                if found.data and found.kind == "tag":
                    pending.append(first_reference(found.data))
                elif found.data and found.kind == "commit":
                    roots.add(first_reference(found.data))
                elif found.data and found.kind == "tree":
                    trees[oid] = found.data

        for oid in read:
            add(oid, with_bases=True)
        for oid in tips:
            add(oid, with_bases=False)
        sizes = _blob_sizes(folder, {oid: data for oid, data in trees.items() if oid not in at_head}, kinds.keys())
        if "blob" not in kinds.values():
            return UsedObjects(kinds, read, {}, sizes)
        for oid in at_head:
            add(oid, with_bases=False)
    paths = _paths_below(roots, trees)
    for oid, path in staged.items():
        paths[oid].add(path)
    if any(kinds.get(oid) in ("tree", "blob") and oid not in paths for oid in read):
        # With a commit graph, git reaches a commit's tree without reading the commit.
        every_root = read_records(start_git(folder, "rev-list", "--all", "--format=%T"), "\n", may_fail=True)
        for oid, more in _paths_below(trees.keys() & every_root, trees).items():
            paths[oid] |= more
    return UsedObjects(kinds, read, dict(paths), sizes)


def _blob_sizes(folder: str, trees: Mapping[str, bytes], known: Set[str]) -> dict[str, int]:
    entries = (entry for oid, data in trees.items() for entry in tree_entries(data, len(oid) // 2))
    blobs = {child.hex() for mode, _, child in entries if stat.S_ISREG(mode) or stat.S_ISLNK(mode)} - known
    return object_sizes(folder, blobs) if 0 < len(blobs) <= _MAX_SIZES else {}


def _paths_below(roots: Iterable[str], trees: Mapping[str, bytes]) -> defaultdict[str, set[str]]:
    paths: defaultdict[str, set[str]] = defaultdict(set)
    pending = [(root, "") for root in roots]
    while pending:
        oid, path = pending.pop()
        if path in paths[oid]:
            continue
        paths[oid].add(path)
        for _, name, child in tree_entries(trees.get(oid, b""), len(oid) // 2):
            pending.append((child.hex(), f"{path}/{from_bytes(name)}".removeprefix("/")))
    return paths
