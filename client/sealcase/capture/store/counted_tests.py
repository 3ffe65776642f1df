"""Works out a traced run's test runs, from the runners that its trace saw, their summaries, and JUnit reports.

In a recorded run, the trace has what each runner wrote. In any other it doesn't see writes, so the summaries in the
streams are matched with the runners by outcome and by order. In doubt, passes go unconfirmed and failures stay.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property

from msgspec import structs

from sealcase.capture.intake import Intake
from sealcase.capture.observe.observation import Observation
from sealcase.capture.snapshot.workspace import Snapshot
from sealcase.capture.store.file_history import FileHistory
from sealcase.capture.store.runner_scope import scope_of
from sealcase.capture.trace.runner_watch import RunnerProcess
from sealcase.format.counts import TestCounts, TestRun
from sealcase.format.predicate import Artifact
from sealcase.format.test_counts import junit_candidates, report_counts, totals
from sealcase.format.text import to_os

_RUNS_NOTHING = {"--dry-run", "-list"}
"""With these options, RSpec, Mocha and Go report tests as passed that they only named."""
_PRINTS_SEVERAL = ("cargo", "go")
_MAX_EDITED = 100

_Pairs = dict[RunnerProcess, TestCounts]
_CommandOf = Callable[[int | None, int], int | None]
"""Takes a launch, if that is known, and a moment. Returns the position of the agent's command that was at work."""


def standing_totals(runs: Iterable[TestRun]) -> tuple[TestCounts, ...]:
    return totals(run.counts for run in runs if run.has_counts and not run.replaced)


class CountedTests:
    def __init__(
        self, snapshot: Snapshot, observation: Observation, artifacts: Sequence[Artifact], intake: Intake
    ) -> None:
        self._snapshot = snapshot
        self._observation = observation
        self._artifacts = artifacts
        self._intake = intake

    def runs(
        self,
        summaries: Sequence[TestCounts],
        processes: Sequence[RunnerProcess],
        command_of: _CommandOf = lambda *_: None,
    ) -> tuple[TestRun, ...]:
        """Returns the runners in the order of their starts, the summaries that none accounts for, and the reports."""
        unclaimed = list(summaries)
        pairs = _own_counts(processes)
        unprinted = set()
        for process, counts in pairs.items():
            if counts in unclaimed:
                unclaimed.remove(counts)
            else:
                unprinted.add(process)
        # An agent may print a command's output more than once.
        writers = {summary: process for process in pairs for summary in process.summaries or ()}
        repeated = [summary for summary in unclaimed if summary in writers]
        unclaimed = [summary for summary in unclaimed if summary not in writers]
        guessed = _pair_printed(unclaimed, [process for process in processes if process.summaries is None], pairs)

        ran = [process for process in processes if process in pairs or (process.is_certain and process.loaded)]
        runs = {}
        replacing = set()
        for process in reversed(ran):
            scope = scope_of(process)
            run = TestRun(
                **structs.asdict(pairs.get(process, TestCounts(process.runner))),
                has_counts=process in pairs,
                printed=process not in unprinted,
                confirmed=_is_confirmed(process),
                replaced=_identity(process) in replacing,
                folder=self._name(process.folder),
                scope=tuple(map(self._name, scope.paths)),
                is_filtered=scope.is_filtered,
                # A script may have failed at something other than its tests.
                exit_code=process.exit_code if process.is_certain and process.loaded else None,
                command=None if process.launch is None else command_of(process.launch, process.started_ns),
                edited_after=self._listed(self._history.edited_after(process.started_ns, ran)),
            )
            runs[process] = run
            if run.confirmed and process not in guessed and process.exit_code is not None:
                replacing.add(_identity(process))
        return (
            *reversed(runs.values()),
            *(_repetition(summary, runs[writers[summary]]) for summary in repeated),
            *(TestRun(**structs.asdict(summary)) for summary in unclaimed),
            *self._report_runs(ran, command_of),
        )

    def _report_runs(self, runners: Sequence[RunnerProcess], command_of: _CommandOf) -> Iterator[TestRun]:
        """Yields a run for each JUnit report. A copy of a report counts once."""
        reports = {}
        for artifact in self._artifacts:
            for digest in junit_candidates([artifact]):
                counts = report_counts(self._intake.store.read(digest))
                if counts:
                    reports[artifact.path] = (digest, counts)
        if not reports:
            return
        last_path = {digest: path for path, (digest, _) in reports.items()}
        # Nothing shows when a report's tests began, so its own time must do. That of a copy is the original's.
        written_ns = {path: self._history.written_ns(path) for path in reports}
        first_ns = {reports[path][0]: written_ns[path] for path in sorted(reports, key=lambda path: -written_ns[path])}
        for path, (digest, counts) in reports.items():
            edited = self._history.edited_after(first_ns[digest], runners)
            yield TestRun(
                **structs.asdict(counts),
                confirmed=True,
                replaced=last_path[digest] != path,
                report=path,
                command=command_of(None, first_ns[digest]),
                edited_after=self._listed([name for name in edited if name not in reports]),
            )

    def _name(self, path: str) -> str:
        return self._intake.mask_path(self._snapshot.places.name(path))

    def _listed(self, names: Sequence[str]) -> tuple[str, ...]:
        """Returns some names as a seal lists them. Tracked files come first, so that a long list keeps those."""
        kept = sorted(names, key=lambda name: not self._snapshot.scan.is_tracked(name))[:_MAX_EDITED]
        return tuple(map(self._intake.mask_path, kept))

    @cached_property
    def _history(self) -> FileHistory:
        return FileHistory(self._snapshot, self._observation, self._artifacts)


def _repetition(summary: TestCounts, run: TestRun) -> TestRun:
    """Describes a summary that a run wrote, and that the streams hold once more. A rerun is held to that too."""
    return TestRun(**structs.asdict(summary), replaced=True, edited_after=run.edited_after)


def _own_counts(processes: Iterable[RunnerProcess]) -> _Pairs:
    """Returns the counts of the runners whose own summaries are known."""
    pairs = {}
    for process in processes:
        if not process.summaries or not (process.is_certain or _may_have_tested(process)):
            continue
        if process.is_certain and process.runner not in _PRINTS_SEVERAL:
            # Its tests may print what they like, but its own summary comes last.
            pairs[process] = process.summaries[-1]
        else:
            (pairs[process],) = totals(process.summaries)
    return pairs


def _pair_printed(summaries: list[TestCounts], processes: Sequence[RunnerProcess], pairs: _Pairs) -> set[RunnerProcess]:
    """Moves summaries into `pairs`. Returns the processes of which it is a guess that they ran tests."""
    unclaimed: list[TestCounts] = []
    guessed: set[RunnerProcess] = set()
    for runner in dict.fromkeys(summary.runner for summary in summaries):
        left = [summary for summary in summaries if summary.runner == runner]
        heard = [process for process in processes if process.runner == runner and not process.is_muted]
        pairs |= pair_summaries(left, [process for process in heard if process.is_certain])
        possible = [process for process in heard if left and not process.is_certain and _may_have_tested(process)]
        if len(possible) > len(left):
            guessed.update(possible)
        pairs |= pair_summaries(left, possible)
        unclaimed += left
    summaries[:] = unclaimed
    return guessed


def pair_summaries(summaries: list[TestCounts], processes: Sequence[RunnerProcess]) -> _Pairs:
    """Gives each process at most one summary, and takes those out of `summaries`."""
    failing = [process for process in processes if process.exit_code]
    passing = [process for process in processes if not process.exit_code]
    pairs = _take(summaries, failing, lambda summary: summary.failed > 0)
    pairs |= _take(summaries, passing, lambda summary: summary.failed == 0)
    # A runner can fail with no failed test, as when coverage is too low. A script can exit 0 after one.
    pairs |= _take(summaries, [process for process in failing if process not in pairs], lambda _: True)
    scripts = [process for process in passing if process not in pairs and not process.is_certain]
    return pairs | _take(summaries, scripts, lambda _: True)


def _take(summaries: list[TestCounts], processes: list[RunnerProcess], fits: Callable[[TestCounts], bool]) -> _Pairs:
    fitting = [index for index, summary in enumerate(summaries) if fits(summary)]
    # If there are too many, some were only echoed. We can't tell which, so the smallest are believed.
    chosen = sorted(sorted(fitting, key=lambda index: summaries[index].passed)[: len(processes)])
    if len(processes) > len(chosen):
        # Such as `pytest --help`, which starts a runner and prints no summary.
        surplus = [process for process in processes if not process.loaded][: len(processes) - len(chosen)]
        processes = [process for process in processes if process not in surplus]
    pairs = {process: summaries[index] for process, index in zip(processes, chosen, strict=False)}
    for index in reversed(chosen):
        del summaries[index]
    return pairs


def _may_have_tested(process: RunnerProcess) -> bool:
    if process.loaded is None:
        return False
    if process.runner != "node":
        return True
    # No file shows that Node's built-in runner was loaded, so the script itself must name it.
    with suppress(OSError), open(to_os(process.loaded), "rb") as script:
        return b"node:test" in script.read(1 << 20)
    return False


def _is_confirmed(process: RunnerProcess) -> bool:
    options = (argument.partition("=")[0] for argument in process.arguments)
    return process.loaded is not None and _RUNS_NOTHING.isdisjoint(options)


def _identity(process: RunnerProcess) -> tuple[str, ...]:
    """Returns what a later run must share with this one in order to replace it."""
    return process.runner, process.folder, process.program, process.variables, *process.arguments
