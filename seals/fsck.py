"""Read all stored evidence and report what is damaged. Bytes that were withheld or never uploaded are no fault."""

from collections.abc import Iterator
from dataclasses import dataclass

from sealcase.errors import FormatError
from seals.models import Blob, Run
from seals.storage.reading import TeamBlobs, is_sound
from teams.models import Team

_AT_ONCE = 5000


@dataclass(frozen=True)
class Fault:
    team: str
    kind: str
    digest: str
    state: str


def find_faults(team: Team) -> Iterator[Fault]:
    """Reading a blob notes its state, so the metrics and the next push learn of what is found here."""
    source, last = TeamBlobs(team), 0
    while blobs := list(Blob.objects.filter(team=team, pk__gt=last).order_by("pk")[:_AT_ONCE]):
        last = blobs[-1].pk
        for blob, pieces in source.open(blobs):
            if not is_sound(pieces):
                yield Fault(team.slug, "blob", blob.digest, blob.state)
    for run in Run.objects.filter(team=team).select_related("document").iterator(chunk_size=50):
        try:
            run.seal()
        except FormatError as error:
            yield Fault(team.slug, "seal", run.seal_id, Blob.State.LOST if error.code == "lost" else Blob.State.CORRUPT)
