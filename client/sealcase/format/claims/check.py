"""Checks a seal's claim. Most seals make none, so the reader and the rules are imported only once they are needed."""

from typing import TYPE_CHECKING

from msgspec import Struct

from sealcase.format.claims.results import DOUBTED, UNCHECKED
from sealcase.format.predicate import Predicate

if TYPE_CHECKING:
    from sealcase.format.claims.reading import Claim

_READ_AT_EACH_END = 20_000
_HINTS = ("test", "spec", "suite", "pass", "fail", "jest", "mocha", "tox", "phpunit", "```", "测", "測", "用例")
"""A text without any of these says nothing of tests. It is not read, since the phrases take a while to compile."""


class ClaimCheck(Struct, frozen=True):
    """Holds what a seal's own facts make of its claim."""

    result: str
    reason: str = ""
    """Completes "The claim …". It is empty if the claim doesn't say that tests pass."""
    sentence: str = ""
    """Where the claim says so."""

    @property
    def is_doubted(self) -> bool:
        return self.result in DOUBTED

    def as_json(self) -> dict[str, str | None]:
        return {"claim_check": self.result, "claim_reason": self.reason or None}


def check_claim(predicate: Predicate) -> ClaimCheck:
    # A fork's claim is our own list of its changes, which may quote a prompt.
    claim = None if predicate.parent else claim_in(predicate.claim or "")
    if claim is None:
        return ClaimCheck(UNCHECKED)
    from sealcase.format.claims.evidence import weigh

    result, fact = weigh(predicate, of_some_tests=claim.of_some_tests)
    return ClaimCheck(result, f"says that tests pass; {fact}", claim.sentence)


def claim_in(text: str) -> "Claim | None":
    """Returns a text's claim that tests pass, if it makes one. Of a very long text, only the two ends are read."""
    if len(text) > 2 * _READ_AT_EACH_END:
        text = f"{text[:_READ_AT_EACH_END]}\n{text[-_READ_AT_EACH_END:]}"
    lowered = text.lower()
    if not any(hint in lowered for hint in _HINTS):
        return None
    from sealcase.format.claims.reading import find_claim

    return find_claim(text)
