"""The checks of `sealcase verify`: what a seal, its files and a server's evidence prove, and what they don't."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from msgspec import Struct

from sealcase.errors import BlobError
from sealcase.format.claims.results import UNCHECKED
from sealcase.format.envelope import PublicKey
from sealcase.format.log.checkpoint import LogKey
from sealcase.format.log.evidence import PURGE, REPORT, Evidence
from sealcase.format.report import Report
from sealcase.format.seal import Seal
from sealcase.gate.facts import listed

PROVEN = "proven"
UNPROVEN = "unproven"
FAILED = "failed"

_PROBLEMS_SHOWN = 20


class Check(Struct, frozen=True):
    """Holds one line of the answer. Its `result` is `PROVEN`, `UNPROVEN` or `FAILED`."""

    name: str
    result: str
    detail: str


class Trusted(Struct, frozen=True, kw_only=True):
    """Holds the keys that the reader trusts. A key that only comes with the evidence proves nothing."""

    keys: Sequence[PublicKey] = ()
    log_key: LogKey | None = None
    known_logs: Collection[LogKey] = ()

    def believes(self, evidence: Evidence) -> bool:
        if self.log_key:
            return evidence.checkpoint.key == self.log_key
        return evidence.checkpoint.key in self.known_logs


def signature_checks(seal: Seal, evidence: Evidence | None, trusted: Trusted) -> Iterator[Check]:
    if seal.signer is None:
        yield Check("signature", FAILED if trusted.keys else UNPROVEN, "It is unsigned: anyone could have written it.")
        return
    keyid = seal.signer.keyid[:12]
    yield Check("signature", PROVEN, f"Key {keyid} signed it, and it has not changed since.")
    key_state = None
    if evidence and trusted.believes(evidence):
        key_state = evidence.statement.signer
    if trusted.keys and seal.signer not in trusted.keys:
        yield Check("signer", FAILED, f"Key {keyid} signed it, which is not one that you named.")
    elif key_state == "revoked":
        yield Check("signer", FAILED, f"The team has revoked key {keyid}.")
    elif trusted.keys:
        yield Check("signer", PROVEN, f"Key {keyid} is one that you named.")
    elif evidence and key_state == "registered":
        yield Check("signer", PROVEN, f"The team trusted key {keyid} on {evidence.statement.issued_utc[:10]}.")
    else:
        yield Check("signer", UNPROVEN, "The signer is unproven: anyone can make a key. Name one with --key.")


def file_checks(seal: Seal, count: int, problems: Sequence[BlobError]) -> Iterator[Check]:
    """Reports on the seal's `count` blobs, given the `problems` with reading them, and on what it doesn't hold."""
    for problem in problems[:_PROBLEMS_SHOWN]:
        yield Check("files", FAILED, f"{str(problem).capitalize()}.")
    if len(problems) > _PROBLEMS_SHOWN:
        yield Check("files", FAILED, f"So are those of {len(problems) - _PROBLEMS_SHOWN:,} more.")
    if not problems:
        noun = "blob" if count == 1 else "blobs"
        yield Check("files", PROVEN, f"{count:,} stored {noun}, each with the hash that the seal names.")
    predicate = seal.predicate
    kept_out = [file.path for file in predicate.withheld]
    kept_out += [artifact.path for artifact in seal.written if artifact.withheld or not artifact.sha256]
    if kept_out:
        yield Check("withheld", UNPROVEN, f"The bytes of these were never stored: {listed(kept_out)}.")
    if predicate.gaps:
        kinds = listed(gap.kind for gap in predicate.gaps)
        yield Check("gaps", UNPROVEN, f"The run depended on what no seal holds: {kinds}.")


def log_checks(evidence: Evidence | None, trusted: Trusted) -> Iterator[Check]:
    if evidence is None:
        detail = "No log proof comes with it, so nothing shows that a server ever held it."
        yield Check("log", FAILED if trusted.log_key else UNPROVEN, detail)
        return
    key = evidence.checkpoint.key
    entries = evidence.statement.entries
    place = f"It is entry {entries[0].index:,} of {evidence.checkpoint.size:,} in the log {key.origin}"
    if key == trusted.log_key:
        yield Check("log", PROVEN, f"{place}, whose key you named.")
    elif trusted.log_key:
        yield Check("log", FAILED, f"{place}, whose key is not the one that you named: {key}")
    elif trusted.believes(evidence):
        yield Check("log", PROVEN, f"{place}, whose key this machine knows from its server.")
    else:
        yield Check("log", UNPROVEN, f"{place}, but anyone can start a log. Name its key with --log-key.")
    if any(entry.kind == PURGE for entry in entries):
        yield Check("purge", UNPROVEN, "The server has purged this run, so its records may be gone.")


def result_checks(seal: Seal | None, evidence: Evidence | None, trusted: Trusted) -> Iterator[Check]:
    if evidence and evidence.last_report:
        is_believed = trusted.believes(evidence)
        yield Check("reruns", PROVEN if is_believed else UNPROVEN, _describe_reruns(evidence))
        yield _result_check(evidence.last_report, evidence.statement.conclusion, is_believed)
    else:
        yield Check("result", UNPROVEN, "Only a rerun shows that the command gives this result.")
    unchecked = "that the sealed code is honest, or the time and host that the seal states"
    check = seal.claim_check if seal else None
    if check and check.result != UNCHECKED:
        # A seal that holds a false claim is still sound evidence, so this fails nothing.
        found = f"{check.result.upper() if check.is_doubted else 'Supported by the seal'}: it {check.reason}."
        yield Check("claim", UNPROVEN, f"{found} Nothing here checks its other words, {unchecked}.")
        return
    if seal is None or seal.predicate.claim:
        unchecked = f"the claim, {unchecked}"
    yield Check("claim", UNPROVEN, f"Nothing here checks {unchecked}.")


def checks_without_seal(evidence: Evidence, trusted: Trusted) -> Iterator[Check]:
    """Reports on a log proof that comes alone."""
    detail = "A log proof lacks the seal, so its signer and files are unchecked. The run's bundle has them."
    yield Check("seal", FAILED if trusted.keys else UNPROVEN, detail)
    if trusted.believes(evidence) and evidence.statement.signer == "revoked":
        yield Check("signer", FAILED, "The team has revoked the key that signed it.")
    yield from log_checks(evidence, trusted)
    yield from result_checks(None, evidence, trusted)


def _describe_reruns(evidence: Evidence) -> str:
    statement = evidence.statement
    verdicts = Counter(rerun.report.verdict or "" for rerun in evidence.reruns)
    counts = [f"{count:,} {verdict}" for verdict, count in sorted(verdicts.items())]
    left_out = sum(entry.kind == REPORT for entry in statement.entries) - verdicts.total()
    if left_out:
        counts.append(f"{left_out:,} whose report is left out")
    return f"The server's reruns up to {statement.issued_utc[:19]}Z: {', '.join(counts)}."


def _result_check(rerun: Report, conclusion: str, is_believed: bool) -> Check:
    if rerun.verdict != "reproduced" or conclusion != "verified":
        detail = f"The latest rerun is `{rerun.verdict}`, and the conclusion is `{conclusion}`."
        return Check("result", UNPROVEN, detail)
    detail = f"The server's worker got the same result, exit {rerun.exit_code}, from the sealed bytes"
    if is_believed:
        return Check("result", PROVEN, f"{detail}.")
    return Check("result", UNPROVEN, f"{detail}, says that log.")
