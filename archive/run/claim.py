"""What a run's page shows beside its claim: the check, and the runs of tests that it rests on."""

from typing import Any

from sealcase.format.counts import TestRun
from sealcase.format.predicate import Predicate
from sealcase.format.seal import Seal

_RUNS_SHOWN = 30


def claim_context(seal: Seal) -> dict[str, Any]:
    runs = seal.predicate.test_runs or ()
    return {
        # From the seal and not from the row, which whoever can write the database could have edited.
        "claim_check": seal.claim_check,
        "test_runs": [(run, _command_of(run, seal.predicate)) for run in runs[-_RUNS_SHOWN:]],
        "earlier_test_runs": max(len(runs) - _RUNS_SHOWN, 0),
    }


def _command_of(run: TestRun, predicate: Predicate) -> str:
    commands = predicate.commands or ()
    if run.command is None or run.command >= len(commands):
        return ""
    return commands[run.command].command
