"""Turns Amazon's binary event stream into server-sent events, and back.

Its frames have checksums, and hold a model's own events in base64. So a recording keeps the text form, in which
secrets can be found and masked, and a replay frames that again.
"""

import base64
import re
import struct
import zlib
from collections.abc import Iterator

from sealcase.recording.calls import Reply
from sealcase.recording.events import data_of, split_events
from sealcase.recording.loose_json import at, dumps, loads, text_of
from sealcase.recording.rewriting import with_body

# A frame's length, that of its headers, and the checksum of those two. Another checksum ends the frame.
_PRELUDE = struct.Struct(">III")
_CHECKSUM_BYTES = 4
_TEXT_TYPE = 7
_CHUNK = "chunk"


def as_text(reply: Reply) -> Reply:
    """Gives a reply as it is recorded. A frame that was cut short is dropped, as its client drops it."""
    if not reply.is_amazon_stream:
        return reply
    events = []
    for headers, payload in _frames(reply.body):
        name = headers.get(":event-type") or headers.get(":exception-type", "")
        value = loads(payload)
        if headers.get(":message-type") != "event":
            value = {"error": value}
        elif name == _CHUNK:
            value = loads(_from_base64(text_of(at(value, "bytes"))))
        else:
            value = {name: value}
        events.append(b"event: %b\ndata: %b\n\n" % (re.sub(r"\W", "", name).encode(), dumps(value)))
    return with_body(reply, b"".join(events))


def as_frames(reply: Reply) -> Reply:
    """Gives a recorded reply as its client expects it."""
    if not reply.is_amazon_stream:
        return reply
    frames = []
    for event in split_events(reply.body):
        name = event.partition(b"\n")[0].removeprefix(b"event: ").decode(errors="replace")[:200]
        value = loads(data_of(event))
        headers = {":message-type": "event", ":event-type": name}
        if name == _CHUNK:
            payload = {"bytes": base64.b64encode(data_of(event)).decode()}
        elif at(value, "error") is None:
            payload = at(value, name)
        else:
            headers = {":message-type": "exception", ":exception-type": name}
            payload = at(value, "error")
        frames.append(_frame(headers | {":content-type": "application/json"}, dumps(payload)))
    return with_body(reply, b"".join(frames))


def _frames(body: bytes) -> Iterator[tuple[dict[str, str], bytes]]:
    start = 0
    while start + _PRELUDE.size <= len(body):
        length, headers_length, _ = _PRELUDE.unpack_from(body, start)
        if not _PRELUDE.size < length <= len(body) - start:
            return
        content = body[start + _PRELUDE.size : start + length - _CHECKSUM_BYTES]
        yield _text_headers(content[:headers_length]), content[headers_length:]
        start += length


def _text_headers(data: bytes) -> dict[str, str]:
    """Reads headers up to the first that is no text. Bedrock sends no other kind."""
    headers = {}
    while data:
        name, rest = data[1 : 1 + data[0]], data[1 + data[0] :]
        if rest[:1] != bytes([_TEXT_TYPE]):
            break
        end = 3 + int.from_bytes(rest[1:3])
        headers[name.decode(errors="replace")] = rest[3:end].decode(errors="replace")
        data = rest[end:]
    return headers


def _frame(headers: dict[str, str], payload: bytes) -> bytes:
    packed = b""
    for name, value in headers.items():
        text = value.encode()
        packed += bytes([len(name)]) + name.encode() + bytes([_TEXT_TYPE]) + len(text).to_bytes(2) + text
    lengths = struct.pack(">II", _PRELUDE.size + len(packed) + len(payload) + _CHECKSUM_BYTES, len(packed))
    frame = lengths + zlib.crc32(lengths).to_bytes(_CHECKSUM_BYTES) + packed + payload
    return frame + zlib.crc32(frame).to_bytes(_CHECKSUM_BYTES)


def _from_base64(text: str) -> bytes:
    try:
        return base64.b64decode(text)
    except ValueError:
        return b""
