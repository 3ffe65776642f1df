"""A passing run and the workspace that it left, to vary one thing of."""

from datetime import UTC, datetime

from msgspec import structs

from sealcase.format.content import content_digest, items_of
from sealcase.format.counts import TestCounts
from sealcase.format.documents.signed import sign_seal
from sealcase.format.predicate import Receipt, WorkspaceAfter
from sealcase.gate.facts import Candidate, Facts, ServerRecord, Trees, Workspace
from sealcase.gate.judge import judge
from sealcase.gate.policy import Flags, parse_policy, requirements
from tests.client.format.tampering import Blobs
from tests.services.samples import KEY, signed_seal

HEAD = "a" * 40
NOW = datetime(2026, 1, 5, 12, tzinfo=UTC)

_SAMPLE = signed_seal(files={"src/pay.py": b"total = 1\n", "tests/test_pay.py": b"assert 1\n"}, outputs={})
BEFORE = Blobs(_SAMPLE.blobs).listing(_SAMPLE.seal.predicate.env_snapshot.workdir)
CONTENT = items_of(BEFORE)
RECEIPT = Receipt(
    command="pytest -q",
    git_head=HEAD,
    hostname="build-07",
    kernel="Linux 6.8.0 x86_64",
    runtime="Python 3.12.1",
    started_utc="2026-01-05T10:00:00Z",
    finished_utc="2026-01-05T10:00:02Z",
    exit_code=0,
    outcome="exited",
)
PASSING = structs.replace(
    _SAMPLE.seal.predicate,
    entry_command=("pytest", "-q"),
    receipt=RECEIPT,
    tests=(TestCounts("pytest", 3),),
    capture="trace",
    workspace_after=WorkspaceAfter(content_digest(CONTENT)),
)


def sealed(key=KEY, **changes):
    """A dict changes some fields of the part that it is given for."""
    parts = {
        name: structs.replace(getattr(PASSING, name), **value) if isinstance(value, dict) else value
        for name, value in changes.items()
    }
    return Candidate(source="a test", seal=sign_seal(structs.replace(PASSING, **parts), key))


def judged(*receipts, policy="", flags=None, today=None, trees=None, standing=None, **facts):
    """`policy` is the text of `[gate]`, whose one rule wants `pytest -q`."""
    parsed = parse_policy(policy if "[" in policy[:1] else f'[[gate.rule]]\ncommand = "pytest -q"\n{policy}')
    (wanted,) = requirements(parsed, Flags(**flags or {}), None)
    today = {"root": "/project", "head": HEAD, "content": CONTENT, "tracked": frozenset(CONTENT), **(today or {})}
    known = {
        "now": NOW,
        "workspace": Workspace(digest=content_digest(today["content"]), **today),
        "trusted_keys": frozenset([KEY.public.keyid]),
        "has_server": standing is not None,
        "trees": lambda _: None if trees is False else Trees(**{"before": BEFORE, "left": CONTENT, **(trees or {})}),
        "server_record": lambda _: ServerRecord(**standing) if standing else None,
    }
    return judge(wanted, receipts, parsed, Facts(**known | facts))


def reasons(judgement):
    return " ".join(each.reason for each in judgement.refusals)
