"""How each incident of a suite came out."""

from typing import Final

from msgspec import Struct

from sealcase.experiments.incidents import Outcome

PASSED: Final = "passed"
FAILED: Final = "failed"
ERROR: Final = "error"


class Result(Struct, frozen=True, kw_only=True):
    name: str
    status: str
    """`error` means that the incident had no fair trial."""
    problems: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    seconds: float = 0.0
    outcomes: tuple[Outcome, ...] = ()
