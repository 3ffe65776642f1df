"""Defines a run's record, in one shape for signed seals, plain seals and plain receipts."""

from datetime import datetime
from typing import Any, Literal

from msgspec import Struct, structs

from sealcase.errors import UsageError
from sealcase.format.claims.check import ClaimCheck, check_claim
from sealcase.format.envelope import PublicKey
from sealcase.format.gap_kinds import gaps_meant
from sealcase.format.predicate import Artifact, FileRef, Predicate
from sealcase.format.test_counts.runs import describe_tests
from sealcase.format.times import parse_time


def describe_commit(commit: str, dirty: bool | None) -> str:
    """Words a commit so that nobody takes it for what ran, if the workspace differed from it."""
    return f"{commit} with uncommitted changes" if dirty else commit


class Seal(Struct, frozen=True, kw_only=True):
    """Holds the immutable record of one run of one command."""

    id: str
    kind: Literal["signed", "plain", "receipt"]
    document: bytes
    """The bytes as they arrived: an envelope, or plain JSON."""
    fields: dict[str, Any]
    """The predicate or the plain JSON as it was written, unknown fields included."""
    predicate: Predicate
    """The same, checked and normalised."""
    signer: PublicKey | None = None
    """The key whose signature was checked. Whether anyone trusts it is another question."""
    listed_files: tuple[FileRef, ...] | None = None
    """The `workdir` of a plain seal."""

    def __hash__(self) -> int:
        return hash(self.id)

    def __repr__(self) -> str:
        return f"Seal({self.id[:12]}, {self.predicate.receipt.command!r})"

    @property
    def started(self) -> datetime | None:
        text = self.predicate.receipt.started_utc
        return parse_time(text) if text else None

    @property
    def finished(self) -> datetime | None:
        text = self.predicate.receipt.finished_utc
        return parse_time(text) if text else None

    @property
    def seconds(self) -> float | None:
        if self.started and self.finished:
            return max((self.finished - self.started).total_seconds(), 0.0)
        return None

    @property
    def written(self) -> tuple[Artifact, ...]:
        """Returns the artifacts that the run created or changed."""
        return tuple(artifact for artifact in self.predicate.artifact_seal if not artifact.deleted)

    @property
    def withheld_digests(self) -> set[str | None]:
        """Returns those of the artifacts whose bytes the seal lacks."""
        return {artifact.sha256 for artifact in self.written if artifact.withheld}

    @property
    def commit_in_words(self) -> str | None:
        receipt = self.predicate.receipt
        return describe_commit(receipt.git_head, receipt.dirty) if receipt.git_head else None

    @property
    def gap_count(self) -> int:
        """Counts the gaps, also those that the seal only sums up."""
        return sum(map(gaps_meant, self.predicate.gaps))

    @property
    def tests_in_words(self) -> str:
        return describe_tests(self.predicate)

    @property
    def claim_check(self) -> ClaimCheck:
        return check_claim(self.predicate)

    @property
    def has_hashed_workdir(self) -> bool:
        if self.listed_files is None:
            return self.predicate.env_snapshot.workdir is not None
        return all(file.sha256 for file in self.listed_files)

    @property
    def snapshot_lacks(self) -> tuple[str, ...]:
        """Names what keeps this run out of `env_snapshot_coverage`, which is nothing if it is covered."""
        snapshot = self.predicate.env_snapshot
        present = {
            "runtime": bool(snapshot.runtime),
            "deps": snapshot.deps is not None,
            "workdir": self.has_hashed_workdir,
            "env": snapshot.env is not None,
            "source_inputs": all(artifact.source_inputs is not None for artifact in self.predicate.artifact_seal),
            "no_gap": not self.predicate.gaps,
        }
        return tuple(name for name, held in present.items() if not held)

    @property
    def why_not_rerunnable(self) -> str | None:
        """Says why no rerun could ever judge this run, or returns None if one can."""
        if self.kind == "receipt":
            return "A plain receipt holds no files to rerun."
        if self.predicate.turn:
            return "It is the record of an agent's turn, and ran nothing itself."
        if self.predicate.receipt.exit_code is None:
            return "The command never exited, so there is no result to reproduce."
        if not self.has_hashed_workdir:
            return "The seal has no workdir with a hash for each file."
        if self.kind == "plain" and not (self.written and all(artifact.sha256 for artifact in self.written)):
            return "A plain seal needs at least one artifact, and a hash for each, to be compared."
        return None

    def output_digest(self, artifact: str | None, stream: str) -> str:
        """Returns the digest of an artifact's stored bytes or, without one, of a stream's."""
        if artifact is None:
            held = structs.asdict(self.predicate.streams)
        else:
            held = {file.path: file.sha256 for file in self.written if not file.withheld}
        digest: str | None = held.get(artifact or stream)
        if digest is None:
            raise UsageError(f"seal {self.id[:12]} holds no bytes of {artifact or stream}. See `sealcase show`.")
        return digest

    def as_json(self) -> dict[str, Any]:
        # Ours come last, so that a plain seal can't state its own check.
        return {**self.fields, "id": self.id, **self.claim_check.as_json()}
