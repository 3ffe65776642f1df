"""Reads from a seal what its run began with: every path that was there, and where it lay."""

from collections.abc import Mapping

from msgspec import Struct, structs

from sealcase.format.paths import absolute_path, is_within, parents
from sealcase.format.places import Places
from sealcase.format.predicate import Context
from sealcase.format.report import Cause
from sealcase.format.seal import Seal
from sealcase.format.statuses import Status, decode_statuses
from sealcase.format.tree import FILE, FOLDER, LINK, MAX_FILES, PLAIN_FOLDER, UNREAD, Entry, decode_times
from sealcase.rerun.blocked import Blocked
from sealcase.store.references import credential_digests, referenced
from sealcase.store.source import BlobSource

PLAIN_CONTEXT = Context(
    root="/workspace", cwd="/workspace", home="/home/agent", tmpdir="/tmp", user="agent", umask=0o022, os="", arch=""
)
"""A plain seal doesn't say where it ran."""


class SealedRun(Struct, frozen=True, kw_only=True):
    """Holds a seal with its trees listed. Paths are absolute, in portable text."""

    seal: Seal
    context: Context
    places: Places
    entries: Mapping[str, Entry]
    """The workspace, and the state beyond it."""
    times: Mapping[str, int]
    own: frozenset[str]
    """Those of `entries` that are the workspace's own files."""
    read: Mapping[str, Entry] | None
    """The files that the run read, if it was traced."""
    dummies: Mapping[str, Entry] = {}
    """The copies that a rerun gets of withheld settings files."""
    statuses: Mapping[str, Status] = {}
    system: Mapping[str, Entry] = {}
    """What a traced run used of the operating system and of installed packages. `with_system` adds it to the above."""

    @property
    def used(self) -> Mapping[str, Entry]:
        """Returns the files that the run read or, without a trace, may have read."""
        if self.read is None:
            return _without_folders(self.entries)
        return self.read

    def with_system(self, system: Mapping[str, Entry]) -> "SealedRun":
        """Returns the run with these paths of its system among those that a rerun restores."""
        read = {path: entry for path, entry in system.items() if entry.kind not in (FOLDER, LINK, UNREAD)}
        return structs.replace(self, entries={**system, **self.entries}, read={**read, **(self.read or {})})


def without_system(seal: Seal) -> Seal:
    """Returns a seal for a rerun on this machine's programs, which needs none of the sealed ones."""
    files = structs.replace(seal.predicate.files, system=None)
    return structs.replace(seal, predicate=structs.replace(seal.predicate, files=files))


def load_run(seal: Seal, source: BlobSource, max_files: int = MAX_FILES, *, with_system: bool = True) -> SealedRun:
    """Lists the trees of a seal, and places each at the path where the run had it."""
    predicate = seal.predicate
    context = predicate.context or PLAIN_CONTEXT
    files = predicate.files
    times: dict[str, int] = {}

    def load_tree(tree: str | None, top: str, times_digest: str | None = None) -> dict[str, Entry]:
        listing = source.listing(tree, max_files) if tree else {}
        entries = {absolute_path(name, top): entry for name, entry in listing.items()}
        if times_digest:
            # Where both trees hold a path, the workspace's time counts, and that tree is loaded first.
            for path, mtime in decode_times(source.read(times_digest), entries).items():
                times.setdefault(path, mtime)
        return entries

    if seal.listed_files is None:
        workspace = load_tree(predicate.env_snapshot.workdir, context.root, files.times)
    else:
        workspace = _plain_workspace(seal, context.root)
    state = load_tree(files.state, "/", files.state_times)
    system = load_tree(files.system.tree, "/", files.system.times) if files.system and with_system else {}
    software_folders = files.system.folders if files.system else ()
    return SealedRun(
        seal=seal,
        context=context,
        places=Places(context, predicate.comparison, predicate.entry_command, software_folders),
        entries=state | workspace,
        times=times,
        own=frozenset(workspace),
        read=_without_folders(load_tree(files.inputs, "/")) if files.inputs else None,
        # A reader of format 1 doesn't know of these, and so its gate wouldn't ask about them.
        dummies=_without_folders(load_tree(files.dummies, "/")) if predicate.format > 1 else {},
        statuses=decode_statuses(source.read(files.statuses)) if files.statuses else {},
        system=system,
    )


def require_bytes(seal: Seal, source: BlobSource, max_files: int = MAX_FILES) -> None:
    """Raises `Blocked` unless `source` holds all that the rerun starts from."""
    # Asking even for what a cached environment already holds keeps one team from reaching another's files by naming
    # their digest.
    absent = set(source.missing(referenced(seal, source, max_files)))
    if not absent:
        return
    run = load_run(seal, source, max_files)
    entries = {**run.system, **run.entries}
    names = {entry.ref: run.places.name(path) for path, entry in entries.items() if entry.kind == FILE}
    needed = {*names, seal.predicate.streams.stdin}
    for python in seal.predicate.env_snapshot.pythons:
        of_packages = (tree for package in python.packages for tree in package.trees)
        for tree in filter(None, (python.loose_files, *of_packages)):
            needed.add(tree)
            needed.update(entry.ref for entry in source.listing(tree, max_files).values())
    # An artifact is judged by its hash, so its bytes may be absent, unless the run also starts from them.
    absent -= {artifact.sha256 for artifact in seal.written} - needed
    if absent:
        message = "Its sealed bytes are missing from the store. Push the seal again from a machine that holds it."
        raise Blocked(*(Cause("state", names.get(digest, digest), message) for digest in sorted(absent)[:20]))


def _without_folders(entries: Mapping[str, Entry]) -> dict[str, Entry]:
    return {path: entry for path, entry in entries.items() if entry.kind != FOLDER}


def _plain_workspace(seal: Seal, root: str) -> dict[str, Entry]:
    """Lists a plain seal's files, less its artifacts: left in place, those would pass for the rerun's own work."""
    artifacts = {artifact.path: artifact.sha256 for artifact in seal.written}
    withheld = credential_digests(seal)
    entries: dict[str, Entry] = {}
    for file in seal.listed_files or ():
        path = absolute_path(file.path or ".", root)
        entries.update((folder, PLAIN_FOLDER) for folder in parents(path) if is_within(folder, root))
        if file.sha256 and file.sha256 not in withheld and artifacts.get(file.path or "") != file.sha256:
            # No mode is listed, and a command may start any of the files.
            entries[path] = Entry(FILE, 0o755, 0, file.sha256)
    return entries
