"""Reads what agents hand their hooks. Each spells the same few things in its own way, and any may be missing."""

import json
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from sealcase.agents.lookups import command_in, object_in, programs_beyond_lookups

# Agents' own names for the events, in lower case, are accepted beside ours.
EVENTS = {
    "prompt": ("userpromptsubmit", "userpromptsubmitted", "beforeagent", "beforesubmitprompt", "sessionstart"),
    "tool": ("posttooluse", "posttoolusefailure", "aftertool", "aftershellexecution"),
    "message": ("afteragentresponse",),
    "stop": ("afteragent", "agentstop"),
}


class Payload(NamedTuple):
    """Holds the fields of a hook's input that we use."""

    session: str | None = None
    folder: str | None = None
    prompt: str | None = None
    message: str | None = None
    command: str | None = None
    output: str = ""
    transcript: str | None = None
    model: str | None = None
    usage: Any = None
    """What our own plugin for OpenCode adds up, in the form of a turn's `usage`."""
    was_interrupted: bool = False
    is_from_cursor: bool = False

    @property
    def is_of_lookup(self) -> bool:
        """Tells whether the tool that it reports only looked at files, or was no shell."""
        return not programs_beyond_lookups(self.command or "")


def event_named(name: str) -> str | None:
    return next((ours for ours, theirs in EVENTS.items() if name.lower() in (ours, *theirs)), None)


def parse_payload(data: bytes) -> Payload:
    """Raises `ValueError` unless the input is a JSON object."""
    fields = json.loads(data)
    if not isinstance(fields, dict):
        raise ValueError("it is not a JSON object")
    results = ("tool_response", "toolResult", "tool_result", "tool_output", "output", "error")
    return Payload(
        session=_text(fields, "session_id", "sessionId", "conversation_id"),
        folder=_text(fields, "cwd") or next(_texts_in(fields.get("workspace_roots")), None),
        prompt=_text(fields, "prompt"),
        message=_text(fields, "last_assistant_message", "prompt_response", "text"),
        command=_mended(command_in(fields)) or None,
        output=next(filter(None, (_output(fields.get(name)) for name in results)), ""),
        transcript=_text(fields, "transcript_path", "transcriptPath"),
        model=_text(fields, "model"),
        usage=fields.get("usage"),
        was_interrupted=fields.get("status") in ("aborted", "error"),
        is_from_cursor="cursor_version" in fields,
    )


def _text(fields: Mapping[str, Any], *names: str) -> str | None:
    """Returns the first of these fields that holds text."""
    for name in names:
        value = fields.get(name)
        if isinstance(value, str) and value.strip():
            return _mended(value)
    return None


def _mended(text: str) -> str:
    """Half a surrogate pair, which JSON allows, becomes `?`."""
    return text.encode(errors="replace").decode()


def _output(result: Any) -> str:
    fields = object_in(result)
    if not fields:
        return "\n".join(_texts_in(result))
    # A result may hold its text twice, once for the model and once for the screen.
    for_model = _text(fields, "llmContent", "textResultForLlm", "text_result_for_llm", "output")
    return for_model or "\n".join(_texts_in([fields.get("stdout"), fields.get("stderr")]))


def _texts_in(value: Any) -> Iterator[str]:
    for item in value if isinstance(value, list) else [value]:
        if isinstance(item, str) and item:
            yield item
