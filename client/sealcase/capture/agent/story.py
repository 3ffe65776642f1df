"""Adds to a seal what its agent ran and changed, and what the tests in each command counted."""

import os
from collections import defaultdict
from collections.abc import Iterator

from msgspec import structs

from sealcase.capture.agent.edits import store_edits
from sealcase.capture.agent.matching import Matches, Ran
from sealcase.capture.agent.requests import Conversation
from sealcase.capture.observe.originals import CLOCK_LAG_NS
from sealcase.capture.store.counted_tests import CountedTests, pair_summaries, standing_totals
from sealcase.capture.store.stored_run import StoredRun
from sealcase.capture.trace.runner_watch import RunnerProcess
from sealcase.format.agent import Command
from sealcase.format.predicate import Predicate
from sealcase.format.test_counts import summaries_in, totals
from sealcase.format.text import from_os
from sealcase.recording.calls import Recording

_MAX_COMMAND_LENGTH = 20_000


def with_story(predicate: Predicate, run: StoredRun, recording: Recording) -> Predicate:
    conversation = Conversation(recording)
    matches = Matches(list(conversation.requests()), run.observation.timeline)
    positions: dict[Ran | None, int] = {ran: position for position, ran in enumerate(matches.commands)}
    edits = store_edits(run, matches, conversation)

    def command_of(launch: int | None, moment_ns: int) -> int | None:
        if launch is not None:
            return positions.get(matches.owner(launch, moment_ns))
        # Of a report, only the time is known.
        running = (ran for ran in reversed(matches.commands) if ran.started_ns <= moment_ns + CLOCK_LAG_NS)
        return next((positions[ran] for ran in running if moment_ns <= (ran.ended_ns or moment_ns)), None)

    runners = [runner for runner in run.observation.test_runners if not _is_the_agent(runner, matches)]
    _add_reported_summaries(runners, matches, conversation)
    counted = CountedTests(run.snapshot, run.observation, run.results.artifacts, run.intake)
    test_runs = counted.runs(run.results.summaries, runners, command_of)

    changed = defaultdict(set)
    for edit in edits:
        changed[edit.command].add(edit.path)
    callers = run.observation.timeline.callers
    commands = []
    for position, ran in enumerate(matches.commands):
        tests = [each.counts for each in test_runs if each.command == position and each.confirmed and each.has_counts]
        command = Command(
            command=from_os(_shortened(ran.request.text)),
            step=ran.request.step,
            exit_code=ran.exit_code,
            duration_ms=max(0, (ran.ended_ns or run.execution.finished_ns) - ran.started_ns) // 1_000_000,
            changed=tuple(sorted(changed[position])),
            tests=totals(tests),
        )
        commands.append(command)
    return structs.replace(
        predicate,
        commands=tuple(commands),
        edits=edits,
        test_runs=test_runs,
        tests=standing_totals(test_runs),
        read_by_agent_alone=tuple(_read_by_agent_alone(run, matches)),
        commands_were_offline=bool(commands) and not any(matches.owner(*each) for each in callers.items()),
    )


def _read_by_agent_alone(run: StoredRun, matches: Matches) -> Iterator[str]:
    """Names the withheld files that the run read, but none of its model's commands."""
    for path in sorted(run.intake.withheld.keys() - run.intake.secret_paths):
        readers = run.observation.timeline.readers.get(path)
        if readers and not any(matches.owner(launch, moment_ns) for launch, moment_ns in readers.items()):
            yield run.snapshot.places.name(path)


def _is_the_agent(runner: RunnerProcess, matches: Matches) -> bool:
    """An agent may look like a script with tests: it imports unittest, reads sources, and prints what it is told."""
    if runner.is_certain or matches.owner(runner.launch, runner.started_ns):
        return False
    is_projects_script = os.path.basename(runner.loaded or "") in map(os.path.basename, runner.arguments)
    return matches.led_to_a_command(runner.launch) or not is_projects_script


def _add_reported_summaries(runners: list[RunnerProcess], matches: Matches, conversation: Conversation) -> None:
    """Gives the runners whose own output went unseen the summaries in their command's tool result."""
    unheard = defaultdict(list)
    for runner in runners:
        ran = matches.owner(runner.launch, runner.started_ns)
        if ran and runner.is_certain and runner.summaries is None and not runner.is_muted:
            unheard[ran, runner.runner].append(runner)
    for (ran, name), processes in unheard.items():
        result = conversation.result_of(ran.request).encode()
        summaries = [summary for summary in summaries_in([result]) if summary.runner == name]
        for process, summary in pair_summaries(summaries, processes).items():
            process.summaries = [summary]


def _shortened(command: str) -> str:
    """A command may hold a whole file. The recording has all of it."""
    if len(command) > _MAX_COMMAND_LENGTH:
        return f"{command[:_MAX_COMMAND_LENGTH]}…"
    return command
