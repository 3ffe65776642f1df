"""Puts a difference into words, and ranks what may have caused it."""

from collections.abc import Iterator, Sequence

from sealcase.format.report import HOST, SEALED, Cause
from sealcase.format.test_counts import describe_counts
from sealcase.format.text import TERMINAL_CODES, from_bytes
from sealcase.rerun.compare.differences import Differences
from sealcase.rerun.compare.last_words import last_words
from sealcase.rerun.explain import environment_drift
from sealcase.rerun.explain.nondeterminism import REORDERED, fix_for_stdout
from sealcase.rerun.explain.variables import unsealed_variables
from sealcase.rerun.result import Result
from sealcase.rerun.sealed_run import SealedRun
from sealcase.store.source import BlobSource

_STATUS_MESSAGES = {
    "changed": "The rerun wrote other bytes.",
    "missing": "The sealed run made this change, and the rerun did not.",
    "extra": "The rerun changed this path, and the sealed run did not.",
}


def tail(result: Result, digest: str | None, size: int) -> str:
    """Returns the end of one of a result's streams, without terminal codes."""
    return from_bytes(TERMINAL_CODES.sub(b"", (result.read(digest) or b"")[-size:]))


def known_causes(
    run: SealedRun, source: BlobSource, sealed: Result, rerun: Result, from_environments: Sequence[Cause], system: str
) -> list[Cause]:
    """Lists what is known to differ between the two set-ups, most telling first."""
    output, sealed_output = (
        tail(result, result.stderr, 1 << 16) + tail(result, result.stdout, 1 << 16) for result in (rerun, sealed)
    )
    complaints = environment_drift.complaints(run, output, sealed_output, system)
    variables = unsealed_variables(run, source, output + sealed_output)
    causes = [
        *environment_drift.gaps(run),
        environment_drift.other_platform(run.seal),
        # A sealed system lacks something only if the rerun took another course, perhaps for want of a variable.
        *((*variables, *complaints) if system == SEALED else (*complaints, *variables)),
        *(cause for cause in from_environments if cause.subject == "python"),
        *(environment_drift.system_differences(run) if system == HOST else ()),
        *environment_drift.unsealed_state(run),
        *(cause for cause in from_environments if cause.subject != "python"),
    ]
    return list(filter(None, causes))[:40]


def symptoms(run: SealedRun, sealed: Result, rerun: Result, found: Differences) -> Iterator[Cause]:
    """Yields what differed, as causes."""
    if rerun.limit:
        message = f"The rerun was stopped at its limit of {rerun.limit.value}."
        yield Cause("environment", f"{rerun.limit.name} limit", message)
        return
    if sealed.exit_code != rerun.exit_code:
        ending = "a signal ended the rerun" if rerun.exit_code is None else f"the rerun exited {rerun.exit_code}"
        if error := _error_line(rerun.read(rerun.stderr) or b""):
            ending += f": {error}"
        yield Cause("artifact", "exit_code", f"{sealed.exit_code} was sealed, {ending}")
    if found.tests:
        counts = f"The seal has {describe_counts(sealed.tests)}; the rerun had {describe_counts(rerun.tests)}"
        yield Cause("artifact", "tests", counts)
    elif found.other_tests:
        yield Cause("artifact", "tests", f"Other tests ran, or ended otherwise. Sealed / rerun: {found.other_tests}")
    if found.last_lines:
        message = "It failed in another way: {!r} was sealed, {!r} ran".format(*found.last_lines)
        yield Cause("artifact", "stderr", message)
    for output in found.differing_outputs[:10]:
        yield Cause("artifact", output.path, _STATUS_MESSAGES[output.status])
    if found.is_stdout_reordered:
        yield Cause("artifact", "stdout", f"The rerun printed {REORDERED}.", fix_for_stdout(run, found))
    elif found.stdout == "changed":
        yield Cause("artifact", "stdout", "The rerun printed something else.")


def _error_line(stderr: bytes) -> str:
    """Returns the line that says what went wrong. Git and its like follow that line with advice."""
    errors = (line for line in stderr[-4000:].splitlines()[-4:] if line.startswith((b"fatal: ", b"error: ")))
    return from_bytes(next(errors, None) or last_words(stderr)).partition("\n")[0][:300]
