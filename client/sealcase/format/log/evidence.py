"""Signs and checks what a server knows of one seal: its entries in the team's log, with their records and proofs.

A proof shows that an entry is in the log, but not that no other is. So the log's key also signs the whole list, and a
report that didn't suit can't be left out on the way.
"""

from typing import Final

import msgspec
from msgspec import Struct

from sealcase.errors import FormatError
from sealcase.format import strict_json
from sealcase.format.counts import Count
from sealcase.format.digest import Digest, digest_of
from sealcase.format.envelope import SigningKey, parse_envelope, sign
from sealcase.format.log import merkle
from sealcase.format.log.checkpoint import Checkpoint, LogKey, open_checkpoint
from sealcase.format.report import Report

PAYLOAD_TYPE = "application/vnd.sealcase.evidence.v1+json"
ATTACHMENT = "evidence.json"
"""Its name in a bundle."""

SEAL: Final = "seal"
REPORT: Final = "report"
WITNESS: Final = "witness"
RESOLUTION: Final = "resolution"
PURGE: Final = "purge"


def log_leaf(kind: str, seal_id: str, digest: str) -> bytes:
    """Returns the hash of one entry of a log."""
    return merkle.leaf_hash(f"sealcase-log-v1\n{kind}\n{seal_id}\n{digest}\n".encode())


class Included(Struct, frozen=True, kw_only=True):
    """Holds one entry of the log, with the proof that it is there."""

    index: Count
    kind: str
    digest: Digest
    """Of its record. An entry that has none repeats the seal's id."""
    proof: tuple[Digest, ...]
    record: str | None = None


class Statement(Struct, frozen=True, kw_only=True):
    """Holds all that a log's key signs about one seal."""

    seal: Digest
    log_key: str
    checkpoint: str
    issued_utc: str
    trust: str
    conclusion: str
    signer: str
    """What the team makes of the seal's key: `registered`, `revoked`, `unknown` or `none`."""
    witness: str | None = None
    """Its verdict, if it had one; `qualified` if it took software from the seal; `revoked` with its toolchain."""
    witness_pending: bool = False
    entries: tuple[Included, ...]


class Rerun(Struct, frozen=True):
    """Holds the record of a `report` or `witness` entry."""

    scheduled: bool
    finished_utc: str
    report: Report


class Resolution(Struct, frozen=True):
    """Holds the record of a `resolution` entry."""

    conclusion: str
    note: str
    resolved_by: str
    resolved_utc: str


class Evidence(Struct, frozen=True):
    """Holds a statement whose signatures, proofs and digests were checked, but not whether anyone trusts its key."""

    document: bytes
    statement: Statement
    checkpoint: Checkpoint
    reruns: tuple[Rerun, ...]
    """Oldest first, like `resolutions`."""
    resolutions: tuple[Resolution, ...]
    last_witness: Report | None = None
    """The latest that judged the run, and not the server."""

    @property
    def last_report(self) -> Report | None:
        """Returns the latest report that judged the run, and not the server."""
        return next((rerun.report for rerun in reversed(self.reruns) if rerun.report.verdict != "error"), None)


def sign_evidence(statement: Statement, key: SigningKey) -> bytes:
    return sign(msgspec.json.encode(statement), key, PAYLOAD_TYPE)


def is_evidence(document: bytes) -> bool:
    """Tells whether a JSON document means to be evidence, and not a seal."""
    value = strict_json.loads(document)
    return isinstance(value, dict) and value.get("payloadType") == PAYLOAD_TYPE


def open_evidence(document: bytes, seal_id: str | None) -> Evidence:
    """Reads the evidence for a seal, or for whichever it names. Raises `FormatError` unless all of it holds."""
    envelope = parse_envelope(strict_json.loads(document))
    if envelope.payload_type != PAYLOAD_TYPE:
        raise _invalid(f"it is of the type {envelope.payload_type[:100]!r}")
    statement = strict_json.convert(strict_json.loads(envelope.payload), Statement, "evidence")
    key = LogKey.parse(statement.log_key, "evidence.log_key")
    envelope.check_signed_by(key.key)
    checkpoint = open_checkpoint(statement.checkpoint, key)
    if seal_id is None:
        seal_id = statement.seal
    if statement.seal != seal_id:
        raise _invalid(f"it speaks of seal {statement.seal[:12]}, not of {seal_id[:12]}")
    if not any((entry.kind, entry.digest) == (SEAL, seal_id) for entry in statement.entries):
        raise _invalid("the seal itself is not among its entries")
    reruns = []
    resolutions = []
    last_witness = None
    previous = -1
    for entry in statement.entries:
        if entry.index <= previous:
            raise _invalid("its entries are repeated or out of order")
        previous = entry.index
        proof = list(map(bytes.fromhex, entry.proof))
        leaf = log_leaf(entry.kind, seal_id, entry.digest)
        merkle.check_inclusion(leaf, entry.index, checkpoint.size, proof, checkpoint.root)
        if entry.record is not None:
            if digest_of(entry.record.encode()) != entry.digest:
                raise _invalid(f"the record of entry {entry.index:,} is not the one that was logged")
            record = strict_json.loads(entry.record.encode())
            if entry.kind == RESOLUTION:
                resolutions.append(strict_json.convert(record, Resolution, "evidence.resolution"))
            elif entry.kind in (REPORT, WITNESS):
                rerun = strict_json.convert(record, Rerun, "evidence.report")
                if rerun.report.seal != seal_id:
                    raise _invalid("one of its reports is of another seal")
                if entry.kind == REPORT:
                    reruns.append(rerun)
                if rerun.report.is_witness and rerun.report.verdict != "error":
                    last_witness = rerun.report
    return Evidence(document, statement, checkpoint, tuple(reruns), tuple(resolutions), last_witness)


def _invalid(problem: str) -> FormatError:
    return FormatError(f"the server's evidence doesn't hold: {problem}", code="bad_evidence")
