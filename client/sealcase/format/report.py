"""Defines the report of a rerun, which is the same from the command line and the API."""

from enum import StrEnum
from typing import Any

import msgspec
from msgspec import Struct

from sealcase.format.counts import TestCounts

SEALED = "sealed"
"""As a report's `system` or `clock`: the rerun had the sealed run's."""
HOST = "host"
TOOLCHAIN = "toolchain"
TODAY = "today"


class Verdict(StrEnum):
    """Says how a rerun came out. `blocked` and `error` say nothing of the run's result."""

    REPRODUCED = "reproduced"
    CHANGED = "changed"
    FAILED = "failed"
    BLOCKED = "blocked"
    ERROR = "error"


EXIT_CODES: dict[str, int] = {
    Verdict.REPRODUCED: 0,
    Verdict.CHANGED: 1,
    Verdict.FAILED: 3,
    Verdict.BLOCKED: 4,
    Verdict.ERROR: 125,
}


class Cause(Struct, frozen=True, omit_defaults=True):
    """Gives one reason for a verdict. `layer` is `environment`, `state`, `artifact`, `model` or `nondeterminism`."""

    layer: str
    subject: str
    message: str
    fix: str | None = None
    """The command, or the lines of `sealcase.toml`, that would help."""

    @property
    def fix_label(self) -> str:
        """Returns the words that introduce `fix` to a reader."""
        is_setting = self.fix is not None and self.fix.startswith("[")
        return "In sealcase.toml, if that suits:" if is_setting else "Try:"


class Output(Struct, frozen=True, omit_defaults=True):
    """Says how one artifact compared. `status` is `same`, `changed`, `missing` or `extra`."""

    path: str
    status: str
    sealed: str | None
    rerun: str | None
    diff: str | None = None
    masked: tuple[str, ...] = ()
    """The excuses that it needed in order to be the same."""
    rerun_path: str | None = None
    """Its name in the rerun, if that differs by a time, an id or a temporary name."""


class Witness(Struct, frozen=True):
    """Says what a witness rested on."""

    toolchain: str | None = None
    """The id of the seal whose system it ran on, if that was not the worker's own."""
    from_seal: tuple[str, ...] = ()
    """The files, packages and variables that it took from the seal, and that could be code or have code loaded."""
    needed_seen_paths: bool = False
    """It gave the result only once it had the ignored and outside paths that the run had merely looked at."""


class Report(Struct, frozen=True, kw_only=True):
    """Says what a rerun found. `causes` come most likely first."""

    id: str
    seal: str
    state: str = "done"
    attempt: int = 1
    """How often the server has started this rerun's job. It doesn't count the times that one rerun ran the command."""
    verdict: str | None = None
    exit_code: int | None = None
    isolation: str | None = None
    system: str | None = None
    """Whose programs and packages ran: `sealed`, `host`, or for a witness `toolchain`."""
    clock: str | None = None
    """`today`, or `sealed` if the result held only with the clock set back to the run's start."""
    stdout: str | None = None
    """`same`, `changed`, `ignored`, or None when there was nothing to compare."""
    masked: tuple[str, ...] = ()
    not_compared: tuple[str, ...] = ()
    """What differed but doesn't count: `stderr`, `stdout`, or a path."""
    outputs: tuple[Output, ...] = ()
    """Those that differ come first, and a long list is cut."""
    outputs_left_out: dict[str, int] = {}
    """How many were cut from `outputs`, by status."""
    causes: tuple[Cause, ...] = ()
    stdout_diff: str | None = None
    stderr_tail: str | None = None
    tests: tuple[TestCounts, ...] = ()
    rules: tuple[str, ...] = ()
    """The comparison rules without which something would have differed."""
    notes: tuple[str, ...] = ()
    """Known differences in the set-up, also when the result was the same."""
    copied_packages: tuple[str, ...] = ()
    """Pins that the index could not give, for which the seal's own copy ran."""
    seconds: float | None = None
    witness: Witness | None = None

    @property
    def output_count(self) -> int:
        return len(self.outputs) + sum(self.outputs_left_out.values())

    @property
    def same_count(self) -> int:
        return sum(output.status == "same" for output in self.outputs) + self.outputs_left_out.get("same", 0)

    @property
    def differing_count(self) -> int:
        return self.output_count - self.same_count

    @property
    def is_witness(self) -> bool:
        """Tells whether the rerun went without the sealed system. Before reports named their `system`, each one did."""
        return self.witness is not None or (self.system is None and self.verdict == Verdict.REPRODUCED)

    def as_json(self) -> dict[str, Any]:
        fields: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(self))
        return fields
