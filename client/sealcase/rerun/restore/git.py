"""Rebuilds a repository around restored files, so that git gives the answers that it gave the sealed run.

We write git's files ourselves. Running git on a stranger's files, outside the sandbox, could run their filters.
"""

import os
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import msgspec

from sealcase.errors import FormatError
from sealcase.format.git_settings import is_safe_setting, is_setting_for_reruns
from sealcase.format.git_state import (
    EXTRA_FILES,
    FILES_FOLDER,
    STATE_FILE,
    TREE_MODE,
    GitState,
    first_reference,
    is_history_file,
    object_id,
    object_path,
    tree_entries,
)
from sealcase.format.text import from_bytes, to_bytes
from sealcase.format.tree import FILE, LINK, MAX_FILES, Entry
from sealcase.rerun.restore import git_files
from sealcase.rerun.restore.git_config import config_text, sealed_settings
from sealcase.rerun.restore.git_files import Hollow, Owner, Staged
from sealcase.rerun.restore.git_layout import Layout, lay_out
from sealcase.rerun.restore.tree_writer import TreeWriter
from sealcase.store.source import BlobSource, gather

_SUBMODULE_MODE = 0o160000
_MAX_BLOB_BYTES = 64 << 20
_MAX_GRAPH_BYTES = 256 << 20
_REF = re.compile(r"refs/[^\0- ~^:?*\[\\\x7f]+")


class ForRerun(NamedTuple):
    """Says what a rerun needs of its repositories. A person's restored workspace gets no stand-ins and no commands."""

    seen_in_git: Collection[str]
    """The paths that the run came by in `.git` folders."""
    is_free: Callable[[str], bool]
    """A linked worktree gets its sealed layout if this allows the folder that it shares with the main one.

    Otherwise it is made a repository of its own.
    """
    owner: Owner | None
    """Whose the files will seem to be, if git will otherwise see them just as we do."""
    with_commands: bool
    """Whether git gets the settings that can make it run a program."""


def restore_repository(
    writer: TreeWriter,
    folder: str,
    tree: str,
    files: Mapping[str, Entry],
    source: BlobSource,
    rerun: ForRerun | None = None,
) -> None:
    """Writes `folder/.git` from the sealed `tree`. `files` holds the entries already written, with their times set."""
    seen_in_git, is_free, owner, with_commands = rerun or ForRerun((), lambda _: False, None, with_commands=False)
    listing = source.listing(tree)
    try:
        state = msgspec.json.decode(source.read(listing[STATE_FILE].ref), type=GitState)
        if state.object_format not in ("sha1", "sha256"):
            raise ValueError(f"unknown object format {state.object_format[:20]!r}")
        if any(len(oid) != len(state.head or oid) for oid in state.blob_sizes):
            raise ValueError("its ids differ in length")
        index = list(_index(writer, folder, state, _head_files(state, listing, source), files))
    except (KeyError, ValueError, msgspec.MsgspecError) as error:
        raise FormatError(f"the sealed git repository is not valid: {error}", code="invalid_tree") from None
    if state.bare:
        in_graph = _write_history_files(writer, Layout(folder, folder), listing, source, only="objects/")
        pack_folder = Path(writer.make_folder(f"{folder}/objects/pack"))
        git_files.write_pack(pack_folder, state.object_format, _sealed_objects(listing, source), in_graph)
        return
    layout = lay_out(writer, folder, state.worktree, is_free)
    stand_ins = _StandIns(state.object_format)
    hollow = []
    if rerun:
        stand_ins.add_upstream(state)
        hollow = _write_history_files(writer, layout, listing, source)
        hollow += [Hollow(bytes.fromhex(oid), "blob", size) for oid, size in state.blob_sizes.items()]
        # Before a commit, git asks whether each blob of the index is there, also outside a sparse checkout.
        hollow += [Hollow(staged.oid, "blob", 1) for staged in index if staged.mode != _SUBMODULE_MODE]
    elif state.partial:
        state = _cut_at_head(state, listing, source)
    refs = sorted((name, oid) for name, oid in (state.refs | stand_ins.refs).items() if _REF.fullmatch(name))
    head = state.head
    if state.branch and _REF.fullmatch(state.branch):
        head = f"ref: {state.branch}"
    texts = {
        "HEAD": f"{head}\n",
        "packed-refs": "".join(f"{oid} {name}\n" for name, oid in refs),
        # With a graft, HEAD has stand-ins for parents, which git would ignore if it were listed here.
        "shallow": "".join(f"{oid}\n" for oid in state.shallow if not stand_ins.graft),
        "info/grafts": stand_ins.graft,
        **{name: text for name, text in state.files.items() if name in EXTRA_FILES},
    }
    # Git would take a stand-in for a ref's own file to be the ref. Scripts read the branch's file themselves.
    texts.update((name, f"{oid}\n") for name, oid in refs if name == state.branch or layout.path(name) in seen_in_git)
    for name, target in state.symbolic_refs.items():
        if _REF.fullmatch(name) and _REF.fullmatch(target):
            texts[name] = f"ref: {target}\n"
    for name in ("refs/heads", "refs/tags", "objects/info"):
        writer.make_folder(layout.path(name))
    for name, text in texts.items():
        if text:
            writer.write_file(layout.path(name), [to_bytes(text)])
    objects = chain(_sealed_objects(listing, source), _file_blobs(writer, folder, index, files), stand_ins.objects)
    pack_folder = Path(writer.make_folder(layout.path("objects/pack")))
    # Compressing takes time, but without it `grep -r` would find every file's text here.
    level = 1 if layout.path("HEAD") in seen_in_git else 0
    count = git_files.write_pack(pack_folder, state.object_format, objects, hollow, level)
    writer.write_file(layout.path("index"), [git_files.encode_index(state.object_format, index, owner or (0, 0))])

    settings = list(sealed_settings(state, is_setting_for_reruns if with_commands else is_safe_setting, count))
    if owner is None:
        settings += [("core.checkstat", "minimal"), ("core.trustctime", "false")]
    # A stand-in for this file holds only zeros.
    if layout.path("objects/pack/multi-pack-index") in seen_in_git:
        settings.append(("core.multipackindex", "false"))
    if stand_ins.graft:
        settings.append(("advice.graftfiledeprecated", "false"))
    writer.write_file(layout.path("config"), [to_bytes(config_text(settings))])


def _write_history_files(
    writer: TreeWriter, layout: Layout, listing: Mapping[str, Entry], source: BlobSource, only: str = ""
) -> list[Hollow]:
    """Returns the commits in the commit graphs among them.

    Before git takes a commit from its graph, it asks whether the object is there, and its log doesn't tell of that.
    """
    in_graph = []
    for path, entry in listing.items():
        name = path.removeprefix(FILES_FOLDER)
        if path.startswith(FILES_FOLDER + only) and entry.kind == FILE and is_history_file(name):
            data = source.read(entry.ref, _MAX_GRAPH_BYTES)
            writer.write_file(layout.path(name), [data], entry.mode | 0o400)
            if name.startswith("objects/") and name.endswith("graph"):
                in_graph += [Hollow(oid, "commit", 1) for oid in git_files.commits_in_graph(data)]
    return in_graph


def _cut_at_head(state: GitState, listing: Mapping[str, Entry], source: BlobSource) -> GitState:
    """Makes a shallow clone of HEAD. A person would trip over the holes in a history that is only sealed in part."""

    def peeled(oid: str) -> str:
        tag = listing.get(object_path(oid, "tag"))
        return first_reference(source.read(tag.ref)) if tag else oid

    refs = {name: oid for name, oid in state.refs.items() if peeled(oid) == state.head}
    return msgspec.structs.replace(state, refs=refs, symbolic_refs={}, shallow=(state.head,) if state.head else ())


class _StandIns:
    """Makes empty commits, marked as such, that stand for history that is not sealed."""

    def __init__(self, algorithm: str) -> None:
        self.objects: list[tuple[str, bytes]] = []
        self.refs: dict[str, str] = {}
        self.graft = ""
        self._algorithm = algorithm

    def add_upstream(self, state: GitState) -> None:
        """Puts the upstream branch as far from HEAD as it was."""
        upstream = state.upstream
        if upstream is None or state.head is None or upstream.ref in state.refs:
            return
        base = state.head
        if upstream.ahead:
            base = self._add_commits("", 1, "base")
            self.graft = f"{state.head} {self._add_commits(base, upstream.ahead - 1, 'ahead')}\n"
        self.refs[upstream.ref] = self._add_commits(base, upstream.behind, "behind")

    def _add_commits(self, parent: str, count: int, side: str) -> str:
        """Adds a line of commits after `parent`, if there is one, and returns the id of the last."""
        tree = object_id(self._algorithm, "tree", b"").hex()
        self.objects.append(("tree", b""))
        who = "Sealcase <> 1 +0000"
        for _ in range(count):
            text = f"tree {tree}\n"
            if parent:
                text += f"parent {parent}\n"
            text += f"author {who}\ncommitter {who}\n\nStand-in for a commit that is not sealed ({side})\n"
            self.objects.append(("commit", text.encode()))
            parent = object_id(self._algorithm, "commit", text.encode()).hex()
        return parent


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
    flags = dict.fromkeys(state.assume_unchanged, git_files.ASSUME_UNCHANGED)
    extended_flags = dict.fromkeys(state.skip_worktree, git_files.SKIP_WORKTREE)
    for path, stage, mode, oid in rows:
        status = None
        if path not in dirty and not stage and f"{folder}/{path}" in files:
            status = os.lstat(writer.real_path(f"{folder}/{path}"))
        yield Staged(to_bytes(path), stage, mode, oid, status, flags.get(path, 0), extended_flags.get(path, 0))
    for path in state.intent_to_add:
        entry = files.get(f"{folder}/{path}")
        mode = 0o100755 if entry and entry.mode & 0o100 else 0o100644
        empty = object_id(state.object_format, "blob", b"")
        yield Staged(to_bytes(path), 0, mode, empty, None, extended_flags=git_files.INTENT_TO_ADD)


def _sealed_objects(listing: Mapping[str, Entry], source: BlobSource) -> Iterator[tuple[str, bytes]]:
    """Yields the type and bytes of each object in the seal."""
    kinds: dict[str, set[str]] = {}
    for name, entry in listing.items():
        if entry.kind == FILE and name.startswith("objects/"):
            kinds.setdefault(entry.ref, set()).add(name.rpartition(".")[2])
    for digest, pieces in source.stream_many(kinds):
        data = gather(digest, pieces)
        yield from ((kind, data) for kind in kinds[digest])


def _file_blobs(
    writer: TreeWriter, folder: str, index: list[Staged], files: Mapping[str, Entry]
) -> Iterator[tuple[str, bytes]]:
    """Yields the blobs of the unchanged files, which the seal holds only as the files themselves."""
    for staged in index:
        # A path that is only intended to be added points at the empty blob.
        if staged.extended_flags & git_files.INTENT_TO_ADD:
            yield "blob", b""
        if staged.status is None:
            continue
        path = f"{folder}/{from_bytes(staged.path)}"
        real = Path(writer.real_path(path))
        if files[path].kind == LINK:
            yield "blob", to_bytes(files[path].ref)
        elif files[path].kind == FILE and staged.status.st_size <= _MAX_BLOB_BYTES and os.access(real, os.R_OK):
            data = real.read_bytes()
            yield "blob", data
            if b"\r\n" in data and b"\0" not in data:
                # Git may hold it with its line endings converted.
                yield "blob", data.replace(b"\r\n", b"\n")
