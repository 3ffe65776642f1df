"""Learns the secrets in the files that a rerun or a fork wrote, as sealing does of a run's."""

from collections.abc import Callable, Iterable, Iterator

from sealcase.format.paths import absolute_path
from sealcase.format.predicate import Artifact
from sealcase.rerun.sealed_run import SealedRun
from sealcase.secrets.scanner import OVERLAP, Scanner
from sealcase.secrets.settings import without_utf16
from sealcase.store.source import BlobSource
from sealcase.workspace.credentials import NotSecret, secrets_in_results

Pieces = Callable[[str], Iterator[bytes]]
"""Yields the bytes of an artifact, by its digest."""


def secrets_in_artifacts(run: SealedRun, artifacts: Iterable[Artifact], pieces: Pieces) -> dict[str, str]:
    root = run.context.root
    digests = {absolute_path(each.path, root): each.sha256 for each in artifacts if each.sha256 and not each.link}
    not_secret = NotSecret(run.seal.predicate.env_snapshot.not_secret, root)

    def head_of(path: str) -> bytes:
        return without_utf16(next(pieces(digests[path]), b""))

    return secrets_in_results(sorted(digests), not_secret, head_of)


def masked_when_sealed(
    run: SealedRun, source: BlobSource, artifacts: Iterable[Artifact], pieces: Pieces
) -> dict[str, str]:
    """Returns the values to mask in a rerun's streams, so that those can match the sealed ones.

    Only a file with the very bytes of one that the seal withheld tells any. So a mask hides no difference.
    """
    withheld = run.seal.withheld_digests
    values = secrets_in_artifacts(run, (each for each in artifacts if each.sha256 in withheld), pieces)
    if not values:
        return {}
    # A seal leaves a plain value unmasked if its files show that anyway, and an older seal masked fewer.
    scanner = Scanner(values)
    streams = run.seal.predicate.streams
    for digest in filter(None, (streams.stdout, streams.stderr)):
        window = b""
        for piece in source.stream(digest):
            window = window[-OVERLAP:] + piece
            for finding in scanner.findings(window):
                values.pop(finding.value or "", None)
    return values
