"""Talks to the agent's client: reads a request's body, and writes a reply as it comes."""

import select
import socket
import ssl
import threading
import time
from contextlib import suppress
from http.client import responses
from io import BufferedIOBase

from sealcase.errors import FormatError
from sealcase.recording.calls import Headers, Reply, header
from sealcase.recording.proxy.codings import MAX_BODY, too_large

_PER_HOP = frozenset(
    "connection content-length expect host keep-alive proxy-authorization proxy-connection te trailer "
    "transfer-encoding upgrade accept-encoding".split()
)


class Downstream:
    """Writes the reply to one request."""

    def __init__(self, connection: socket.socket, closing: threading.Event, *, http_1_0: bool, head: bool) -> None:
        self.begun = False
        self.reusable = False
        """Set once a reply has been sent whole. Only then may the connection carry another request."""
        self._connection = connection
        self._closing = closing
        self._http_1_0 = http_1_0
        self._bodiless = head
        self._chunked = False
        self._asked_at = time.monotonic()

    def waited_ms(self) -> int:
        """Gives the time since the client's request had arrived."""
        return int((time.monotonic() - self._asked_at) * 1000)

    def present(self) -> bool:
        """Tells whether the client still waits. A closed connection is readable, and gives no byte."""
        try:
            if not self._readable(0):
                return True
            # TLS can't be peeked at, and its clients send nothing while they wait but their farewell.
            return not isinstance(self._connection, ssl.SSLSocket) and bool(self._connection.recv(1, socket.MSG_PEEK))
        except OSError:
            return False

    def sleep_until(self, moment: float) -> None:
        """Waits for a moment of the monotonic clock, or until the proxy closes."""
        self._closing.wait(max(moment - time.monotonic(), 0))

    def wait_for_leaving(self, seconds: float) -> None:
        with suppress(OSError):
            self._readable(min(seconds, 3600))

    def read_body(self, source: BufferedIOBase, headers: Headers) -> bytes:
        """Reads the request's body, which `http.server` leaves to us."""
        if "chunked" in header(headers, "transfer-encoding").lower():
            body = _read_chunks(source)
        else:
            body = _read(source, header(headers, "content-length") or "0", 10, MAX_BODY)
        self._asked_at = time.monotonic()
        return body

    def send(self, reply: Reply) -> None:
        """Sends a whole reply."""
        self.start(reply.status, reply.headers, len(reply.body), reply.body)
        self.finish()

    def start(self, status: int, headers: Headers, length: int | None, first: bytes = b"") -> None:
        """Sends the head, and `first` with it. Without a `length`, the body is chunked."""
        lines = [f"HTTP/1.1 {status} {responses.get(status, 'Unknown')}"]
        lines += [f"{name}: {value}" for name, value in end_to_end(headers)]
        if status in (204, 304):
            self._bodiless = True
        elif self._bodiless and header(headers, "content-length"):
            # The answer to HEAD states the length of a body that it doesn't have.
            lines.append(f"content-length: {header(headers, 'content-length')}")
        elif length is not None:
            lines.append(f"content-length: {length}")
        elif not self._http_1_0:
            lines.append("transfer-encoding: chunked")
            self._chunked = not self._bodiless
        self.begun = True
        self._connection.sendall("\r\n".join([*lines, "", ""]).encode("latin-1", "replace") + self._framed(first))

    def write(self, data: bytes) -> None:
        if data:
            self._connection.sendall(self._framed(data))

    def finish(self) -> None:
        if self._chunked:
            self._connection.sendall(b"0\r\n\r\n")
        self.reusable = not self._http_1_0

    def _framed(self, data: bytes) -> bytes:
        if self._bodiless or not data:
            return b""
        if self._chunked:
            return b"%x\r\n%b\r\n" % (len(data), data)
        return data

    def _readable(self, seconds: float) -> bool:
        poll = select.poll()
        poll.register(self._connection, select.POLLIN)
        return bool(poll.poll(seconds * 1000))


def end_to_end(headers: Headers, *also_dropped: str) -> Headers:
    """Drops the headers that concern only one connection, and those named in lower case."""
    dropped = _PER_HOP.union(also_dropped)
    return tuple((name, value) for name, value in headers if name.lower() not in dropped)


def _read_chunks(source: BufferedIOBase) -> bytes:
    body = bytearray()
    while True:
        size = source.readline(200).partition(b";")[0].decode("latin-1")
        chunk = _read(source, size, 16, MAX_BODY - len(body))
        if not chunk:
            break
        body += chunk
        source.readline(2)
    # Trailers, up to an empty line.
    while source.readline(1 << 16).strip():
        pass
    return bytes(body)


def _read(source: BufferedIOBase, stated: str, base: int, limit: int) -> bytes:
    try:
        size = int(stated, base)
    except ValueError:
        size = -1
    if size < 0:
        raise FormatError(f"the request states its length as {stated.strip()[:20]!r}")
    if size > limit:
        raise too_large()
    data = source.read(size)
    if len(data) < size:
        raise ConnectionAbortedError("the client left in the middle of its request")
    return data
