"""Reads a turn's last message and its tokens from an agent's transcript, which is JSON Lines.

No agent promises that format, so a line that doesn't fit is passed over, and nothing depends on what is found.
"""

import os
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Struct

from sealcase.format.agent import Usage


class Reading(Struct, frozen=True):
    message: str | None = None
    usage: tuple[Usage, ...] = ()
    end: int = 0
    """Where the next turn's lines begin."""
    model: str | None = None
    """That of the last reply."""


def transcript_length(path: str) -> int:
    return os.path.getsize(path) if os.path.isfile(path) else 0


def read_transcript(path: str, start: int) -> Reading:
    if not os.path.isfile(path):
        return Reading()
    message = model = None
    # A reply is written again as it grows, so each is kept under its id.
    calls: dict[str, Usage] = {}
    with open(path, "rb") as file:
        file.seek(start if start <= transcript_length(path) else 0)
        for line in file:
            with suppress(msgspec.MsgspecError, LookupError, TypeError, AttributeError, ValueError):
                entry = msgspec.json.decode(line)
                message = _message_in(entry) or message
                model = _model_in(entry) or model
                calls.update(_call_in(entry))
        return Reading(message, added_up(calls.values()), file.tell(), model)


def added_up(calls: Iterable[Usage]) -> tuple[Usage, ...]:
    """Adds calls up by model. A figure that none of them gives stays unknown."""
    sums: dict[str, dict[str, Any]] = {}
    for call in calls:
        figures = sums.setdefault(call.model, {})
        for name, value in msgspec.structs.asdict(call).items():
            if name != "model" and value is not None:
                figures[name] = figures.get(name, 0) + value
    return tuple(Usage(model, **figures) for model, figures in sums.items())


def _message_in(entry: Any) -> str | None:
    text = None
    if entry["type"] == "gemini":
        text = entry["content"]
    elif entry["type"] == "assistant" and not entry.get("isSidechain"):  # Claude Code
        text = "".join(part["text"] for part in entry["message"]["content"] if part["type"] == "text")
    elif entry["type"] == "assistant.message":  # Copilot
        text = entry["data"]["content"]
    return text if isinstance(text, str) else None


def _model_in(entry: Any) -> str | None:
    """Gemini CLI writes a reply's model before it knows its tokens."""
    model = None
    if entry["type"] == "gemini":
        model = entry.get("model")
    elif entry["type"] == "assistant":
        model = entry["message"].get("model")
    return model if isinstance(model, str) else None


def _call_in(entry: Any) -> dict[str, Usage]:
    if entry["type"] == "gemini":
        used = entry["tokens"]
        written = used["output"] + used.get("thoughts", 0)
        return {entry["id"]: _usage(entry["model"], used["input"], written, used.get("cached"))}
    if entry["type"] == "token_usage_record":  # Codex
        call = entry["payload"]
        used = call["usage"]
        cached = used.get("cached_input_tokens")
        return {call["response_id"]: _usage(call["model"], used["input_tokens"], used["output_tokens"], cached)}
    if entry["type"] == "assistant":  # Claude Code, whose `input_tokens` leaves out what the cache read or wrote
        call = entry["message"]
        used = call["usage"]
        cached = used.get("cache_read_input_tokens") or 0
        sent = used["input_tokens"] + cached + (used.get("cache_creation_input_tokens") or 0)
        return {call["id"]: _usage(call["model"], sent, used["output_tokens"], cached)}
    return {}


def _usage(model: Any, sent: Any, written: Any, cached: Any) -> Usage:
    fields = {"model": model, "input_tokens": sent, "output_tokens": written, "cached_tokens": cached}
    return msgspec.convert(fields, Usage)
