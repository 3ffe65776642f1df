"""Works out what counts among the runs of test runners that a traced seal keeps apart."""

from collections.abc import Iterator

from sealcase.format.counts import TestCounts, TestRun
from sealcase.format.predicate import Predicate
from sealcase.format.test_counts import JUNIT, describe_counts, totals

# pytest and unittest exit with it when they find no test.
_NO_TESTS = 5


def standing(predicate: Predicate) -> list[TestRun]:
    """Returns the runs that no later one replaced. In a seal that keeps none apart, each total stands for one."""
    if predicate.test_runs is None:
        return [
            TestRun(each.runner, each.passed, each.failed, each.skipped, confirmed=True) for each in predicate.tests
        ]
    return [run for run in predicate.test_runs if not run.replaced]


def confirmed_passes(predicate: Predicate) -> int:
    """Counts the passes that satisfy a policy. A rerun can't bear out counts that were never printed."""
    confirmed = [run for run in standing(predicate) if run.confirmed and run.printed]
    # A JUnit file repeats what its runner printed, so the two are not added up.
    in_files = sum(run.passed for run in confirmed if run.runner == JUNIT)
    printed = sum(run.passed for run in confirmed if run.runner != JUNIT)
    return max(in_files, printed)


def failed_runners(predicate: Predicate) -> Iterator[TestRun]:
    """Yields the runs whose runner exited with an error. Its summary may have been cut off, or never printed."""
    for run in standing(predicate):
        found_no_test = run.exit_code == _NO_TESTS and run.runner in ("pytest", "unittest")
        if run.exit_code and not found_no_test:
            yield run


def as_printed(predicate: Predicate) -> tuple[TestCounts, ...]:
    """Adds up every summary and report, replaced or not. A rerun has no trace, so this is what it can be held to."""
    if predicate.test_runs is None:
        return predicate.tests
    return totals(run.counts for run in predicate.test_runs if run.has_counts and run.printed)


def printed_totals(predicate: Predicate) -> tuple[TestCounts, ...]:
    """Returns a seal's `tests`, less the counts that never reached its streams."""
    if predicate.test_runs is None:
        return predicate.tests
    return totals(run.counts for run in standing(predicate) if run.has_counts and run.printed)


def describe_tests(predicate: Predicate) -> str:
    """Words a seal's counts, and says which of them no trace bears out."""
    runs = [run for run in standing(predicate) if run.has_counts]
    parts = [describe_counts([each]) for each in totals(run.counts for run in runs if run.confirmed)]
    unconfirmed = totals(run.counts for run in runs if not run.confirmed)
    parts += [f"{describe_counts([each])} (unconfirmed)" for each in unconfirmed]
    described = "; ".join(parts) or describe_counts(())
    replaced = sum(run.replaced and run.folder is not None for run in predicate.test_runs or ())
    if replaced:
        described += f"; {replaced:,} earlier {'run' if replaced == 1 else 'runs'} replaced"
    return described
