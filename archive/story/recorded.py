"""Tells the story of a recorded run. Its seal has the commands and edits; its recording, the task and the output."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property, partial

from archive.story import trees
from archive.story.cost import Spending
from archive.story.events import Command, Event, LastMessage, Note, Output, Step, Story, Task
from archive.story.reading import Reader, Version
from sealcase.capture.agent.requests import Conversation, Request
from sealcase.errors import BlobError, FormatError
from sealcase.format import agent
from sealcase.format.claims.shortening import as_claim
from sealcase.format.seal import Seal
from sealcase.recording.calls import RECORDED, Recording
from sealcase.recording.display.view import view_step
from sealcase.recording.last_message import last_message
from sealcase.recording.providers import read_answer
from sealcase.recording.storage.files import load_recording
from seals.models import Run

_LOST = "so the task, the commands' output and the tokens are not shown"
# A seal cuts a long command, and its start is enough to tell it from the others of its step.
_COMPARED_CHARACTERS = 10_000


class RecordedRun:
    """Reads a run whose pages lie below `base`. A recording of over `max_bytes` is left unread."""

    def __init__(self, run: Run, seal: Seal, base: str, reader: Reader, max_bytes: int) -> None:
        self._run = run
        self._seal = seal
        self._base = base
        self._reader = reader
        self._commands = seal.predicate.commands or ()
        self._recording, self._problem = self._load(max_bytes)

    def story(self) -> Story:
        story = Story(spendings=list(self._spendings()))
        if self._problem:
            story.add(Note(self._problem))
        story.chapters.append(self._task)
        if self._seal.predicate.commands is None:
            story.add(Note("The seal has no history of commands and edits. These are the files that the run changed."))
            story.chapters.append(partial(trees.edits_by, self._reader, self._seal))
        # An edit comes after the command that made it, or else after the last that had begun by then.
        edits_after = defaultdict(list)
        for edit in self._seal.predicate.edits or ():
            commands_before = edit.commands_before if edit.command is None else edit.command + 1
            edits_after[min(commands_before, len(self._commands))].append(edit)
        for count in range(len(self._commands) + 1):
            if count:
                story.chapters.append(partial(self._command, count - 1))
            story.chapters += [partial(self._edit, edit) for edit in edits_after[count]]
        story.chapters.append(self._last_message)
        return story

    def _load(self, max_bytes: int) -> tuple[Recording | None, str]:
        # Another run may keep the bytes of a purged recording in the store.
        if self._run.recording_purged_at:
            return None, f"The recording was purged, {_LOST}."
        try:
            return load_recording(self._seal, self._reader.source, max_bytes), ""
        except BlobError as error:
            state = error.state if self._run.complete_at else "not uploaded yet"
            return None, f"The recording is {state}, {_LOST}."
        except FormatError as error:
            state = "is too large for this page" if error.code == "too_large" else "can't be read"
            return None, f"The recording {state}, {_LOST}."
        except OSError:
            return None, f"The recording can't be reached just now, {_LOST}."

    def _spendings(self) -> Iterator[Spending]:
        for step in self._recording.steps if self._recording else ():
            answer = read_answer(step.answered, step.reply)
            has_said = answer.message.text or answer.message.tool_calls or answer.input_tokens
            # What a fork took from its parent cost nothing, and nor does an error or a look at the list of models.
            if has_said and step.source != RECORDED:
                tokens = (answer.input_tokens, answer.output_tokens, answer.cached_tokens, answer.cache_written_tokens)
                yield Spending(step.model, self._run.finished_at, *tokens)

    def _task(self) -> Iterator[Event]:
        """Yields the last words of the user in the first call that offers tools. Agents put their own before them."""
        if not self._recording or not self._recording.steps:
            return
        steps = enumerate(self._recording.steps, 1)
        first = next((number for number, step in steps if step.request.member("tools")), 1)
        messages = view_step(self._recording, first, whole=True).messages
        asked = [message.text for message in messages if message.role == "user" and message.text.strip()]
        if asked:
            yield Task(asked[-1].strip())

    def _command(self, position: int) -> Iterator[Event]:
        command = self._commands[position]
        result = self._result_of(position)
        self._reader.spend(len(result))
        yield Command(
            command.command,
            command.tests,
            command.exit_code,
            command.duration_ms / 1000,
            [Output("Output, as the agent told its model", result)] if result.strip() else [],
            step=self._step(command.step),
        )

    def _result_of(self, position: int) -> str:
        if self._recording is None:
            return ""
        command = self._commands[position]
        alike = self._requests.get((command.step, command.command[:_COMPARED_CHARACTERS]), [])
        # One reply may ask for the same command twice.
        earlier = sum(
            (each.step, each.command) == (command.step, command.command) for each in self._commands[:position]
        )
        return self._conversation.result_of(alike[earlier]) if earlier < len(alike) else ""

    @cached_property
    def _conversation(self) -> Conversation:
        assert self._recording
        return Conversation(self._recording)

    @cached_property
    def _requests(self) -> dict[tuple[int | None, str], list[Request]]:
        requests: dict[tuple[int | None, str], list[Request]] = defaultdict(list)
        for request in self._conversation.requests():
            requests[request.step, request.text[:_COMPARED_CHARACTERS]].append(request)
        return requests

    def _edit(self, edit: agent.Edit) -> Iterator[Event]:
        before = Version(edit.before) if edit.before else None
        after = Version(edit.after) if edit.after else None
        if edit.withheld:
            before = after = Version("", edit.withheld)
        made_by = ""
        if edit.command is not None and edit.command < len(self._commands):
            made_by = self._commands[edit.command].command
        yield self._reader.edit(edit.path, before, after, made_by, self._step(edit.step))

    def _last_message(self) -> Iterator[Event]:
        claim = "" if self._seal.predicate.parent else self._seal.predicate.claim or ""
        said = last_message(self._recording) if self._recording else ""
        other_claim = "" if claim == as_claim(said) else claim
        yield LastMessage(said, self._seal, self._base, other_claim)

    def _step(self, number: int | None) -> Step | None:
        if not number:
            return None
        return Step(number, "" if self._run.recording_purged_at else f"{self._base}recording/{number}/")


def steps_by_path(seal: Seal) -> dict[str, list[int]]:
    """Returns the steps at which each file was changed. A file that was changed before the first has none."""
    steps: dict[str, list[int]] = defaultdict(list)
    for edit in seal.predicate.edits or ():
        known = steps[edit.path]
        if edit.step and edit.step not in known[-1:]:
            known.append(edit.step)
    return dict(steps)
