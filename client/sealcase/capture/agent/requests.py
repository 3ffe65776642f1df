"""Finds the shell commands that a model may have asked for. Only those that the trace bears out are sealed."""

import re
import shlex
from collections.abc import Iterator
from functools import cached_property

from msgspec import Struct

from sealcase.capture.trace.timeline import SHELLS
from sealcase.recording.calls import Recording
from sealcase.recording.display.view import StepView, view_steps
from sealcase.recording.loose_json import loads, text_of
from sealcase.recording.providers import read_answer
from sealcase.recording.providers.conversation import Message

_MS = 1_000_000
_FOREVER = 1 << 63
_COMMAND_KEYS = frozenset("command commands cmd script shell_command command_line commandline chars keystrokes".split())
_FENCED = re.compile(r"```[\w-]*[ \t]*\n(.*?)\n?```", re.DOTALL)
_TAGGED = re.compile(r"<([\w-]{0,30}(?:bash|shell|command|execute)[\w-]{0,30})>(.*?)</\1>", re.DOTALL)


class Request(Struct, frozen=True, eq=False):
    """A text in a reply that may be a command. Its secrets are masked."""

    text: str
    step: int
    call_id: str
    is_named_command: bool
    """Its tool calls it a command. Any other text must be the whole of what a shell was given."""
    earliest_ns: int
    """When its model call began. Some agents start a command while the reply is still coming."""
    latest_ns: int
    """When the next call after that reply began."""


class Conversation:
    """A recording, as far as it bears on what the agent did. Times are the trace's."""

    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        steps = recording.steps
        self._starts = [((recording.started_ms or 0) + step.started_ms) * _MS for step in steps]
        # Calls on the side, as for a title, offer no tools and lead to no edits.
        with_tools = [number for number, step in enumerate(steps, 1) if step.request.member("tools")]
        self._main_steps = with_tools or list(range(1, len(steps) + 1))

    def requests(self) -> Iterator[Request]:
        for number, step in enumerate(self._recording.steps, 1):
            start = self._starts[number - 1]
            answered = start + step.reply.milliseconds * _MS
            following = next((later for later in self._starts[number:] if later >= answered), _FOREVER)
            for text, call_id, is_named in _candidates(read_answer(step.answered, step.reply).message):
                if text.strip():
                    # A step's start is rounded down to a whole millisecond.
                    yield Request(text, number, call_id, is_named, start, following + _MS)

    def step_at(self, moment_ns: int) -> int | None:
        """Returns the latest step whose reply had begun by then."""
        for number in reversed(self._main_steps):
            # Within its first millisecond, the call may not have been made yet.
            waited_ms = max(self._recording.steps[number - 1].reply.waited_ms, 1)
            if self._starts[number - 1] + waited_ms * _MS <= moment_ns:
                return number
        return None

    def result_of(self, request: Request) -> str:
        """Returns what the agent told the model of a command's outcome."""
        for view in self._views[request.step :]:
            results = [result for message in view.messages for result in message.tool_results]
            texts = [result.content for result in results if result.call_id == request.call_id]
            if not results and not request.call_id:
                texts = [message.text for message in view.messages if message.role == "user"]
            if texts:
                # Some agents wrap the output in JSON.
                return "\n".join(part for text in texts for _, part in _texts_in(_structure(text)))
        return ""

    @cached_property
    def _views(self) -> list[StepView]:
        return list(view_steps(self._recording))


def _candidates(reply: Message) -> Iterator[tuple[str, str, bool]]:
    """Yields each text that may be a command, its tool call's id, and whether it is named as a command."""
    for call in reply.tool_calls:
        for key, text in _texts_in(_structure(call.arguments)):
            yield text, call.id, key.lower() in _COMMAND_KEYS
    if reply.tool_calls:
        return
    for text in (*_FENCED.findall(reply.text), *(text for _, text in _TAGGED.findall(reply.text))):
        yield text.strip("\n"), "", True
    for key, text in _texts_in(_structure(reply.text)):
        yield text, "", key.lower() in _COMMAND_KEYS


def _structure(text: str) -> object:
    value = loads(text)
    return value if isinstance(value, dict | list) else text


def _texts_in(value: object) -> Iterator[tuple[str, str]]:
    """Yields each string in a JSON value with its key, in order. An argument list is one string."""
    pending = [("", value)]
    while pending:
        key, value = pending.pop()
        if isinstance(value, str):
            yield key, text_of(value)
        elif isinstance(value, dict):
            pending += reversed(value.items())
        elif isinstance(value, list) and key in ("command", "cmd") and all(isinstance(word, str) for word in value):
            words = list(map(text_of, value))
            yield key, script_in(words) or shlex.join(words)
        elif isinstance(value, list):
            pending += [(key, item) for item in reversed(value)]


def script_in(arguments: list[str]) -> str | None:
    """Returns the script that a command line gives a shell, also behind a wrapper such as a sandbox's helper."""
    is_in_shell = False
    for position, word in enumerate(arguments):
        if word.rpartition("/")[2].lstrip("-") in SHELLS:
            is_in_shell = True
        elif is_in_shell and re.fullmatch(r"-[a-z]*n[a-z]*", word):
            # The shell only checks the syntax.
            return None
        elif is_in_shell and re.fullmatch(r"-[a-z]*c[a-z]*", word):
            return next((rest for rest in arguments[position + 1 :] if rest not in ("-l", "--")), None)
    return None
