"""A recording in memory. `blob.py` stores it."""

from collections.abc import Callable, Iterator
from typing import Final

import msgspec
from msgspec import Raw, Struct

from sealcase.errors import UsageError
from sealcase.format.predicate import Gap
from sealcase.recording.loose_json import Object, dumps, loads, text_of

Headers = tuple[tuple[str, str], ...]
Fields = tuple[tuple[str, bytes | tuple[bytes, ...]], ...]
"""A JSON object's members as JSON text, a list of objects item by item. Steps share the parts that they repeat."""

TOOL: Final = "tool"
"""The provider of a call to a function under `@sealcase.tool`."""

COMPLETE: Final = "complete"
TRUNCATED: Final = "truncated"
CUT: Final = "cut"
ABANDONED: Final = "abandoned"
UNREACHABLE: Final = "unreachable"

LIVE: Final = "live"
RECORDED: Final = "recorded"
REFUSED: Final = "refused"

_MEMBERS = msgspec.json.Decoder(dict[str, Raw])
_ITEMS = msgspec.json.Decoder(list[Raw])


class Request(Struct, frozen=True):
    provider: str
    method: str
    target: str
    """The path and query, as at the provider's own address."""
    headers: Headers = ()
    body: bytes | Fields = b""

    @property
    def path(self) -> str:
        return self.target.partition("?")[0]

    def parts(self) -> Iterator[bytes]:
        if isinstance(self.body, bytes):
            yield self.body
        else:
            for _, value in self.body:
                yield from (value,) if isinstance(value, bytes) else value

    def member(self, name: str) -> bytes | tuple[bytes, ...] | None:
        return None if isinstance(self.body, bytes) else dict(self.body).get(name)

    def content(self) -> bytes:
        if isinstance(self.body, bytes):
            return self.body
        return b"{%b}" % b",".join(b"%b:%b" % (dumps(name), _joined(value)) for name, value in self.body)

    def json(self, without: str | None = None) -> Object:
        """The members of a JSON body, freshly parsed. Any other body has none."""
        if isinstance(self.body, bytes):
            return {}
        return {name: loads(_joined(value)) for name, value in self.body if name != without}


class Reply(Struct, frozen=True, kw_only=True):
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
        return "event-stream" in header(self.headers, "content-type")

    @property
    def milliseconds(self) -> int:
        return self.waited_ms + sum(delay for delay, _ in self.chunks)

    def pieces(self) -> Iterator[tuple[int, bytes]]:
        offset = 0
        for delay, size in self.chunks:
            yield delay, self.body[offset : offset + size]
            offset += size
        if offset < len(self.body):
            yield 0, self.body[offset:]


class Step(Struct, frozen=True, kw_only=True):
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


class Recording(Struct, frozen=True, kw_only=True):
    steps: tuple[Step, ...] = ()
    tools: tuple[Step, ...] = ()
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
        if not 1 <= number <= len(self.steps):
            held = f"{len(self.steps):,} step" + "s" * (len(self.steps) != 1)
            raise UsageError(f"there is no step {number}: the recording has {held}, counted from 1.")


class Parts:
    """Splits bodies, and holds one copy of each part, so that memory grows with the conversation and not its square."""

    def __init__(self) -> None:
        self._held: dict[bytes, bytes] = {}

    def split(self, content: bytes) -> bytes | Fields:
        try:
            members = _MEMBERS.decode(content)
        except (ValueError, RecursionError, msgspec.DecodeError):
            return self._split_leniently(content)
        return tuple((name, self._member(value)) for name, value in members.items())

    def _split_leniently(self, content: bytes) -> bytes | Fields:
        """JavaScript cuts text in the middle of a surrogate pair, and the fast parser refuses the half that is left."""
        hold, members = self._held.setdefault, loads(content)
        if not isinstance(members, dict):
            return hold(content, content)
        fields: list[tuple[str, bytes | tuple[bytes, ...]]] = []
        for name, value in members.items():
            listed = isinstance(value, list) and bool(value) and isinstance(value[0], dict)
            parts = tuple(hold(part, part) for part in map(dumps, value if listed else [value]))
            fields.append((text_of(name), parts if listed else parts[0]))
        return tuple(fields)

    def _member(self, value: Raw) -> bytes | tuple[bytes, ...]:
        hold = self._held.setdefault
        if b"".join(bytes(memoryview(value)[:40]).split()).startswith(b"[{"):
            return tuple([hold(part, part) for part in map(bytes, _ITEMS.decode(value))])
        part = bytes(value)
        return hold(part, part)


def map_parts(body: Fields, change: Callable[[bytes], bytes]) -> Fields:
    return tuple(
        (name, change(value) if isinstance(value, bytes) else tuple(map(change, value))) for name, value in body
    )


def header(headers: Headers, name: str) -> str:
    return next((value for key, value in headers if key.lower() == name), "")


def _joined(value: bytes | tuple[bytes, ...]) -> bytes:
    return value if isinstance(value, bytes) else b"[%b]" % b",".join(value)
