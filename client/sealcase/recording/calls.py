"""Holds a recording in memory. `storage/blob.py` stores it."""

from collections.abc import Callable, Iterator
from typing import Final

import msgspec
from msgspec import Raw, Struct
from msgspec.structs import replace

from sealcase.errors import UsageError
from sealcase.format.predicate import Gap
from sealcase.recording.loose_json import Object, dumps, loads, text_of

Headers = tuple[tuple[str, str], ...]
Member = bytes | tuple[bytes, ...]
"""A value as JSON text, or a list of objects item by item. Each text is a part, and steps share those they repeat."""
Fields = tuple[tuple[str, Member], ...]
"""A JSON object's members, by name."""

JSON_HEADERS: Final[Headers] = (("content-type", "application/json"),)

TOOL: Final = "tool"
"""The provider of a call to a function under `@sealcase.tool`."""

# How a reply ended. `display/text.py` puts each in words.
COMPLETE: Final = "complete"
TRUNCATED: Final = "truncated"
CUT: Final = "cut"
ABANDONED: Final = "abandoned"
UNREACHABLE: Final = "unreachable"

# Where a reply came from.
LIVE: Final = "live"
RECORDED: Final = "recorded"
REFUSED: Final = "refused"

_MEMBERS = msgspec.json.Decoder(dict[str, Raw])
_ITEMS = msgspec.json.Decoder(list[Raw])


class Request(Struct, frozen=True):
    """Holds one call to a provider or a tool. A body that is a JSON object is split into parts."""

    provider: str
    method: str
    target: str
    """The path and query, as at the provider's own address."""
    headers: Headers = ()
    body: bytes | Fields = b""
    origin: str = ""
    """The server that the client asked for, such as `https://host`. A base URL variable of ours names none."""

    @property
    def path(self) -> str:
        return self.target.partition("?")[0]

    @property
    def endpoint(self) -> tuple[str, str, str]:
        return self.provider, self.method, self.target

    def parts(self) -> Iterator[bytes]:
        if isinstance(self.body, bytes):
            yield self.body
            return
        for _, value in self.body:
            if isinstance(value, bytes):
                yield value
            else:
                yield from value

    def with_parts(self, change: Callable[[bytes], bytes]) -> "Request":
        """Applies `change` to each part of the body."""
        if isinstance(self.body, bytes):
            return replace(self, body=change(self.body))
        return replace(self, body=tuple((name, _changed(value, change)) for name, value in self.body))

    def member(self, name: str) -> Member | None:
        if isinstance(self.body, bytes):
            return None
        return dict(self.body).get(name)

    def content(self) -> bytes:
        """Joins the parts into a body that can be sent."""
        if isinstance(self.body, bytes):
            return self.body
        return b"{%b}" % b",".join(b"%b:%b" % (dumps(name), _joined(value)) for name, value in self.body)

    def json(self, without: str | None = None) -> Object:
        """Parses the members of a JSON body afresh. Any other body has none."""
        if isinstance(self.body, bytes):
            return {}
        return {name: loads(_joined(value)) for name, value in self.body if name != without}


class Reply(Struct, frozen=True, kw_only=True):
    """Holds the answer to a call, and the pace at which it came."""

    status: int = 0
    """0 when the client left before a reply came."""
    headers: Headers = ()
    body: bytes = b""
    """Without any content encoding."""
    waited_ms: int = 0
    """From the request to the headers."""
    chunks: tuple[tuple[int, int], ...] = ()
    """For each piece of the body, the milliseconds since the piece before it, and its size."""
    ending: str = COMPLETE

    @property
    def streamed(self) -> bool:
        return "event-stream" in header(self.headers, "content-type") or self.is_amazon_stream

    @property
    def is_amazon_stream(self) -> bool:
        """Its client gets binary frames. `amazon_events.py` keeps them as server-sent events."""
        return "vnd.amazon.eventstream" in header(self.headers, "content-type")

    @property
    def milliseconds(self) -> int:
        return self.waited_ms + sum(delay for delay, _ in self.chunks)

    def pieces(self) -> Iterator[tuple[int, bytes]]:
        """Cuts the body as it came, each piece with the milliseconds before it."""
        offset = 0
        for delay, size in self.chunks:
            yield delay, self.body[offset : offset + size]
            offset += size
        if offset < len(self.body):
            yield 0, self.body[offset:]


class Step(Struct, frozen=True, kw_only=True):
    """Holds one call and its reply."""

    request: Request
    """What the agent asked. A replay matches against this."""
    reply: Reply
    started_ms: int = 0
    model: str = ""
    """The version that the reply names, else the model that was asked for."""
    source: str = LIVE
    sent: Request | None = None
    """What a fork sent in place of `request`."""
    spans: tuple[int, int] = (0, 0)
    """Of a tool call: how many steps had begun when it began, and when it ended."""

    @property
    def answered(self) -> Request:
        """The request that the reply answers."""
        return self.sent or self.request


class Transport(Struct, frozen=True, kw_only=True):
    """Tells how a run's clients found their servers, so that a rerun can put the recording in the same places."""

    redirected: tuple[str, ...] = ()
    """The base URL variables that led to the proxy."""
    named_hosts: tuple[str, ...] = ()
    configured_hosts: tuple[str, ...] = ()
    is_diverted: bool = False
    """Whether a tracer brought the connections to loopback, which otherwise had to come through the proxy variables."""
    direct: tuple[str, ...] = ()
    """The origins that a client reached without asking a proxy."""
    settings: dict[str, str] = {}
    """The variables from which clients built their addresses."""
    keys: tuple[str, ...] = ()
    """The names of the variables that clients sent as keys."""


class Recording(Struct, frozen=True, kw_only=True):
    """Holds a run's model calls and its calls under `@sealcase.tool`, each in the order in which they began."""

    steps: tuple[Step, ...] = ()
    tools: tuple[Step, ...] = ()
    exchanges: tuple[Step, ...] = ()
    """The recorded HTTP requests that are no model calls. Each has its origin as its provider."""
    transport: Transport | None = None
    """None if all base URL variables led to the proxy, and nothing else did."""
    started_ms: int | None = None
    """Unix time. Without it, no date is taken for the run's own."""
    duration_ms: int = 0
    utc_offset: int = 0
    """Of the local clock, in seconds."""
    patterns: tuple[str, ...] = ()
    gaps: tuple[Gap, ...] = ()
    forked_at: int | None = None
    changes: tuple[str, ...] = ()

    @property
    def models(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(step.model for step in self.steps if step.model))

    def check_step(self, number: int) -> None:
        count = len(self.steps)
        if not 1 <= number <= count:
            noun = "step" if count == 1 else "steps"
            raise UsageError(f"there is no step {number}: the recording has {count:,} {noun}, counted from 1.")


class Parts:
    """Splits bodies, and holds one copy of each part, so that memory grows with the conversation and not its square."""

    def __init__(self) -> None:
        self._held: dict[bytes, bytes] = {}

    def split(self, content: bytes) -> bytes | Fields:
        try:
            members = _MEMBERS.decode(content)
        except (ValueError, RecursionError, msgspec.DecodeError):
            # JavaScript cuts text in the middle of a surrogate pair, and the fast parser refuses the half that is left.
            return self._split_leniently(content)
        return tuple((name, self._member(value)) for name, value in members.items())

    def _split_leniently(self, content: bytes) -> bytes | Fields:
        members = loads(content)
        if not isinstance(members, dict):
            return self._shared(content)
        return tuple((text_of(name), self._parsed_member(value)) for name, value in members.items())

    def _parsed_member(self, value: object) -> Member:
        if isinstance(value, list) and value and isinstance(value[0], dict):
            return tuple(self._shared(dumps(item)) for item in value)
        return self._shared(dumps(value))

    def _member(self, value: Raw) -> Member:
        start = bytes(memoryview(value)[:40])
        if b"".join(start.split()).startswith(b"[{"):
            # This runs for the whole history on every call, so it calls no Python function for each item.
            items = list(map(bytes, _ITEMS.decode(value)))
            return tuple(map(self._held.setdefault, items, items))
        return self._shared(bytes(value))

    def _shared(self, part: bytes) -> bytes:
        return self._held.setdefault(part, part)


def header(headers: Headers, name: str) -> str:
    """Finds the first value of the header whose name, in lower case, is `name`."""
    return next((value for key, value in headers if key.lower() == name), "")


def _changed(value: Member, change: Callable[[bytes], bytes]) -> Member:
    if isinstance(value, bytes):
        return change(value)
    return tuple(map(change, value))


def _joined(value: Member) -> bytes:
    if isinstance(value, bytes):
        return value
    return b"[%b]" % b",".join(value)
