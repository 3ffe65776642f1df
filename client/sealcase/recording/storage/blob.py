"""Writes and reads a recording as one blob: `HEADER`, then one zstd frame that holds a MessagePack map.

Each distinct part of a body is stored once, and a request lists runs of part numbers. A reader charges everything that
it builds to one allowance, so a small blob can't make it fill memory.
"""

import itertools
import struct
from collections import defaultdict
from collections.abc import Iterable
from typing import Annotated, Final

import msgspec
import zstandard
from msgspec import Meta, Raw, Struct
from msgspec.structs import asdict, astuple

from sealcase.errors import FormatError
from sealcase.format import predicate
from sealcase.format.digest import digest_of
from sealcase.recording.calls import COMPLETE, LIVE, Member, Recording, Reply, Request, Step, Transport
from sealcase.recording.origins import origin_of

MAGIC: Final = b"SEALREC"
HEADER: Final = MAGIC + b"\x01"
_HEADER_WITH_ORIGINS: Final = MAGIC + b"\x02"
"""Of a recording whose calls name their servers, which a reader of version 1 would not serve."""
MAX_BYTES: Final = 1 << 30
MAX_STEPS: Final = 200_000
MAX_PATTERNS: Final = 200

# A chunk's delay and size, or a run's first part and count.
_PAIR = struct.Struct(">II")
_WINDOW_LOG = 27
# What one small Python object costs, roughly.
_OBJECT = 100
_CALLS = ("steps", "tools", "exchanges")
_MAX_HOSTS = 1000
# A sandbox listens for each, and hands all its listeners out in one message.
MAX_DIRECT: Final = 200

_Number = Annotated[int, Meta(ge=0, lt=2**32)]
# A replay writes these headers to a client, so none may hold a line break.
_Name = Annotated[str, Meta(pattern=r"^[!#-'*+.^_`|~\w-]{1,200}\Z")]
_Value = Annotated[str, Meta(pattern=r"^[\t -~\x80-\xff]*\Z")]
_Headers = Annotated[tuple[tuple[_Name, _Value], ...], Meta(max_length=200)]


class _Request(Struct, omit_defaults=True):
    """Holds a stored request. Its body is one part's number, or for each field a number or runs of numbers."""

    provider: str
    method: str
    target: str
    headers: _Headers = ()
    body: _Number | None = None
    fields: Annotated[tuple[tuple[str, _Number | bytes], ...], Meta(max_length=100_000)] = ()
    origin: str = ""


class _Step(Struct, omit_defaults=True, kw_only=True):
    """Holds the fields of a `Step` and of its `Reply`, under the same names."""

    request: _Request
    sent: _Request | None = None
    status: Annotated[int, Meta(ge=0, le=999)]
    headers: _Headers = ()
    body: _Number
    waited_ms: _Number = 0
    chunks: bytes = b""
    ending: str = COMPLETE
    started_ms: Annotated[int, Meta(ge=0, lt=2**47)] = 0
    model: str = ""
    source: str = LIVE
    spans: tuple[_Number, _Number] = (0, 0)


class _Document(Struct, omit_defaults=True, kw_only=True):
    """Holds the fields of a `Recording`, and the parts. Steps stay packed, so that each is charged as it is read."""

    started_ms: Annotated[int, Meta(ge=0, lt=2**46)] | None = None
    duration_ms: Annotated[int, Meta(ge=0, lt=2**46)] = 0
    utc_offset: Annotated[int, Meta(gt=-86400, lt=86400)] = 0
    patterns: Annotated[tuple[Annotated[str, Meta(max_length=1000)], ...], Meta(max_length=MAX_PATTERNS)] = ()
    gaps: Annotated[tuple[predicate.Gap, ...], Meta(max_length=MAX_STEPS)] = ()
    forked_at: _Number | None = None
    changes: Annotated[tuple[str, ...], Meta(max_length=1000)] = ()
    parts: Annotated[tuple[bytes, ...], Meta(max_length=4_000_000)] = ()
    steps: Annotated[tuple[Raw, ...], Meta(max_length=MAX_STEPS)] = ()
    tools: Annotated[tuple[Raw, ...], Meta(max_length=MAX_STEPS)] = ()
    exchanges: Annotated[tuple[Raw, ...], Meta(max_length=MAX_STEPS)] = ()
    transport: Transport | None = None


def encode(recording: Recording) -> bytes:
    writer = _Writer()
    # Numbering the requests' parts first makes a growing history one run, however many replies lie between its turns.
    for step in recording.steps:
        writer.number_each(step.request.parts())
    fields = asdict(recording)
    fields.update({name: tuple(map(writer.step, fields[name])) for name in _CALLS})
    packed = msgspec.msgpack.encode(_Document(**fields, parts=tuple(writer.numbers)))
    settings = zstandard.ZstdCompressionParameters.from_level(
        6, source_size=len(packed), window_log=_WINDOW_LOG, enable_ldm=True, write_checksum=True
    )
    names_servers = any(call.request.origin for call in (*recording.steps, *recording.exchanges))
    header = _HEADER_WITH_ORIGINS if names_servers else HEADER
    return header + zstandard.ZstdCompressor(compression_params=settings).compress(packed)


def reference(recording: Recording, blob: bytes) -> predicate.Recording:
    """Gives what a seal says of the recording that was encoded as `blob`."""
    return predicate.Recording(digest_of(blob), len(recording.steps), recording.models)


def decode(blob: bytes, max_bytes: int = MAX_BYTES) -> Recording:
    """Reads a blob, or raises `FormatError`. What it holds may take up about `max_bytes` of memory."""
    if not blob.startswith(MAGIC) or len(blob) <= len(HEADER):
        raise _invalid("this is not a recording")
    if not blob.startswith((HEADER, _HEADER_WITH_ORIGINS)):
        problem = f"this recording has version {blob[len(MAGIC)]}, and this Sealcase reads 1 and 2; upgrade Sealcase"
        raise FormatError(problem, code="unknown_version")
    frame = memoryview(blob)[len(HEADER) :]
    reader = _Reader(max_bytes)
    try:
        # The frame's own size is what the library allocates, so it must be checked first.
        size = zstandard.frame_content_size(frame)
        if size < 0:
            raise _invalid("the recording's zstd frame doesn't state its size")
        reader.charge(size)
        unpacker = zstandard.ZstdDecompressor(max_window_size=1 << _WINDOW_LOG)
        document = msgspec.msgpack.decode(unpacker.decompress(frame, allow_extra_data=False), type=_Document)
        fields = asdict(document)
        reader.parts = fields.pop("parts")
        fields.update({name: tuple(map(reader.step, fields[name])) for name in _CALLS})
        if document.transport:
            _check_transport(document.transport)
        return Recording(**fields)
    except IndexError:
        raise _invalid("the recording names a part that it doesn't hold") from None
    except (zstandard.ZstdError, msgspec.DecodeError, struct.error, UnicodeError, RecursionError) as error:
        raise _invalid(f"the recording is damaged: {error}") from None


class _Writer:
    """Packs steps, and numbers their parts."""

    def __init__(self) -> None:
        self.numbers: dict[bytes, int] = defaultdict(itertools.count().__next__)
        """Asking for a new part gives it the next number."""

    def number_each(self, parts: Iterable[bytes]) -> list[int]:
        # This runs for the whole history of every step, so it calls no Python function for each part.
        return list(map(self.numbers.__getitem__, parts))

    def step(self, step: Step) -> Raw:
        fields = asdict(step) | asdict(step.reply)
        del fields["reply"]
        fields["request"] = self._request(step.request)
        if step.sent:
            fields["sent"] = self._request(step.sent)
        fields["body"] = self.numbers[step.reply.body]
        fields["chunks"] = b"".join(_PAIR.pack(*chunk) for chunk in step.reply.chunks)
        return Raw(msgspec.msgpack.encode(_Step(**fields)))

    def _request(self, request: Request) -> _Request:
        stored = _Request(*request.endpoint, request.headers, origin=request.origin)
        if isinstance(request.body, bytes):
            stored.body = self.numbers[request.body]
        else:
            stored.fields = tuple((name, self._member(value)) for name, value in request.body)
        return stored

    def _member(self, value: Member) -> int | bytes:
        if isinstance(value, bytes):
            return self.numbers[value]
        runs: list[list[int]] = []
        following = -1
        for number in self.number_each(value):
            if number == following:
                runs[-1][1] += 1
            else:
                runs.append([number, 1])
            following = number + 1
        return b"".join(_PAIR.pack(*run) for run in runs)


class _Reader:
    """Unpacks steps, within an allowance of memory."""

    def __init__(self, max_bytes: int) -> None:
        self.parts: tuple[bytes, ...] = ()
        self._limit = self._left = max_bytes

    def charge(self, size: int) -> None:
        self._left -= size
        if self._left < 0:
            raise self._too_large()

    def step(self, raw: Raw) -> Step:
        stored = msgspec.msgpack.decode(raw, type=_Step)
        body = self.parts[stored.body]
        self.charge(len(body) + _OBJECT * (5 + 2 * len(stored.headers) + len(stored.chunks) // _PAIR.size))
        chunks = tuple(_PAIR.iter_unpack(stored.chunks))
        if sum(size for _, size in chunks) > len(body):
            raise _invalid("a reply's chunks are longer than its body")
        fields = asdict(stored)
        fields.update(request=self._request(stored.request), body=body, chunks=chunks)
        if stored.sent:
            fields["sent"] = self._request(stored.sent)
        reply = Reply(**{name: fields.pop(name) for name in Reply.__struct_fields__})
        return Step(reply=reply, **fields)

    def _request(self, stored: _Request) -> Request:
        self.charge(2 * _OBJECT * (len(stored.headers) + len(stored.fields)))
        fields = tuple((name, self._member(value)) for name, value in stored.fields)
        body = fields if stored.body is None else self.parts[stored.body]
        if stored.origin and origin_of(stored.origin) is None:
            raise _invalid("a request's origin is no http:// or https:// address")
        request = Request(stored.provider, stored.method, stored.target, stored.headers, body, stored.origin)
        # Parts are shared, so a body that repeats them is small only until it is joined.
        if sum(map(len, request.parts())) > self._limit:
            raise self._too_large()
        return request

    def _member(self, value: int | bytes) -> Member:
        if isinstance(value, int):
            return self.parts[value]
        items: list[bytes] = []
        for first, count in _PAIR.iter_unpack(value):
            if first + count > len(self.parts):
                raise IndexError
            self.charge(8 * count)
            items += self.parts[first : first + count]
        return tuple(items)

    def _too_large(self) -> FormatError:
        return FormatError(f"the recording unpacks to more than the limit of {self._limit:,} bytes", code="too_large")


def _check_transport(transport: Transport) -> None:
    if max(len(value) for value in astuple(transport) if not isinstance(value, bool)) > _MAX_HOSTS:
        raise _invalid(f"the recording names more than {_MAX_HOSTS:,} hosts or variables")
    if len(transport.direct) > MAX_DIRECT or not all(map(origin_of, transport.direct)):
        raise _invalid(f"the recording's servers must be at most {MAX_DIRECT} http:// or https:// addresses")


def _invalid(problem: str) -> FormatError:
    return FormatError(problem, code="invalid_recording")
