"""Defines the one form into which every provider's messages are read."""

from msgspec import Struct

from sealcase.recording.loose_json import dumps, loads, text_of


class ToolCall(Struct, frozen=True):
    """Holds a model's request that the agent run a tool."""

    name: str
    arguments: str
    """JSON with sorted keys, or the text as it came when that isn't JSON."""
    id: str = ""


class ToolResult(Struct, frozen=True):
    """Holds what the agent told the model of a tool's outcome."""

    content: str
    call_id: str = ""
    name: str = ""
    error: bool = False


class Message(Struct, frozen=True, kw_only=True):
    """Holds one turn of a conversation."""

    role: str
    """`system`, `user`, `assistant` or `tool`."""
    text: str = ""
    reasoning: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    tool_results: tuple[ToolResult, ...] = ()
    index: int | None = None
    """Its place in the request's history, from 0: the K of `--set messages.K=…`."""


class Answer(Struct, frozen=True, kw_only=True):
    """Holds what a reply says."""

    message: Message = Message(role="assistant")
    model: str = ""
    stop_reason: str = ""
    """The provider's own word."""
    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_tokens: int | None = None
    """Those of `input_tokens` that were read from the provider's cache."""
    cache_written_tokens: int | None = None
    error: str = ""
    finished: bool = True
    """False for a stream without its final event."""


def tool_call(name: object, arguments: object, call_id: object) -> ToolCall:
    """Builds a tool call from arguments that came as JSON text or as an object."""
    value = loads(arguments) if isinstance(arguments, str) else arguments
    if value is not None:
        arguments = dumps(value, sort=True).decode()
    return ToolCall(text_of(name), text_of(arguments) or "{}", text_of(call_id))
