"""Looks at today's workspace. Every file is hashed anew: neither git's index nor our own cache is believed."""

import hashlib
import os
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from msgspec import structs

from sealcase.config import CaptureLimits
from sealcase.errors import BlobError, FormatError
from sealcase.format.content import Item, content_digest, item_left, item_of, items_of
from sealcase.format.documents import receipt_file
from sealcase.format.paths import is_within, seal_name
from sealcase.format.places import is_never_kept
from sealcase.format.seal import Seal
from sealcase.format.text import from_os, to_os
from sealcase.format.tree import FILE, FOLDER, UNREAD, Entry
from sealcase.gate.facts import Trees, Workspace
from sealcase.gate.given import read_trees
from sealcase.gate.history import tracked_paths, uncommitted_paths
from sealcase.host.files import lstat, open_plain_file
from sealcase.project_file import SEALIGNORE_FILE, read_text_file, sealignore_lines
from sealcase.store.source import BlobSource
from sealcase.workspace.files import describe, holds_receipt
from sealcase.workspace.git import is_stray_git_file
from sealcase.workspace.git_command import GitError
from sealcase.workspace.scan import PathFilter, WorkspaceScan


class Today:
    """Scans the workspace as it is now, and describes it in `workspace`. `receipt_files` are absolute paths."""

    def __init__(self, root: str, store: Path, receipt_files: Collection[str] = ()) -> None:
        sealignore = sealignore_lines(read_text_file(Path(to_os(root), SEALIGNORE_FILE)))
        tracked = set()
        if os.path.lexists(to_os(f"{root}/.git")):
            tracked = set(tracked_paths(root))
        self._scan = scan = WorkspaceScan(
            root,
            sealignore=sealignore,
            is_ours=_own_files_filter(seal_name(from_os(str(store)), root), tracked),
            max_files=CaptureLimits.from_environ().max_files,
        )
        for folder, problem in scan.git_problems.items():
            # Beside a `.git` that leads nowhere, the files are plain ones, as they were for the seal.
            if folder == "." or not is_stray_git_file(f"{root}/{folder}/.git"):
                raise GitError(f"git can't read the repository in {root}/{folder}: {problem}")
        named = {seal_name(path, root) for path in receipt_files}
        items = dict(self._items())
        receipts = {name for name in items if self._is_receipt(name, named)}
        content = {name: item for name, item in items.items() if name not in receipts}
        head = scan.repos["."].head if "." in scan.repos else None
        uncommitted = {name for name in content if not scan.is_tracked(name)}
        if head:
            uncommitted.update(uncommitted_paths(root))
        # Git may track what no seal holds, such as a file in `__pycache__`.
        never_sealed = [name for name in tracked if is_never_kept(name) and lstat(f"{root}/{name}")]
        unsealable = [name for name in (seal_name(folder, root) for folder in scan.denied) if name not in scan.ignored]
        unsealable += [name for name in never_sealed if not name.endswith(".pyc")]
        self.workspace = Workspace(
            root=root,
            head=head,
            content=content,
            digest=content_digest(content),
            tracked=frozenset(filter(scan.is_tracked, content)) | tracked,
            sealignore=sealignore,
            uncommitted=tuple(sorted(uncommitted - receipts)),
            unsealable=tuple(unsealable),
            bytecode=tuple(name for name in never_sealed if name.endswith(".pyc")),
        )

    def trees(self, seal: Seal, source: BlobSource) -> Trees | None:
        """Reads a seal's listings. Returns None when `source` lacks one."""
        try:
            trees = read_trees(seal.predicate, source)
        except (BlobError, FormatError):
            return None
        return structs.replace(trees, left=self._content_left(seal, trees.before, source))

    def _content_left(self, seal: Seal, before: Mapping[str, Entry], source: BlobSource) -> dict[str, Item]:
        """Returns the workspace's own files as a run left them, without receipts."""
        left = items_of(before)
        artifacts = {artifact.path: artifact for artifact in seal.predicate.artifact_seal}
        new = [name for name in artifacts.keys() - left.keys() if not name.startswith("/")]
        for name in (artifacts.keys() & left.keys()) | self._scan.own_among(new):
            item = item_left(artifacts[name])
            if item:
                left[name] = item
            else:
                left.pop(name, None)
        for name in left.keys() - self.workspace.content.keys():
            if receipt_file.may_be_receipt(name, tracked=False):
                with suppress(BlobError, FormatError, ValueError):
                    if receipt_file.is_receipt(source.read(left[name].digest, receipt_file.MAX_BYTES)):
                        del left[name]
        return left

    def _items(self) -> Iterator[tuple[str, Item]]:
        for name, status in self._scan.statuses.items():
            if name in self._scan.ignored:
                continue
            item = item_at(f"{self._scan.root}/{name}", status)
            if item:
                yield name, item

    def _is_receipt(self, name: str, named: Collection[str]) -> bool:
        """Tells whether a file is a receipt. A tracked source file can't pass for one, or its edits would go unseen."""
        is_tracked = self._scan.is_tracked(name)
        if name in named:
            return not is_tracked or name.endswith(".json")
        if is_tracked and not receipt_file.may_be_receipt(name, tracked=True):
            return False
        return holds_receipt(f"{self._scan.root}/{name}")


def item_at(path: str, status: os.stat_result) -> Item | None:
    """Hashes a file or a link. Anything else has no item."""
    entry = describe(path, status)
    if entry and entry.kind == UNREAD:
        with suppress(OSError), open_plain_file(path) as file:
            entry = entry._replace(kind=FILE, ref=hashlib.file_digest(file, "sha256").hexdigest())
    if entry is None or entry.kind == FOLDER:
        return None
    return item_of(entry)


def _own_files_filter(store: str, tracked: Collection[str]) -> PathFilter:
    """Returns a test for our own store and output. Nothing that git tracks may hide as either."""
    # With `sealcase check > log.txt`, the shell has just made an empty file for us.
    outputs = {(status.st_dev, status.st_ino) for status in map(os.fstat, (1, 2)) if not status.st_size}
    store_is_tracked = any(is_within(f"/{name}", f"/{store}") for name in tracked)

    def is_ours(name: str, status: os.stat_result) -> bool:
        is_output = (status.st_dev, status.st_ino) in outputs and name not in tracked
        return is_output or (name == store and not store_is_tracked)

    return is_ours
