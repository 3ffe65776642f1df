"""Defines how one model API's requests and replies are read and changed, and what several APIs share."""

from abc import ABC, abstractmethod
from collections.abc import Container, Mapping
from typing import Any

from sealcase.recording.calls import Request
from sealcase.recording.loose_json import Object, loads, objects_of, text_of
from sealcase.recording.providers.conversation import Answer, Message

_TEXT_TYPES = ("text", "input_text", "output_text", "summary_text", "reasoning_text")


class Dialect(ABC):
    """Reads and changes the JSON of one model API."""

    api: str
    endpoints: tuple[str, ...]
    """The endings of the paths at which the API is called."""
    history: str
    """The member of a request that lists the messages."""
    sampling: Mapping[str, tuple[str, ...]]
    """Our name for each sampling value, and its path in a request."""
    stop_reasons: Mapping[str, str] = {}
    """The API's words in lower case, each with ours: `end`, `length`, `tool_calls` or `filter`."""

    def serves(self, path: str) -> bool:
        return path.endswith(self.endpoints)

    def reads(self, request: Request) -> bool:
        return self.serves(request.path)

    @abstractmethod
    def message(self, item: Object) -> Message:
        """Reads one item of a request's history."""

    @abstractmethod
    def answer(self, reply: Object) -> Answer:
        """Reads a reply that came whole."""

    @abstractmethod
    def streamed_answer(self, events: list[Object], body: bytes) -> Answer:
        """Reads a streamed reply from its JSON events. `body` is the stream's own text."""

    def system(self, body: Object) -> str:
        """Reads the system prompt, where it stands outside the history."""
        return ""

    @abstractmethod
    def set_system(self, body: Object, text: str) -> None: ...

    def set_text(self, item: Object, text: str) -> bool:
        """Replaces a message's text or its one tool result, and keeps signed reasoning. False if it has no place."""
        set_content(item, text)
        return True

    def tools(self, body: Object) -> list[Object]:
        """Finds the objects that hold each tool's `name` and `description`."""
        return objects_of(body.get("tools"))

    def sampling_path(self, name: str, body: Object) -> tuple[str, ...]:
        # A value that the API lacks is sent all the same, so that the provider's refusal is what the user sees.
        return self.sampling.get(name, (name,))

    def wants_stream(self, request: Request) -> bool:
        return request.member("stream") == b"true"

    def model(self, request: Request) -> str:
        member = request.member("model")
        return text_of(loads(member)) if isinstance(member, bytes) else ""

    def set_model(self, target: str, body: Object, model: str) -> str:
        """Names another model in the body or in the target, and returns the target."""
        body["model"] = model
        return target


def top_level(names: str) -> dict[str, tuple[str, ...]]:
    """Gives the paths of sampling values that stand at a request's top under our own names."""
    return {name: (name,) for name in names.split()}


def content_text(content: Any, shown_elsewhere: Container[str] = ()) -> str:
    """Gives the text of a string or of a list of typed blocks. An image or a file stands as its type in brackets."""
    if not isinstance(content, list):
        return text_of(content)
    lines = []
    for block in objects_of(content):
        kind = text_of(block.get("type"))
        if kind in _TEXT_TYPES:
            lines.append(text_of(block.get("text")))
        elif kind not in shown_elsewhere:
            lines.append(text_of(block.get("refusal")) or f"[{kind}]")
    return "\n".join(lines)


def set_content(item: Object, text: str, block_type: str = "text") -> None:
    """Puts `text` in place of the text blocks of `content`, and keeps the other blocks."""
    content = item.get("content")
    if not isinstance(content, list):
        item["content"] = text
        return
    texts = [block for block in objects_of(content) if block.get("type") in _TEXT_TYPES]
    if texts:
        item["content"] = [block for block in content if not any(block is other for other in texts[1:])]
        texts[0]["text"] = text
    else:
        # New text goes before the message's tool calls.
        calls = (index for index, block in enumerate(objects_of(content)) if block.get("type") == "tool_use")
        content.insert(next(calls, len(content)), {"type": block_type, "text": text})


def role_of(item: Object) -> str:
    role = text_of(item.get("role")) or "user"
    return {"developer": "system", "model": "assistant", "function": "tool"}.get(role, role)
