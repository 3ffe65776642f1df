"""Tells from a connection's first bytes what its client wants. The bytes stay in the socket."""

import re
import socket
import time
from typing import NamedTuple

_TLS_HANDSHAKE = b"\x16\x03"
_RECORD_HEADER = 5
# From RFC 8446: a hello's type, length, version and random bytes, and the numbers of two of its extensions.
_HELLO_START = 38
_SERVER_NAME = 0
_PROTOCOLS = 16
_PEEK_BYTES = 1 << 15
_PATIENCE_SECONDS = 2.0
_REQUEST = re.compile(rb"([A-Z]{3,7}) (\S+) HTTP/1\.[01]\r\n")
_HOST_HEADER = re.compile(rb"\r\nhost:[ \t]*(\S+)", re.IGNORECASE)


class Hello(NamedTuple):
    """Holds what a TLS client says first."""

    host: str = ""
    speaks_http_1: bool = True
    """It is false for gRPC, which needs HTTP/2."""


class RequestLine(NamedTuple):
    """Holds the start of an HTTP request."""

    method: str
    target: str
    host: str
    """Its Host header, if that came along."""


def peek(client: socket.socket) -> bytes:
    """Waits for the client's next bytes. It returns none if the client has closed."""
    return client.recv(_PEEK_BYTES, socket.MSG_PEEK)


def request_in(data: bytes) -> RequestLine | None:
    line = _REQUEST.match(data)
    if line is None:
        return None
    host = _HOST_HEADER.search(data.partition(b"\r\n\r\n")[0])
    return RequestLine(line[1].decode(), line[2].decode("latin-1"), host[1].decode("latin-1") if host else "")


def is_tls(data: bytes) -> bool:
    return data.startswith(_TLS_HANDSHAKE)


def hello_from(client: socket.socket) -> Hello | None:
    """Returns None unless the client begins with TLS."""
    data = peek(client)
    if not is_tls(data):
        return None
    # A hello may come in two packets, and a peek can't wait for the second.
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while len(data) < _RECORD_HEADER + int.from_bytes(data[3:5]) and time.monotonic() < deadline:
        time.sleep(0.001)
        data = peek(client)
    rest = data[_RECORD_HEADER + _HELLO_START :]
    # The session's id, the ciphers and the compression methods come first.
    for size in (1, 2, 1):
        _, rest = _field(rest, size)
    rest, _ = _field(rest, 2)
    extensions = {}
    while rest:
        kind = int.from_bytes(rest[:2])
        extensions[kind], rest = _field(rest[2:], 2)
    host, _ = _field(extensions.get(_SERVER_NAME, b"")[3:], 2)
    return Hello(host.decode("latin-1").lower(), b"\x08http/1.1" in extensions.get(_PROTOCOLS, b"\x08http/1.1"))


def _field(data: bytes, length_size: int) -> tuple[bytes, bytes]:
    """Splits off a field that begins with its length."""
    end = length_size + int.from_bytes(data[:length_size])
    return data[length_size:end], data[end:]
