"""What the run page shows of a seal's stored bytes."""

from dataclasses import dataclass

from sealcase.errors import BlobError
from sealcase.format.digest import EMPTY
from sealcase.format.predicate import Artifact
from sealcase.format.seal import Seal
from seals.models import Blob, Run
from seals.storage.reading import TeamBlobs

_ARTIFACTS_SHOWN = 200
_TEXT_SHOWN = 32 << 10
# A blob is only known to be sound once all of it was read, so a larger one is offered as a download alone.
_MAX_READ = 4 << 20


@dataclass(frozen=True)
class ShownArtifact:
    artifact: Artifact
    size: int | None
    state: str


@dataclass(frozen=True)
class ShownStream:
    name: str
    digest: str
    state: str
    size: int | None = None
    text: str | None = None
    is_cut: bool = False

    @property
    def title(self) -> str:
        return {"stdout": "Standard output", "stderr": "Standard error", "stdin": "Standard input"}[self.name]


def artifacts(run: Run, seal: Seal) -> list[ShownArtifact]:
    listed = seal.predicate.artifact_seal[:_ARTIFACTS_SHOWN]
    blobs = {blob.digest: blob for blob in TeamBlobs(run.team).find(each.sha256 for each in listed if each.sha256)}
    shown = []
    for artifact in listed:
        blob = blobs.get(artifact.sha256 or "")
        shown.append(ShownArtifact(artifact, blob.size if blob else artifact.size, _state(artifact, blob)))
    return shown


def streams(run: Run, seal: Seal) -> list[ShownStream]:
    sealed = seal.predicate.streams
    named = {"stdout": sealed.stdout, "stderr": sealed.stderr, "stdin": sealed.stdin}
    source = TeamBlobs(run.team)
    return [_stream(source, name, digest) for name, digest in named.items() if digest and digest != EMPTY]


def _state(artifact: Artifact, blob: Blob | None) -> str:
    if artifact.deleted:
        return "deleted"
    if blob:
        return blob.state
    return "withheld" if artifact.withheld else "not uploaded" if artifact.sha256 else "no hash"


def _stream(source: TeamBlobs, name: str, digest: str) -> ShownStream:
    blob = next(iter(source.find([digest])), None)
    if blob is None:
        return ShownStream(name, digest, "not uploaded")
    if blob.size > _MAX_READ:
        return ShownStream(name, digest, blob.state, blob.size)
    try:
        data = source.read(digest)
    except BlobError as error:
        return ShownStream(name, digest, error.state, blob.size)
    except OSError:
        return ShownStream(name, digest, "unreachable", blob.size)
    text = data[-_TEXT_SHOWN:].decode(errors="replace")
    return ShownStream(name, digest, Blob.State.HELD, blob.size, text, len(data) > _TEXT_SHOWN)
