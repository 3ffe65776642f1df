"""Defines what a seal keeps of a git repository: a tree with `state.json` and `objects/<2 hex>/<rest>.<type>`.

The index is stated as its differences from HEAD. The blobs of unchanged files are not kept: they are the files.
"""

import hashlib
import re
from collections.abc import Iterable, Iterator
from typing import Annotated, NamedTuple

from msgspec import Meta, Struct

ObjectId = Annotated[str, Meta(pattern=r"^(?:[0-9a-f]{40}|[0-9a-f]{64})\Z")]

TREE_MODE = 0o40000
STATE_FILE = "state.json"
FILES_FOLDER = "files/"
"""Holds the files of `is_history_file` that the run read, under their names within `.git`."""
CHANGES_FILE = ".git/(refs)"
"""What a run did to a repository's refs is compared as if it had written a file of this name there."""
EXTRA_FILES = ("info/exclude", "info/attributes", "info/sparse-checkout", "MERGE_HEAD", "CHERRY_PICK_HEAD")

_HISTORY_FILE = (
    r"logs/(?:HEAD|refs/.+)|ORIG_HEAD|FETCH_HEAD|description"
    r"|objects/info/(?:commit-graph|commit-graphs/(?:commit-graph-chain|graph-[0-9a-f]+\.graph))"
)
_OF_EACH_WORKTREE = (
    r"index|config\.worktree|info/sparse-checkout|[^/]*HEAD|logs/HEAD|(?:logs/)?refs/(?:bisect|worktree|rewritten)/.+"
)


class Layout(NamedTuple):
    """Says where git's files lie, as gitrepository-layout(5) has it. The folders differ only for a linked worktree."""

    own_folder: str
    common_folder: str

    def path(self, name: str) -> str:
        return f"{self.own_folder if is_of_each_worktree(name) else self.common_folder}/{name}"


class IndexEntry(Struct, frozen=True):
    """Holds a path at which git's index differs from HEAD."""

    path: str
    mode: Annotated[int, Meta(ge=0, le=0o177777)]
    """Zero when the path is not in the index."""
    oid: ObjectId
    stage: Annotated[int, Meta(ge=0, le=3)] = 0


class Upstream(Struct, frozen=True):
    """Says how far the branch is from the one that it follows, which `git status` tells."""

    ref: str
    ahead: Annotated[int, Meta(ge=0, le=100_000)]
    behind: Annotated[int, Meta(ge=0, le=100_000)]


class Worktree(Struct, frozen=True):
    """Says where git keeps the files of a linked worktree, whose own `.git` is a file. Paths are absolute."""

    git_file: str
    """The text of that file."""
    own_folder: str
    """It holds the worktree's HEAD and index."""
    common_folder: str
    main_head: str
    """The text of the main worktree's HEAD."""


class GitState(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Holds the fields of `state.json`."""

    object_format: str
    head: ObjectId | None
    branch: str | None
    refs: dict[str, ObjectId]
    symbolic_refs: dict[str, str] = {}
    """Those of `refs` that only point to another, as `origin/HEAD` does."""
    shallow: tuple[ObjectId, ...] = ()
    """The commits that git must take to have no parents."""
    partial: bool = False
    """Beyond HEAD, only the objects that the run read are kept, and they may name others that are not."""
    bare: bool = False
    """Only its objects are kept here. Its other files are among the run's state."""
    blob_sizes: dict[ObjectId, Annotated[int, Meta(ge=0, le=2**62)]] = {}
    """Of the blobs that a tree which the run read names, but that are not kept."""
    worktree: Worktree | None = None
    upstream: Upstream | None = None
    config: tuple[tuple[str, str], ...] = ()
    staged: tuple[IndexEntry, ...] = ()
    dirty: tuple[str, ...] = ()
    """The paths whose file differs from the index."""
    stale: tuple[str, ...] = ()
    """Those whose file has the same bytes, but other times or another inode than the index says."""
    intent_to_add: tuple[str, ...] = ()
    skip_worktree: tuple[str, ...] = ()
    assume_unchanged: tuple[str, ...] = ()
    files: dict[str, str]
    """The text of those `EXTRA_FILES` that exist."""


def object_id(algorithm: str, kind: str, data: bytes) -> bytes:
    return hashlib.new(algorithm, b"%b %d\0%b" % (kind.encode(), len(data), data), usedforsecurity=False).digest()


def object_path(oid: str, kind: str) -> str:
    return f"objects/{oid[:2]}/{oid[2:]}.{kind}"


def object_ids(names: Iterable[str]) -> set[str]:
    """Returns the ids of the objects among the names in a repository's tree."""
    return {name[8:10] + name[11:].partition(".")[0] for name in names if name.startswith("objects/")}


def is_of_each_worktree(name: str) -> bool:
    """Tells whether the worktrees of a repository don't share a ref, or a file within `.git`."""
    return re.fullmatch(_OF_EACH_WORKTREE, name) is not None


def is_history_file(name: str) -> bool:
    """Tells whether a file within `.git` only tells of history. None of these can make git run a program."""
    return re.fullmatch(_HISTORY_FILE, name) is not None


def first_reference(data: bytes) -> str:
    """Returns the id of a commit's tree, or of what a tag points to. Either stands second on the first line."""
    return data.partition(b"\n")[0].partition(b" ")[2].decode(errors="replace")


def is_changes_file(name: str) -> bool:
    return f"/{name}".endswith(f"/{CHANGES_FILE}")


def object_references(data: bytes) -> list[bytes]:
    """Returns the ids of a commit's parents, or the id of what a tag points to."""
    header = data.partition(b"\n\n")[0]
    return re.findall(rb"^(?:parent|object) ([0-9a-f]{40,64})$", header, re.MULTILINE)


def packed_refs(data: bytes) -> dict[bytes, bytes]:
    """Returns the id of each ref in a `packed-refs` file."""
    return {name: oid for oid, name in re.findall(rb"^([0-9a-f]{40,64}) (refs/.+)$", data, re.MULTILINE)}


def tree_entries(data: bytes, id_size: int) -> Iterator[tuple[int, bytes, bytes]]:
    """Yields the mode, name and id of each entry of a tree object."""
    start = 0
    while start < len(data):
        end = data.index(b"\0", start)
        mode, name = data[start:end].split(b" ", 1)
        start = end + 1 + id_size
        yield int(mode, 8), name, data[end + 1 : start]


def is_pending_index(path: str, folder: str) -> bool:
    """Tells whether a path is the index that `git commit -a` names to the hooks of the repository at `folder`."""
    return re.fullmatch(rf"{re.escape(folder)}/\.git/(?:index|next-index-\d+)\.lock", path) is not None
