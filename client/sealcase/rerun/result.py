"""How one run ended, in one shape for a sealed run and a rerun, so that any two can be compared."""

from collections.abc import Callable, Mapping
from datetime import datetime

from msgspec import Struct

from sealcase.errors import BlobError, FormatError
from sealcase.format.predicate import Artifact, TestCounts
from sealcase.format.seal import Seal
from sealcase.store.source import BlobSource

READ_BYTES = 64 << 20
"""Larger files and streams are compared by their hash alone."""


class Result(Struct, frozen=True, kw_only=True):
    exit_code: int | None
    artifacts: Mapping[str, Artifact]
    stdout: str | None
    stderr: str | None
    tests: tuple[TestCounts, ...]
    started: datetime | None
    finished: datetime | None
    read: Callable[[str | None], bytes | None]
    """The bytes of a digest, or None when they are withheld, lost or too many."""
    limit: tuple[str, str] | None = None
    """The limit that stopped the run, and its value."""
    saw_full_disk: bool = False


def sealed_result(seal: Seal, source: BlobSource) -> Result:
    predicate = seal.predicate
    withheld = {artifact.sha256 for artifact in seal.written if artifact.withheld}

    def read(digest: str | None) -> bytes | None:
        try:
            return source.read(digest, READ_BYTES) if digest and digest not in withheld else None
        except (BlobError, FormatError):
            return None

    return Result(
        exit_code=predicate.receipt.exit_code,
        artifacts={artifact.path: artifact for artifact in predicate.artifact_seal},
        stdout=predicate.streams.stdout,
        stderr=predicate.streams.stderr,
        tests=predicate.tests,
        started=seal.started,
        finished=seal.finished,
        read=read,
    )
