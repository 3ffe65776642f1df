"""Works out what a session's tests say of the files as a turn left them, for the check of its last message."""

import re
from collections.abc import Collection, Iterator, Sequence

from msgspec import Struct, structs

from sealcase.agents.lookups import programs_beyond_lookups
from sealcase.agents.state import Step
from sealcase.errors import BlobError, FormatError
from sealcase.format.content import Content, item_left, items_of
from sealcase.format.counts import TestCounts, TestRun
from sealcase.format.predicate import Predicate
from sealcase.format.test_counts import totals
from sealcase.store.catalog import Catalog
from sealcase.store.local import LocalStore

_SOUNDS_LIKE_TESTS = r"(?i)test|spec|check|verify|tox|nox|make"
_MAX_OUTCOMES = 40
_MAX_EDITS = 50


class _Outcome(Struct, frozen=True):
    """Holds one command that ran tests, or may have."""

    command: tuple[str, ...]
    """What a later run must share with it in order to replace it."""
    tests: tuple[TestCounts, ...]
    runs: tuple[TestRun, ...] | None
    """None unless it was traced."""
    edits: dict[str, object]
    """Each file that has changed since, as the command left it."""

    @property
    def has_failed(self) -> bool:
        return any(counts.failed for counts in self.tests)


class SessionTests(Struct, frozen=True):
    """Holds the fields of the same names in a turn's record."""

    tests: tuple[TestCounts, ...] = ()
    test_runs: tuple[TestRun, ...] | None = None


def session_tests(
    steps: Sequence[Step], store: LocalStore, final: Content, tracked: Collection[str], *, is_watched: bool
) -> SessionTests:
    """`test_runs` is given only if traces saw all that still counts, since it can call a claim unsupported."""
    try:
        outcomes = list(_newest_first(steps, store, final, tracked))[::-1]
    except (BlobError, FormatError):
        # The store was trimmed meanwhile. Without all of the runs, none of them is judged.
        return SessionTests()
    standing = [each for index, each in enumerate(outcomes) if not _is_overtaken(each, outcomes[index + 1 :])]
    tests = totals(counts for each in standing for counts in each.tests)
    has_current_trace = any(each.runs and not each.edits for each in standing)
    is_partly_unseen = any(each.runs is None and (each.tests or not has_current_trace) for each in standing)
    if is_partly_unseen or not (is_watched or has_current_trace):
        return SessionTests(tests)
    return SessionTests(tests, tuple(_traced_runs(outcomes)))


def _is_overtaken(outcome: _Outcome, later: Sequence[_Outcome]) -> bool:
    """Tells whether a later run counts in its place. Only an edit in between can cure a failure."""
    for other in later:
        is_edited = other.edits != outcome.edits
        if other.command == outcome.command and (is_edited or other.has_failed or not outcome.has_failed):
            return True
        if is_edited and not other.has_failed:
            return True
    return False


def _traced_runs(outcomes: Sequence[_Outcome]) -> Iterator[TestRun]:
    for index, outcome in enumerate(outcomes):
        is_repeated = any(later.runs and later.command == outcome.command for later in outcomes[index + 1 :])
        for run in outcome.runs or ():
            edited = None
            if run.edited_after is not None or outcome.edits:
                edited = tuple(sorted({*(run.edited_after or ()), *outcome.edits})[:_MAX_EDITS])
            replaced = run.replaced or is_repeated
            yield structs.replace(run, replaced=replaced, edited_after=edited, command=None, printed=False)


def _newest_first(
    steps: Sequence[Step], store: LocalStore, final: Content, tracked: Collection[str]
) -> Iterator[_Outcome]:
    found = 0
    for step in reversed(steps):
        if found == _MAX_OUTCOMES:
            return
        if step.seal:
            predicate = Catalog(store).load(step.seal).predicate
            is_traced = predicate.capture == "trace"
            if predicate.test_runs or predicate.tests or (not is_traced and _may_be_tests(predicate.receipt.command)):
                found += 1
                yield _sealed(predicate, store, final, tracked)
        elif step.tree and (step.tests or _may_be_tests(step.command)):
            found += 1
            yield _Outcome(
                (step.command,), step.tests, None, _edits(items_of(store.listing(step.tree)), final, tracked)
            )


def _may_be_tests(line: str) -> bool:
    return any(re.search(_SOUNDS_LIKE_TESTS, command) for command in programs_beyond_lookups(line))


def _sealed(predicate: Predicate, store: LocalStore, final: Content, tracked: Collection[str]) -> _Outcome:
    assert predicate.context
    assert predicate.env_snapshot.workdir
    found = items_of(store.listing(predicate.env_snapshot.workdir))
    left = dict(found)
    for artifact in predicate.artifact_seal:
        left.pop(artifact.path, None)
        item = item_left(artifact)
        # What the run made, such as a report, matters only once git tracks it.
        if item and artifact.path in tracked:
            left[artifact.path] = item
    runs = predicate.test_runs
    if runs:
        runs = tuple(_without_new_files(run, {*found, *left}) for run in runs)
    command = (predicate.context.cwd, *predicate.entry_command)
    return _Outcome(command, predicate.tests, runs, _edits(left, final, tracked))


def _without_new_files(run: TestRun, own_files: Collection[str]) -> TestRun:
    """A log or a report that the command wrote after its tests is no edit."""
    if run.edited_after is None:
        return run
    return structs.replace(run, edited_after=tuple(path for path in run.edited_after if path in own_files))


def _edits(left: Content, final: Content, tracked: Collection[str]) -> dict[str, object]:
    """An untracked file counts if it was changed, but not if it came or went: agents leave notes and tidy up."""
    names = (name for name in {*left, *final} if name in tracked or (name in left and name in final))
    return {name: left.get(name) for name in names if left.get(name) != final.get(name)}
