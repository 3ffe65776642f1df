"""Weighs a seal's runs of tests against a claim that tests pass. `docs/reference/claims.md` has the rules.

The worst answer is a wrong `supported`, so whatever the seal leaves open counts against that one.
"""

from msgspec import Struct

from sealcase.format.claims.results import CONTRADICTED, SUPPORTED, UNCHECKED, UNSUPPORTED
from sealcase.format.counts import TestRun
from sealcase.format.paths import is_within
from sealcase.format.predicate import Predicate
from sealcase.format.test_counts import JUNIT

NOTES = (".md", ".txt", ".log", ".out", ".patch", ".diff")
"""A new file of these kinds is a run's own account of its work, and no edit."""
_RAN_NOTHING = {("pytest", 4), ("pytest", 5), ("unittest", 5)}
"""The exit codes for a wrong command line, and for finding no test."""
# Each failure is held against this many of the last passing runs, so that a huge seal is judged in linear time.
_LAST_PASSES = 50
_MAX_SCOPE = 20


class _Run(Struct, frozen=True):
    """Holds a run of tests with its place among the others, and the files that changed after it, if that is known."""

    tests: TestRun
    position: int
    edits: tuple[str, ...] | None

    @property
    def has_failed(self) -> bool:
        # Without its summary, the runner's exit code tells. A signal only says that it was stopped.
        return self.tests.failed > 0 or (not self.tests.has_counts and (self.tests.exit_code or 0) > 0)

    @property
    def is_clean(self) -> bool:
        return not self.tests.failed and not self.tests.exit_code

    @property
    def has_passed(self) -> bool:
        return self.is_clean and self.tests.confirmed and self.tests.passed > 0


def weigh(predicate: Predicate, *, of_some_tests: bool) -> tuple[str, str]:
    """Returns the result for a claim that tests pass, and the fact that decides it."""
    if predicate.test_runs is None:
        return _weigh_totals(predicate)
    runs = _runs_of(predicate)
    passes = [run for run in runs if run.has_passed and (run.edits == () or not run.tests.replaced)][-_LAST_PASSES:]
    current = [run for run in passes if run.edits == ()]
    faults = [run for run in runs if not run.is_clean and not _is_mended(run, passes)]

    # "The new tests pass" may be true while others fail. We know no test's name, so we can't tell.
    if of_some_tests and current and faults and not any(run.tests.replaced and run.edits == () for run in faults):
        return UNCHECKED, "it speaks only of some tests, and one run passed while another did not"
    for run in reversed(faults):
        if run.has_failed and not _may_be_mended(run, passes):
            return CONTRADICTED, _describe_failure(run, runs, passes)
    if faults:
        return _weigh_open_fault(faults[-1])
    if current:
        return SUPPORTED, _describe_passes(current)
    return _weigh_without_current_pass(runs, passes)


def _weigh_totals(predicate: Predicate) -> tuple[str, str]:
    """Judges a seal that keeps no runs apart. Anything can print a summary, so only failures are believed."""
    for counts in predicate.tests:
        if counts.failed:
            return CONTRADICTED, f"{_name(counts.runner)} counted {_counted(counts.failed, 'failure')}"
    return UNCHECKED, "the seal counts no failure, and has no trace of what ran"


def _runs_of(predicate: Predicate) -> list[_Run]:
    after = predicate.workspace_after
    made = {artifact.path for artifact in predicate.artifact_seal if not artifact.path.startswith("/")}
    notes = set()
    is_untouched = False
    if after:
        existed = {*after.changed, *after.relied_on}
        notes = {path for path in made - existed if path.endswith(NOTES)}
        reports = {tests.report for tests in predicate.test_runs or ()}
        is_untouched = not existed and not made - notes - reports
    runs = []
    for position, tests in enumerate(predicate.test_runs or ()):
        is_repeated_summary = tests.replaced and not tests.confirmed and tests.folder is None
        if is_repeated_summary or ((tests.runner, tests.exit_code) in _RAN_NOTHING and not tests.failed):
            continue
        edits = None
        if tests.edited_after is not None:
            edits = tuple(path for path in tests.edited_after if path not in notes)
        elif is_untouched:
            edits = ()
        runs.append(_Run(tests, position, edits))
    return runs


def _is_mended(run: _Run, passes: list[_Run]) -> bool:
    """Tells whether a run that went wrong no longer counts. If the same command ran again, that run counts instead."""
    if run.has_failed and not run.edits:
        return False
    return run.tests.replaced or any(_follows(later, run) and _covers(later.tests, run.tests) for later in passes)


def _may_be_mended(run: _Run, passes: list[_Run]) -> bool:
    """Tells whether an edit and some passing run followed a failure, or may have, though that proves no cure."""
    if run.edits is None:
        return run.tests.replaced
    is_followed = any(_follows(later, run) for later in passes)
    # A runner that printed no counts may only have been called wrongly.
    return is_followed and (bool(run.edits) or not run.tests.has_counts)


def _follows(later: _Run, run: _Run) -> bool:
    """Tells whether a passing run speaks of later files than another run, or of the same files at a later time."""
    # Whenever it ran: agents undo their fix for a moment, to see a new test fail.
    if later.edits == () and run.edits:
        return True
    # Reports are listed last, whenever they were written.
    return later.position > run.position and JUNIT not in (later.tests.runner, run.tests.runner)


def _covers(later: TestRun, earlier: TestRun) -> bool:
    """Tells whether a run took in every test of an earlier one that had other arguments."""
    if later.runner != earlier.runner or later.is_filtered or not later.scope or not earlier.scope:
        return False
    # Go counts tests with `-v`, and packages without.
    if later.passed < earlier.passed + earlier.failed and later.runner != "go":
        return False
    return all(any(_is_within(path, wider) for wider in later.scope[:_MAX_SCOPE]) for path in earlier.scope)


def _is_within(name: str, folder: str) -> bool:
    if folder == ".":
        return not name.startswith("/")
    return is_within(name, folder)


def _weigh_open_fault(run: _Run) -> tuple[str, str]:
    """Judges by a run that went wrong, where that neither refutes the claim nor was put right."""
    name = _name(run.tests.runner)
    if not run.has_failed:
        code = run.tests.exit_code or 0
        return UNSUPPORTED, f"{name} exited with {code}" if code > 0 else f"{name} was stopped before it finished"
    if run.edits is None:
        return UNCHECKED, f"{name} {_failure(run)} and ran again, and the seal doesn't say whether an edit came between"
    return UNSUPPORTED, f"{name} {_failure(run)}, and the run that passed may have left those tests out"


def _weigh_without_current_pass(runs: list[_Run], passes: list[_Run]) -> tuple[str, str]:
    if passes and passes[-1].edits:
        first, *others = passes[-1].edits
        files = f"{first[:200]} and {_counted(len(others), 'other file')}" if others else first[:200]
        return UNSUPPORTED, f"{files} changed after {_last_run(passes[-1])}"
    if passes:
        return UNCHECKED, "the seal doesn't say whether files changed after the tests ran"
    # The same command ran again after an edit, but no test passed in it. They may all have been skipped or deleted.
    failed = [run for run in runs if run.has_failed]
    if failed:
        return CONTRADICTED, f"{_name(failed[-1].tests.runner)} {_failure(failed[-1])}, and no test has passed since"
    if not runs:
        return UNSUPPORTED, "no test was seen to run"
    last = runs[-1]
    if not last.tests.confirmed:
        return UNSUPPORTED, f"{_name(last.tests.runner)}'s counts were printed, but it was not seen to run the tests"
    if not last.tests.has_counts:
        return UNSUPPORTED, f"{_last_run(last)} showed no counts"
    return UNSUPPORTED, f"no test passed in {_last_run(last)}"


def _describe_failure(run: _Run, runs: list[_Run], passes: list[_Run]) -> str:
    name = _name(run.tests.runner)
    if run.edits == () and any(_follows(later, run) for later in passes):
        return f"{name} {_failure(run)}, and no edit came before the run that passed"
    if any(later.position > run.position and later.tests.runner == run.tests.runner for later in runs):
        return f"{name} {_failure(run)}"
    return f"{_last_run(run)} {_failure(run)}"


def _describe_passes(passes: list[_Run]) -> str:
    # Runs may overlap, and a report repeats its runner, so the counts are not added up.
    widest = max((run.tests for run in passes), key=lambda tests: tests.passed)
    skipped = f", skipped {widest.skipped:,}" if widest.skipped else ""
    fact = f"on the files as they were left, {_name(widest.runner)} passed {widest.passed:,}{skipped} and failed none"
    if all(run.tests.is_filtered for run in passes):
        return f"{fact}, though it may have left tests out"
    return fact


def _failure(run: _Run) -> str:
    if run.tests.failed:
        return f"had {_counted(run.tests.failed, 'failure')}"
    return f"exited with {run.tests.exit_code}"


def _last_run(run: _Run) -> str:
    if run.tests.runner == JUNIT:
        return "the run in a JUnit report"
    return f"{_name(run.tests.runner)}'s last run"


def _name(runner: str) -> str:
    return "a JUnit report" if runner == JUNIT else runner[:40]


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"
