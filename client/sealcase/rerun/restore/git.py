"""Rebuilds repositories around restored files, so that git gives the answers that it gave the sealed run.

We write git's files ourselves. Running git on a stranger's files, outside the sandbox, could run their filters.
"""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from sealcase.format.git_settings import is_safe_setting, is_setting_for_reruns
from sealcase.format.git_state import EXTRA_FILES, FILES_FOLDER, Layout, is_history_file, is_of_each_worktree
from sealcase.format.text import to_bytes
from sealcase.format.tree import FILE, Entry
from sealcase.rerun.restore import git_files
from sealcase.rerun.restore.git_checkout import Checkout, cut_at_head, file_blobs, read_checkout, sealed_objects
from sealcase.rerun.restore.git_config import config_text, sealed_settings, shared_settings
from sealcase.rerun.restore.git_files import Hollow, Owner
from sealcase.rerun.restore.git_layout import Placed, lay_out
from sealcase.rerun.restore.git_stand_ins import StandIns
from sealcase.rerun.restore.tree_writer import TreeWriter
from sealcase.store.source import BlobSource

_SUBMODULE_MODE = 0o160000
_MAX_GRAPH_BYTES = 256 << 20
_is_ref = re.compile(r"refs/[^\0- ~^:?*\[\\\x7f]+").fullmatch


class ForRerun(NamedTuple):
    """Says what a rerun needs of its repositories. A person's restored workspace gets no stand-ins and no commands."""

    seen_in_git: Collection[str]
    """The paths that the run came by in `.git` folders."""
    may_share: Callable[[str], bool]
    """A linked worktree gets its sealed layout if this allows the folder that it shares with the main one.

    Otherwise it is made a repository of its own.
    """
    owner: Owner | None
    """Whose the files will seem to be, if git will otherwise see them just as we do."""
    with_commands: bool
    """Whether git gets the settings that can make it run a program."""


_FOR_A_PERSON = ForRerun((), lambda _: False, None, with_commands=False)


def restore_repositories(
    writer: TreeWriter,
    trees: Mapping[str, str],
    files: Mapping[str, Entry],
    source: BlobSource,
    rerun: ForRerun = _FOR_A_PERSON,
) -> None:
    """Writes each folder's `.git` from its sealed tree. `files` holds the entries already written, times and all."""
    checkouts = []
    for folder, tree in trees.items():
        checkout = read_checkout(writer, folder, tree, files, source)
        if checkout.state.bare:
            _restore_bare(writer, checkout, source)
        elif checkout.state.partial and rerun is _FOR_A_PERSON:
            checkouts.append(cut_at_head(checkout, source))
        else:
            checkouts.append(checkout)
    for worktrees in lay_out(writer, checkouts, rerun.may_share):
        _Repository(writer, worktrees, source, rerun).write(files)


def _restore_bare(writer: TreeWriter, checkout: Checkout, source: BlobSource) -> None:
    layout = Layout(checkout.folder, checkout.folder)
    in_graph = _write_history_files(writer, [Placed(checkout, layout)], source, only="objects/")
    pack_folder = Path(writer.make_folder(layout.path("objects/pack")))
    git_files.write_pack(pack_folder, checkout.state.object_format, sealed_objects(checkout.listing, source), in_graph)


class _Repository:
    """Writes one repository. Its worktrees share their objects, refs and settings."""

    def __init__(self, writer: TreeWriter, worktrees: Sequence[Placed], source: BlobSource, rerun: ForRerun) -> None:
        self._writer = writer
        self._worktrees = worktrees
        self._source = source
        self._rerun = rerun
        self._states = [checkout.state for checkout, _ in worktrees]
        self._shared_path = worktrees[0].layout.path
        self._object_format = self._states[0].object_format
        self._stand_ins = StandIns(self._object_format)

    def write(self, files: Mapping[str, Entry]) -> None:
        hollow = []
        if self._rerun is not _FOR_A_PERSON:
            for state in self._states:
                self._stand_ins.add_upstream(state)
            hollow = _write_history_files(self._writer, self._worktrees, self._source)
            hollow += self._unsealed_blobs()
        for name in ("refs/heads", "refs/tags", "objects/info"):
            self._writer.make_folder(self._shared_path(name))
        for path, text in dict(chain(self._shared_texts(), self._own_texts())).items():
            if text:
                self._writer.write_file(path, [to_bytes(text)])
        count = self._write_pack(files, hollow)
        for checkout, layout in self._worktrees:
            index = git_files.encode_index(self._object_format, checkout.staged, self._rerun.owner or (0, 0))
            self._writer.write_file(layout.path("index"), [index])
        self._write_config(count)

    def _unsealed_blobs(self) -> Iterator[Hollow]:
        for state in self._states:
            yield from (Hollow(bytes.fromhex(oid), "blob", size) for oid, size in state.blob_sizes.items())
        # Before a commit, git asks whether each blob of the index is there, also outside a sparse checkout.
        for checkout, _ in self._worktrees:
            yield from (Hollow(staged.oid, "blob", 1) for staged in checkout.staged if staged.mode != _SUBMODULE_MODE)

    def _shared_texts(self) -> Iterator[tuple[str, str]]:
        """Yields the path and the text of each file about refs."""
        path = self._shared_path
        named = self._stand_ins.refs | {name: oid for state in self._states for name, oid in state.refs.items()}
        refs = sorted((name, oid) for name, oid in named.items() if _is_ref(name) and not is_of_each_worktree(name))
        yield path("packed-refs"), "".join(f"{oid} {name}\n" for name, oid in refs)
        # A commit with a graft has stand-ins for parents, which git would ignore if it were listed as shallow.
        grafts = self._stand_ins.grafts
        shallow = dict.fromkeys(oid for state in self._states for oid in state.shallow if oid not in grafts)
        yield path("shallow"), "".join(f"{oid}\n" for oid in shallow)
        yield path("info/grafts"), "".join(f"{oid} {parent}\n" for oid, parent in grafts.items())
        # Git would take a stand-in for a ref's own file to be the ref. Scripts read the branch's file themselves.
        branches = {state.branch for state in self._states}
        for name, oid in refs:
            if name in branches or path(name) in self._rerun.seen_in_git:
                yield path(name), f"{oid}\n"
        for state in self._states:
            for name, target in state.symbolic_refs.items():
                if _is_ref(name) and _is_ref(target):
                    yield path(name), f"ref: {target}\n"

    def _own_texts(self) -> Iterator[tuple[str, str]]:
        for checkout, layout in self._worktrees:
            state = checkout.state
            is_on_branch = state.branch and _is_ref(state.branch)
            yield layout.path("HEAD"), f"ref: {state.branch}\n" if is_on_branch else f"{state.head}\n"
            yield from ((layout.path(name), text) for name, text in state.files.items() if name in EXTRA_FILES)
            for name in filter(is_of_each_worktree, filter(_is_ref, state.refs)):
                yield layout.path(name), f"{state.refs[name]}\n"

    def _write_pack(self, files: Mapping[str, Entry], hollow: Iterable[Hollow]) -> int:
        """Returns how many objects it wrote."""

        def objects() -> Iterator[tuple[str, bytes]]:
            for checkout, _ in self._worktrees:
                yield from sealed_objects(checkout.listing, self._source)
                yield from file_blobs(self._writer, checkout, files)
            yield from self._stand_ins.objects

        folder = Path(self._writer.make_folder(self._shared_path("objects/pack")))
        # Compressing takes time, but without it `grep -r` would find every file's text here.
        level = 1 if self._shared_path("HEAD") in self._rerun.seen_in_git else 0
        return git_files.write_pack(folder, self._object_format, objects(), hollow, level)

    def _write_config(self, object_count: int) -> None:
        is_wanted = is_setting_for_reruns if self._rerun.with_commands else is_safe_setting
        of_each = [list(sealed_settings(state, is_wanted, object_count)) for state in self._states]
        # A seal lists a worktree's own settings, such as those of a sparse checkout, after the shared ones.
        settings = shared_settings(of_each)
        for (_, layout), of_worktree in zip(self._worktrees, of_each, strict=True):
            if own := of_worktree[len(settings) :]:
                self._writer.write_file(layout.path("config.worktree"), [to_bytes(config_text(own))])
        if any(of_worktree != settings for of_worktree in of_each):
            settings.append(("extensions.worktreeconfig", "true"))
        if self._rerun.owner is None:
            settings += [("core.checkstat", "minimal"), ("core.trustctime", "false")]
        # A stand-in for this file holds only zeros.
        if self._shared_path("objects/pack/multi-pack-index") in self._rerun.seen_in_git:
            settings.append(("core.multipackindex", "false"))
        if self._stand_ins.grafts:
            settings.append(("advice.graftfiledeprecated", "false"))
        self._writer.write_file(self._shared_path("config"), [to_bytes(config_text(settings))])


def _write_history_files(
    writer: TreeWriter, worktrees: Iterable[Placed], source: BlobSource, only: str = ""
) -> list[Hollow]:
    """Returns the commits in the commit graphs among them.

    Before git takes a commit from its graph, it asks whether the object is there, and its log doesn't tell of that.
    """
    entries = {}
    for checkout, layout in worktrees:
        for path, entry in checkout.listing.items():
            name = path.removeprefix(FILES_FOLDER)
            if path.startswith(FILES_FOLDER + only) and entry.kind == FILE and is_history_file(name):
                entries[layout.path(name)] = (name, entry)
    in_graph = []
    for path, (name, entry) in entries.items():
        data = source.read(entry.ref, _MAX_GRAPH_BYTES)
        writer.write_file(path, [data], entry.mode | 0o400)
        if name.startswith("objects/") and name.endswith("graph"):
            in_graph += [Hollow(oid, "commit", 1) for oid in git_files.commits_in_graph(data)]
    return in_graph
