"""Works out which blobs a seal needs, for pushing, pulling, exporting, trimming and the server's `missing` alike."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from sealcase.errors import BlobError, FormatError
from sealcase.format.digest import EMPTY
from sealcase.format.seal import Seal
from sealcase.format.tree import FILE, FOLDER, MAX_FILES, parse_folder
from sealcase.secrets.files import is_credential_path
from sealcase.store.source import BlobSource, gather


class Contents(NamedTuple):
    """The digests of the stored files and of the folders that lie directly in one folder."""

    files: set[str]
    folders: set[str]


def contents_of(digest: str, pieces: Iterator[bytes], max_files: int | None = None) -> Contents:
    """Reads a folder's blob. Raises `BlobError` if its bytes can't be had, and `FormatError` if they are no folder."""
    entries = [entry for _, entry in parse_folder(gather(digest, pieces), max_files)]
    files = {entry.ref for entry in entries if entry.kind == FILE}
    folders = {entry.ref for entry in entries if entry.kind == FOLDER}
    return Contents(files, folders)


def referenced(
    seal: Seal,
    source: BlobSource,
    max_files: int | None = None,
    known: set[str] | None = None,
    read_folder: Callable[[str, Iterator[bytes], int | None], Contents] = contents_of,
) -> set[str]:
    """Returns every digest that the seal needs, less what it withholds.

    A folder that `source` can't give is included, but what lies below it is unknown: ask again once it has arrived.
    To go through many seals, pass each the same `known`: a folder that an earlier one opened is then left out.
    """
    found = named_blobs(seal)
    limit = max_files or MAX_FILES
    if known is None:
        known = set()
    level = named_trees(seal) - known
    opened: set[str] = set()
    while level:
        opened |= level
        known |= level
        below: set[str] = set()
        for digest, pieces in source.stream_many(level - set(source.missing(level))):
            try:
                contents = read_folder(digest, pieces, max_files)
            except BlobError:
                continue
            below |= contents.folders
            found |= contents.files
            # Beside the workspace, a seal holds git's objects, packages and outside files.
            if len(found) + len(opened) > 2 * limit + 1000:
                raise FormatError(f"the seal is past the limit of {limit:,} files", code="too_many_files")
        level = below - known
    return found | opened


def unreadable(
    seal: Seal, source: BlobSource, progress: Callable[[str], None] = lambda _: None
) -> tuple[int, list[BlobError]]:
    """Reads every blob of a seal. Returns how many there are, and what is wrong with any."""
    digests = sorted(referenced(seal, source))
    problems = []
    for number, (_, pieces) in enumerate(source.stream_many(digests)):
        progress(f"Checking: {number:,} of {len(digests):,} files")
        try:
            for _piece in pieces:
                pass
        except BlobError as error:
            problems.append(error)
    return len(digests), problems


def named_trees(seal: Seal) -> set[str]:
    """Returns the trees that the seal itself names."""
    predicate = seal.predicate
    trees = {predicate.env_snapshot.workdir, predicate.files.state, predicate.files.inputs, predicate.files.dummies}
    if predicate.files.system:
        trees.add(predicate.files.system.tree)
    if predicate.turn:
        trees.add(predicate.turn.start)
    trees.update(repository.tree for repository in predicate.files.git)
    for python in predicate.env_snapshot.pythons:
        trees.add(python.loose_files)
        trees.update(tree for package in python.packages for tree in package.trees)
    for artifact in predicate.artifact_seal:
        trees.update(source.sha256 for source in artifact.source_inputs or () if source.tree)
    return {tree for tree in trees if tree}


def named_blobs(seal: Seal) -> set[str]:
    """Returns the blobs that the seal itself names, other than trees."""
    predicate = seal.predicate
    streams = predicate.streams
    files = predicate.files
    blobs = {streams.stdin, streams.stdout, streams.stderr, files.times, files.state_times, files.order, files.statuses}
    blobs.update(artifact.sha256 for artifact in seal.written if not artifact.withheld)
    blobs.update(file.sha256 for file in (*(seal.listed_files or ()), *predicate.git_changes))
    for edit in predicate.edits or ():
        blobs.update((edit.before, edit.after))
    if files.system:
        blobs.add(files.system.times)
    if predicate.recording:
        blobs.add(predicate.recording.sha256)
    return {blob for blob in blobs if blob} - credential_digests(seal)


def credential_digests(seal: Seal) -> set[str]:
    """Returns the hashes of credential files that a plain seal lists. Nobody may ask for their bytes."""
    if seal.kind == "signed":
        return set()
    named = [(file.path, file.sha256) for file in seal.listed_files or ()]
    named += [(artifact.path, artifact.sha256) for artifact in seal.written]
    # An empty `.env` shares its hash with every other empty file, and gives nothing away.
    return {digest for path, digest in named if digest and digest != EMPTY and is_credential_path(path or "")}
