"""Reads the notes in which Codex tells its model which commands are still running.

When a note comes depends on how quick the commands were, so requests are matched without them. What they last say must
agree in the end.
"""

import re

from msgspec.structs import replace

from sealcase.recording.calls import Request
from sealcase.recording.loose_json import loads, object_of
from sealcase.recording.providers.dialect import content_text

_HISTORY = "input"
_NOTE = re.compile(r"<command_sessions>(none|running [\d, ]+)</command_sessions>")


def without_notes(request: Request) -> Request:
    items = request.member(_HISTORY)
    if isinstance(request.body, bytes) or not isinstance(items, tuple):
        return request
    kept = tuple(item for item in items if _note_in(item) is None)
    return replace(request, body=tuple((name, kept if name == _HISTORY else value) for name, value in request.body))


def running_commands(request: Request) -> int | None:
    """Counts the commands that the last note names. None means that there is no note."""
    items = request.member(_HISTORY)
    for item in reversed(items) if isinstance(items, tuple) else ():
        if note := _note_in(item):
            return len(re.findall(r"\d+", note))
    return None


def _note_in(item: bytes) -> str | None:
    if b"<command_sessions>" not in item:
        return None
    message = object_of(loads(item))
    found = _NOTE.fullmatch(content_text(message.get("content")))
    return found[1] if found and message.get("role") == "developer" else None
