"""Works out what a session's tests say of the files as a turn left them, for the check of its last message."""

import re
from collections.abc import Collection, Iterator, Sequence

from msgspec import Struct, structs

from sealcase.agents.later_edits import LaterEdits
from sealcase.agents.lookups import programs_beyond_lookups
from sealcase.agents.state import Step
from sealcase.errors import BlobError, FormatError
from sealcase.format.content import Content
from sealcase.format.counts import TestCounts, TestRun
from sealcase.format.predicate import Predicate
from sealcase.format.test_counts import count_tests, totals
from sealcase.store.catalog import Catalog
from sealcase.store.local import LocalStore

_SOUNDS_LIKE_TESTS = r"(?i)test|spec|check|verify|tox|nox|make"
_FETCHES_LOGS = r"(?:gh|glab|curl|wget|zcat|journalctl|(?:docker|kubectl) logs)\b"
_LATEST_OUTCOMES = 40
"""Of those before them, only the last of each command is kept."""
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
    variables: frozenset[str] = frozenset()
    """The names of those that were set."""

    @property
    def has_failed(self) -> bool:
        return any(counts.failed for counts in self.tests)

    @property
    def size(self) -> int:
        return sum(counts.passed + counts.failed for counts in self.tests)


class SessionTests(Struct, frozen=True):
    """Holds the fields of the same names in a turn's record."""

    tests: tuple[TestCounts, ...] = ()
    test_runs: tuple[TestRun, ...] | None = None


def reported_tests(line: str, output: str) -> tuple[TestCounts, ...]:
    """Counts the tests in what a hook says that a shell line printed. A log of CI's tells of other files."""
    if all(re.match(_FETCHES_LOGS, command) for command in programs_beyond_lookups(line)):
        return ()
    return count_tests([output.encode(errors="replace")])


def session_tests(
    steps: Sequence[Step], store: LocalStore, final: Content, tracked: Collection[str], *, is_watched: bool
) -> SessionTests:
    """`test_runs` is given only if traces saw all that still counts, since it can call a claim unsupported."""
    try:
        outcomes = list(_newest_first(steps, store, LaterEdits(store, final, tracked)))[::-1]
    except (BlobError, FormatError):
        # The store was trimmed meanwhile. Without all of the runs, none of them is judged.
        return SessionTests()
    # Runs on the final files come last, whenever they ran: agents undo their fix for a moment, to see a test fail.
    ordered = sorted(outcomes, key=lambda each: not each.edits)
    with_later = [(each, ordered[index + 1 :]) for index, each in enumerate(ordered)]
    standing = [each for each, later in with_later if not _is_overtaken(each, later)]
    tests = totals(counts for each in standing for counts in each.tests)
    has_current_trace = any(each.runs and not each.edits for each in standing)
    is_partly_unseen = any(each.runs is None and (each.tests or not has_current_trace) for each in standing)
    is_partly_unseen |= any(_is_open_untraced_failure(each, later) for each, later in with_later)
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


def _is_open_untraced_failure(outcome: _Outcome, later: Sequence[_Outcome]) -> bool:
    """Without a trace we don't know which tests failed, so only a run of as many can have taken them in."""
    if outcome.runs is not None or not outcome.has_failed:
        return False
    return not any(other.size >= outcome.size and not other.has_failed for other in later)


def _traced_runs(outcomes: Sequence[_Outcome]) -> Iterator[TestRun]:
    for index, outcome in enumerate(outcomes):
        repeats = [run for later in outcomes[index + 1 :] if _repeats(later, outcome) for run in later.runs or ()]
        for run in outcome.runs or ():
            edited = None
            if run.edited_after is not None or outcome.edits:
                edited = tuple(sorted({*(run.edited_after or ()), *outcome.edits})[:_MAX_EDITS])
            replaced = run.replaced or any(_replaces(later, run) for later in repeats)
            yield structs.replace(run, replaced=replaced, edited_after=edited, command=None, printed=False)


def _repeats(later: _Outcome, outcome: _Outcome) -> bool:
    """Another variable, as in `SKIP_SLOW=1 make test`, makes it another command if fewer tests ran."""
    return later.command == outcome.command and (later.variables == outcome.variables or later.size >= outcome.size)


def _replaces(later: TestRun, run: TestRun) -> bool:
    """A command such as `npm test` may have been edited to start another runner, or the same one on fewer tests."""
    if later.runner != run.runner or (run.confirmed and not later.confirmed):
        return False
    if not run.confirmed:
        return True
    # Cargo's scope is a program, whose name changes with the dependencies.
    has_same_scope = later.scope == run.scope or run.runner == "cargo"
    return has_same_scope and later.folder == run.folder and (run.is_filtered or not later.is_filtered)


def _newest_first(steps: Sequence[Step], store: LocalStore, edits: LaterEdits) -> Iterator[_Outcome]:
    found: list[tuple[str, ...]] = []

    def is_kept(command: tuple[str, ...]) -> bool:
        found.append(command)
        return len(found) <= _LATEST_OUTCOMES or found.count(command) == 1

    for step in reversed(steps):
        if step.seal:
            predicate = Catalog(store).load(step.seal).predicate
            assert predicate.context
            edits.note_made(predicate)
            command = (predicate.context.cwd, *predicate.entry_command)
            if _may_have_tested(predicate) and is_kept(command):
                runs, changed = edits.after_seal(predicate)
                names = frozenset({*(predicate.env_snapshot.env or ()), *predicate.env_snapshot.env_names})
                yield _Outcome(command, predicate.tests, runs, changed, names - {"OLDPWD"})
        elif step.tree and (step.tests or _may_be_tests(step.command)) and is_kept((step.command,)):
            yield _Outcome((step.command,), step.tests, None, edits.after_tree(step.tree))


def _may_have_tested(predicate: Predicate) -> bool:
    if predicate.test_runs or predicate.tests:
        return True
    return predicate.capture != "trace" and _may_be_tests(predicate.receipt.command)


def _may_be_tests(line: str) -> bool:
    return any(re.search(_SOUNDS_LIKE_TESTS, command) for command in programs_beyond_lookups(line))
