"""Runs `sealcase steps`."""

import argparse
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from sealcase.cli.agent_commands import describe_outcome
from sealcase.cli.terminal import Progress, counted, one_line, show, show_json
from sealcase.format.agent import Command, Edit
from sealcase.format.text import shortened
from sealcase.recording.display.text import step_lines
from sealcase.recording.display.view import view_step, view_steps, view_tools
from sealcase.recording.storage import files
from sealcase.repository import SealRepository


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("seal", metavar="SEAL", help="a seal, or a file that sealcase.record() wrote")
    parser.add_argument("--step", metavar="N", type=int, help="only this step, with its whole history")
    parser.add_argument("--full", action="store_true", help="don't shorten long texts")


def main(arguments: argparse.Namespace) -> int:
    seal_id = parent = page = None
    commands: Sequence[Command] = ()
    edits: Sequence[Edit] = ()
    if arguments.seal != "last" and Path(arguments.seal).is_file():
        recording = files.read(Path(arguments.seal))
    else:
        with SealRepository(progress=Progress()) as repository:
            seal = repository.seal(arguments.seal, whole=True)
            seal_id = seal.id
            parent = seal.predicate.parent
            commands = seal.predicate.commands or ()
            edits = seal.predicate.edits or ()
            if repository.server and seal_id not in repository.catalog.unsent(repository.server.url):
                page = f"{repository.server.url}/recordings/{seal_id}/"
            recording = files.load_recording(seal, repository.store)
    if arguments.step is None:
        views = list(view_steps(recording))
        tools = list(view_tools(recording))
    else:
        recording.check_step(arguments.step)
        views = [view_step(recording, arguments.step, whole=True)]
        tools = []
        commands = [command for command in commands if command.step == arguments.step]
    requests = Counter(exchange.request.origin for exchange in recording.exchanges)
    if arguments.json:
        fork = {"parent": parent, "forked_at": recording.forked_at, "changes": recording.changes}
        show_json(
            {
                "seal": seal_id,
                "url": page,
                **fork,
                "steps": views,
                "tools": tools,
                "commands": commands,
                "requests": requests,
            }
        )
        return 0
    name = seal_id[:12] if seal_id else arguments.seal
    show(f"{name}: {counted(len(recording.steps), 'step')}")
    for origin, count in requests.items():
        show(one_line(f"Also {counted(count, 'request')} to {origin}"))
    if parent and recording.forked_at:
        show(f"A fork of {parent[:12]} at step {recording.forked_at}")
        show(*(f"  {one_line(change)}" for change in recording.changes))
    for view in views:
        show("", *step_lines(view, whole=arguments.full or bool(arguments.step)))
        show(*_what_followed(view.number, commands, edits))
        if page:
            show(f"  {page}{view.number}/")
    if tools:
        show("", "Recorded tools")
    for tool in tools:
        line = f"  after step {tool.after_step}: {tool.name}({tool.arguments}) {tool.ending} {tool.outcome}"
        show(one_line(line, 0 if arguments.full else 300))
    return 0


def _what_followed(step: int, commands: Sequence[Command], edits: Sequence[Edit]) -> Iterator[str]:
    """Yields the lines on what the trace saw the agent do for a step."""
    for command in commands:
        if command.step == step:
            yield f"  ran         {one_line(command.command, 100)}"
            yield f"              {one_line(describe_outcome(command))}"
    edited = sorted({edit.path for edit in edits if edit.step == step and edit.command is None})
    if edited:
        yield f"  edited      {one_line(shortened(edited))}"
