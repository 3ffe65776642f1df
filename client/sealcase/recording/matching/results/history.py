"""Finds the tool results in one item of a request's history, in any API, so that they can be read and replaced."""

import shlex
from collections.abc import Iterator
from typing import Any, NamedTuple

from sealcase.recording.loose_json import Object, loads, object_of, objects_of, text_of
from sealcase.recording.providers.conversation import ToolCall

_SHELL_TOOL_WORDS = ("bash", "shell", "exec", "command", "terminal", "run")


class Slot(NamedTuple):
    """Points at a tool's result within parsed JSON."""

    holder: Object
    key: str
    call: str
    """The id of its call or, where calls have none, the tool's name."""

    @property
    def text(self) -> str | None:
        """The result, unless it holds more than text."""
        value = self.holder.get(self.key)
        if isinstance(value, dict) and len(value) == 1:
            value = value.get("output")
        if isinstance(value, list) and all(isinstance(object_of(block).get("text"), str) for block in value):
            return "\n".join(block["text"] for block in value)
        return value if isinstance(value, str) else None

    @property
    def outcome(self) -> Object:
        """The result with its mark of failure, and without what ties it to its call."""
        return {name: self.holder[name] for name in (self.key, "is_error") if name in self.holder}

    def set_outcome(self, outcome: Object) -> None:
        for name in self.outcome:
            del self.holder[name]
        self.holder.update(outcome)

    def set_text(self, text: str) -> None:
        if isinstance(self.holder[self.key], dict):
            self.holder[self.key] = {"output": text}
        else:
            self.holder[self.key] = text


def slots_in(item: Any) -> Iterator[Slot]:
    item = object_of(item)
    if item.get("role") in ("tool", "function") and "content" in item:
        yield Slot(item, "content", text_of(item.get("tool_call_id") or item.get("name")))
    elif text_of(item.get("type")).endswith("_call_output"):
        yield Slot(item, "output", text_of(item.get("call_id") or item.get("id")))
    else:
        for block in objects_of(item.get("content")):
            if block.get("type") == "tool_result":
                yield Slot(block, "content", text_of(block.get("tool_use_id")))
        for part in objects_of(item.get("parts")):
            response = object_of(part.get("functionResponse") or part.get("function_response"))
            if response:
                yield Slot(response, "response", text_of(response.get("id") or response.get("name")))


def shell_command(call: ToolCall) -> str | None:
    """Returns the command line of a call to a shell tool, and None for any other tool."""
    if not any(word in call.name.lower() for word in _SHELL_TOOL_WORDS):
        return None
    arguments = object_of(loads(call.arguments))
    command = arguments.get("command") or arguments.get("cmd")
    if isinstance(command, list) and all(isinstance(word, str) for word in command):
        return shlex.join(command)
    return command if isinstance(command, str) else None
