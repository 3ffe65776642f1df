"""Works out edits from seals' workspaces: what a run changed, and what changed between two runs."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from archive.story.events import Event, Note
from archive.story.reading import Reader, Unshown, Version
from sealcase.errors import FormatError
from sealcase.format.content import item_of
from sealcase.format.predicate import Artifact
from sealcase.format.seal import Seal
from sealcase.format.tree import FILE, FOLDER, LINK, TOO_LARGE, WITHHELD, Entry

_FILES_SHOWN = 50
_WHY_UNSTORED = {WITHHELD: "secret", TOO_LARGE: "too_large"}

_Change = tuple[str, Version | None, Version | None]


@dataclass(frozen=True)
class Workspace:
    """Describes a workspace at one moment: a stored tree, and what the run of `seal` wrote over it if `is_after`."""

    seal: Seal
    tree: str | None
    is_after: bool = False

    @property
    def root(self) -> str | None:
        context = self.seal.predicate.context
        return context.root if context else None


def before_run(seal: Seal) -> Workspace:
    # A plain seal lists its files, and has no tree.
    return Workspace(seal, seal.predicate.env_snapshot.workdir if seal.listed_files is None else None)


def after_run(seal: Seal) -> Workspace:
    return Workspace(seal, before_run(seal).tree, is_after=True)


def edits_by(reader: Reader, seal: Seal) -> Iterator[Event]:
    """Yields what a run changed in its workspace."""
    tree = before_run(seal).tree
    if tree is None:
        return
    changes = (
        (path, _version_of(_entry_at(reader, tree, path)), _version_left(artifact))
        for path, artifact in _artifacts(seal).items()
    )
    yield from _told(reader, changes, seal.predicate.receipt.command)


def edits_between(reader: Reader, earlier: Workspace, later: Workspace) -> Iterator[Event]:
    if earlier.tree is None or later.tree is None:
        return
    if earlier.root != later.root:
        yield Note("The agent went on in another workspace, so edits at this place are not known.")
        return
    written = _artifacts(earlier.seal) if earlier.is_after else {}
    yield from _told(reader, _changes_between(reader, earlier.tree, written, later.tree))


def _told(reader: Reader, changes: Iterator[_Change], made_by: str = "") -> Iterator[Event]:
    try:
        for path, before, after in islice(changes, _FILES_SHOWN):
            # An ignored file that a run deleted is in no tree.
            if before is None and after is None:
                before = Version("", withheld="ignored")
            yield reader.edit(path, before, after, made_by)
        if next(changes, None):
            yield Note(f"More files changed here than the {_FILES_SHOWN} that are shown.")
    except Unshown as why:
        yield Note(f"Edits at this place may be missing, since a folder's listing {why}.")
    except FormatError:
        yield Note("Edits at this place may be missing, since a folder's listing is not valid.")


def _changes_between(reader: Reader, first: str, written: dict[str, Artifact], second: str) -> Iterator[_Change]:
    for path, old, new in _differing(reader, first, second):
        if path not in written:
            yield path, _version_of(old), _version_of(new)
    for path, artifact in written.items():
        entry = _entry_at(reader, second, path)
        # Trees leave ignored files out, so a new file that the next tree lacks may well be there still.
        if entry is None and _entry_at(reader, first, path) is None:
            continue
        if not _is_as_left(artifact, entry):
            yield path, _version_left(artifact), _version_of(entry)


def _differing(reader: Reader, first: str, second: str) -> Iterator[tuple[str, Entry | None, Entry | None]]:
    """Yields the files that differ between two trees. A folder that is the same in both is never opened."""
    pending: list[tuple[str, str | None, str | None]] = [("", first, second)]
    while pending:
        prefix, *digests = pending.pop()
        if digests[0] == digests[1]:
            continue
        # One folder may stand in many places, and is then read once but walked each time.
        reader.walk()
        old_entries, new_entries = (reader.folder(digest) if digest else {} for digest in digests)
        inner = []
        for name in sorted(old_entries.keys() | new_entries.keys()):
            old, new = old_entries.get(name), new_entries.get(name)
            if old == new:
                continue
            inner.append((f"{prefix}{name}/", _folder_digest(old), _folder_digest(new)))
            old, new = _unless_folder(old), _unless_folder(new)
            if (old and item_of(old)) != (new and item_of(new)):
                yield prefix + name, old, new
        pending += reversed(inner)


def _entry_at(reader: Reader, tree: str, path: str) -> Entry | None:
    entry: Entry | None = Entry(FOLDER, 0, 0, tree)
    for name in path.split("/"):
        folder = _folder_digest(entry)
        if folder is None:
            return None
        entry = reader.folder(folder).get(name)
    return _unless_folder(entry)


def _folder_digest(entry: Entry | None) -> str | None:
    return entry.ref if entry and entry.kind == FOLDER else None


def _unless_folder(entry: Entry | None) -> Entry | None:
    return None if _folder_digest(entry) else entry


def _artifacts(seal: Seal) -> dict[str, Artifact]:
    """Returns a run's artifacts within its workspace, first those that were the workspace's own files."""
    after = seal.predicate.workspace_after
    own = set(after.changed if after else ())
    inside = [artifact for artifact in seal.predicate.artifact_seal if not artifact.path.startswith("/")]
    return {artifact.path: artifact for artifact in sorted(inside, key=lambda artifact: artifact.path not in own)}


def _is_as_left(artifact: Artifact, entry: Entry | None) -> bool:
    if entry is None or artifact.deleted:
        return entry is None and artifact.deleted
    # A tree has a withheld file's fingerprint where an artifact has its hash, so only their sizes compare.
    if artifact.withheld and entry.kind == WITHHELD:
        return artifact.size == entry.size
    return artifact.sha256 == item_of(entry).digest


def _version_of(entry: Entry | None) -> Version | None:
    if entry is None:
        return None
    if entry.kind == FILE:
        return Version(entry.ref)
    if entry.kind == LINK:
        return Version("", target=entry.ref)
    return Version("", withheld=_WHY_UNSTORED.get(entry.kind, "unreadable"))


def _version_left(artifact: Artifact) -> Version | None:
    if artifact.deleted:
        return None
    return Version(artifact.sha256 or "", artifact.withheld)
