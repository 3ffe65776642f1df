"""What the run page shows of a run's artifacts and standard streams."""

from collections.abc import Sequence
from dataclasses import dataclass

from archive.run import previews
from sealcase.errors import BlobError
from sealcase.format.digest import EMPTY
from sealcase.format.predicate import Artifact, FileRef
from sealcase.format.seal import Seal
from seals.models import Blob
from seals.search import reading
from seals.storage.reading import TeamBlobs

_SOURCES_SHOWN = 5
_STREAM_CHARACTERS_SHOWN = 32 << 10
_STREAM_TITLES = {"stdout": "Standard output", "stderr": "Standard error", "stdin": "Standard input"}


@dataclass(frozen=True)
class ShownArtifact:
    """Holds an artifact, and what the server has of its bytes."""

    artifact: Artifact
    size: int | None
    state: str
    sources: list[str]
    """The names of the first few of its `source_inputs`."""
    is_sure: bool
    """False if those are only all that an untraced run started with."""
    steps: list[int] | None
    """The steps of a recorded run that changed it. None if the seal has no edit of it."""


@dataclass(frozen=True)
class ShownStream:
    """Holds a standard stream, with the end of its text if that could be read."""

    name: str
    state: str
    size: int | None = None
    text: str | None = None
    is_cut: bool = False
    is_garbled: bool = False

    @property
    def title(self) -> str:
        return _STREAM_TITLES[self.name]


def deletions_first(seal: Seal) -> list[Artifact]:
    """Orders a run's artifacts for its page. A deletion is easily missed among many files."""
    return sorted(seal.predicate.artifact_seal, key=lambda artifact: not artifact.deleted)


def artifacts(
    seal: Seal, source: TeamBlobs, listed: Sequence[Artifact], steps: dict[str, list[int]]
) -> list[ShownArtifact]:
    blobs = {blob.digest: blob for blob in source.find(artifact.sha256 for artifact in listed if artifact.sha256)}
    paths = paths_by_digest(seal)
    shown = []
    for artifact in listed:
        blob = blobs.get(artifact.sha256 or "")
        inputs = artifact.source_inputs or ()
        sources = [_source_name(file, paths) for file in inputs[:_SOURCES_SHOWN]]
        if len(inputs) > _SOURCES_SHOWN:
            sources.append(f"and {len(inputs) - _SOURCES_SHOWN:,} more")
        is_sure = reading.is_traced(seal) or not any(file.tree for file in inputs)
        size = (blob or artifact).size
        shown.append(ShownArtifact(artifact, size, _state(artifact, blob), sources, is_sure, steps.get(artifact.path)))
    return shown


def streams(seal: Seal, source: TeamBlobs) -> list[ShownStream]:
    digests = {name: getattr(seal.predicate.streams, name) for name in _STREAM_TITLES}
    return [_stream(source, name, digest) for name, digest in digests.items() if digest and digest != EMPTY]


def paths_by_digest(seal: Seal) -> dict[str | None, str]:
    """Returns the paths of a plain seal's workspace, since such a seal may give an input as a bare hash."""
    return {file.sha256: file.path for file in seal.listed_files or () if file.sha256 and file.path}


def _source_name(file: FileRef, paths: dict[str | None, str]) -> str:
    name = file.path or paths.get(file.sha256) or (file.sha256 or "")[:12] or "an unnamed file"
    if name == ".":
        name = "the workspace"
    if file.tree:
        return f"the files of {name}"
    return name


def _state(artifact: Artifact, blob: Blob | None) -> str:
    if artifact.deleted:
        return "deleted"
    if blob:
        return blob.state
    if artifact.withheld:
        return "withheld"
    if artifact.sha256:
        return "not uploaded"
    return "no hash"


def _stream(source: TeamBlobs, name: str, digest: str) -> ShownStream:
    blob = next(iter(source.find([digest])), None)
    if blob is None:
        return ShownStream(name, "not uploaded")
    if blob.size > previews.MAX_BYTES:
        return ShownStream(name, blob.state, blob.size)
    try:
        data = source.read(digest)
    except BlobError as error:
        return ShownStream(name, error.state, blob.size)
    except OSError:
        return ShownStream(name, "unreachable", blob.size)
    text, is_garbled = previews.readable(data, "utf-8")
    is_cut = len(text) > _STREAM_CHARACTERS_SHOWN
    return ShownStream(name, Blob.State.HELD, blob.size, text[-_STREAM_CHARACTERS_SHOWN:], is_cut, is_garbled)
