"""Gaps in how the command was started, fed and ended."""

from collections.abc import Iterator

from sealcase.capture.store.stored_run import StoredRun
from sealcase.format.predicate import Gap
from sealcase.format.text import from_os


def terminal_input(run: StoredRun) -> Iterator[Gap]:
    if run.execution.stdin.typed:
        yield Gap("terminal_input", "stdin", "The command read from the terminal. What was typed is not sealed.")


def further_descriptors(run: StoredRun) -> Iterator[Gap]:
    message = "The run used a file that it was handed there. Put the redirection inside the sealed command, with sh -c."
    for descriptor in run.execution.further_descriptors:
        yield Gap("device", f"/dev/fd/{descriptor}", message)


def background_processes(run: StoredRun) -> Iterator[Gap]:
    message = "It was still running when the command ended. Its later work is not sealed."
    for name in run.execution.survivors:
        yield Gap("background_process", name, message)


def interruptions(run: StoredRun) -> Iterator[Gap]:
    execution = run.execution
    if name := execution.ending.told_to_stop:
        message = "The command got this signal from outside, and a rerun won't. For a time limit, seal `timeout` too."
        yield Gap("interrupted", name, message)
    for name in execution.cut_off:
        message = "Its reader left early, which may have stopped the command. Seal the whole pipeline, with sh -c."
        yield Gap("interrupted", name, message)


def other_users(run: StoredRun) -> Iterator[Gap]:
    for user, program in run.observation.other_users.items():
        name = run.intake.mask_path(program)
        yield Gap("other_user", user, f"The run switched to it in {name}. A rerun has only one user and one group.")


def unobserved_programs(run: StoredRun) -> Iterator[Gap]:
    for program, reason in run.observation.unobserved.items():
        yield Gap("unobserved", program, f"Files that this program used may be missing from the seal: {reason}.")


def cut_streams(run: StoredRun) -> Iterator[Gap]:
    for name, spool in run.execution.spools.items():
        if spool.problem:
            yield Gap("too_large", name, f"Only its first {spool.size:,} bytes are sealed: {spool.problem}.")


def masked_input(run: StoredRun) -> Iterator[Gap]:
    message = "It held a secret, which a rerun gets in masked form."
    if any(map(run.intake.scanner.find, run.execution.spools["stdin"].pieces())):
        yield Gap("secret_input", "stdin", message)
    if run.start.command != tuple(map(from_os, run.snapshot.request.arguments)):
        yield Gap("secret_input", "entry_command", message)
