"""Stores a folder as a Merkle tree. Each folder is one blob, so an unchanged folder is stored once.

A digest covers names, kinds, modes and contents. Modification times lie in a blob of their own, so that two checkouts
of the same files have the same digest.
"""

from collections.abc import Callable, Iterator, Mapping
from itertools import accumulate, pairwise
from typing import Annotated, Final, NamedTuple

import msgspec
from msgspec import Meta

from sealcase.errors import FormatError
from sealcase.format.digest import is_digest
from sealcase.format.paths import is_name, parents

MAX_FILES = 1_000_000
MAX_DEPTH = 256
MAX_FOLDER_BYTES = 256 << 20
_MAX_NANOSECONDS = 2**63 * 10**9

FILE: Final = "file"
FOLDER: Final = "folder"
LINK: Final = "link"
# These three have a name and a size, but no stored bytes.
WITHHELD: Final = "withheld"
TOO_LARGE: Final = "too_large"
UNREAD: Final = "unread"


class Entry(NamedTuple):
    """Describes one path of a tree."""

    kind: str
    mode: Annotated[int, Meta(ge=0, le=0o7777)]
    size: Annotated[int, Meta(ge=0, le=2**62)]
    ref: str
    """The digest of a file or folder, the target of a link, or the fingerprint of a withheld file."""


class _Folder(msgspec.Struct):
    """Holds the blob of one folder. `tree` is the version of its format."""

    tree: int
    entries: list[tuple[str, Entry]]


Listing = Mapping[str, Entry]
"""Relative paths with their entries. The `ref` of a folder plays no part in it."""

PLAIN_FOLDER = Entry(FOLDER, 0o755, 0, "")


def write_tree(listing: Listing, put: Callable[[bytes], str]) -> str:
    """Hands each folder's blob to `put`, and returns the top one's digest. Folders that are only implied get 0755."""
    folders: dict[str, dict[str, Entry]] = {"": {}}
    for path, entry in listing.items():
        parent, _, name = path.rpartition("/")
        folders.setdefault(parent, {})[name] = entry
        if entry.kind == FOLDER:
            folders.setdefault(path, {})
    for path in list(folders):
        for parent in parents(path):
            folders.setdefault(parent, {})
    digest = ""
    # Longest paths first, so that a folder's digest is known before its parent is written.
    for path in sorted(folders, key=len, reverse=True):
        digest = put(msgspec.json.encode(_Folder(1, sorted(folders[path].items()))))
        if path:
            parent, _, name = path.rpartition("/")
            folders[parent][name] = Entry(FOLDER, folders[parent].get(name, PLAIN_FOLDER).mode, 0, digest)
    return digest


def parse_folder(data: bytes, max_files: int | None = None) -> list[tuple[str, Entry]]:
    """Reads and checks the blob of one folder."""
    # Each entry opens two lists. Parsed, a listing takes many times its size, so the count comes first.
    if data.count(b"[") > 4 * MAX_FILES:
        raise _past_limit("a folder", f"{MAX_FILES:,} files")
    try:
        folder = msgspec.json.decode(data, type=_Folder)
    except (msgspec.MsgspecError, UnicodeDecodeError, RecursionError) as error:
        raise _invalid(str(error)) from None
    if folder.tree != 1:
        raise _invalid(f"version {folder.tree} is newer than this release reads")
    if max_files is not None and len(folder.entries) > max_files:
        raise _past_limit("a folder", f"{max_files:,} files")
    if any(first[0] >= second[0] for first, second in pairwise(folder.entries)):
        raise _invalid("names are repeated or out of order")
    for name, entry in folder.entries:
        if not is_name(name):
            raise _invalid(f"{name[:200]!r} is not a file name")
        if entry.kind in (FILE, FOLDER) and not is_digest(entry.ref):
            raise _invalid(f"the digest of {name[:200]!r} is not 64 lower-case hex digits")
    return folder.entries


def walk_tree(digest: str, read: Callable[[str], bytes], max_files: int = MAX_FILES) -> Iterator[tuple[str, Entry]]:
    """Yields every path below a tree, each folder before what it holds."""
    pending = [("", digest, 0)]
    count = 0
    while pending:
        prefix, folder, depth = pending.pop()
        entries = parse_folder(read(folder))
        count += len(entries)
        if count > max_files:
            raise _past_limit("the workspace", f"{max_files:,} files")
        if depth > MAX_DEPTH:
            raise _past_limit("the workspace", f"{MAX_DEPTH} levels of folders")
        for name, entry in entries:
            yield prefix + name, entry
            if entry.kind == FOLDER:
                pending.append((f"{prefix}{name}/", entry.ref, depth + 1))


def encode_times(times: Mapping[str, int]) -> bytes:
    """Encodes the nanoseconds of a tree's paths, in their sorted order, each as a step from the one before."""
    values = [0, *(times[path] for path in sorted(times))]
    return msgspec.json.encode([later - earlier for earlier, later in pairwise(values)])


def decode_times(data: bytes, listing: Listing) -> dict[str, int]:
    try:
        times = dict(zip(sorted(listing), accumulate(msgspec.json.decode(data, type=list[int])), strict=True))
    except (msgspec.MsgspecError, ValueError):
        raise _invalid("its modification times don't match its paths") from None
    if max(map(abs, times.values()), default=0) >= _MAX_NANOSECONDS:
        raise _invalid("a modification time is out of range")
    return times


def _past_limit(what: str, limit: str) -> FormatError:
    return FormatError(f"{what} is past the limit of {limit}", code="too_many_files")


def _invalid(problem: str) -> FormatError:
    return FormatError(f"a folder listing is not valid: {problem}", code="invalid_tree")
