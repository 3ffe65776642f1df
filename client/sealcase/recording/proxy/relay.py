"""Carries a reply to the client: from the live provider while noting it, or from a recording."""

import selectors
import socket
import ssl
import time
from contextlib import suppress
from http.client import HTTPException

from sealcase.errors import FormatError
from sealcase.recording.amazon_events import as_frames, as_text
from sealcase.recording.calls import ABANDONED, COMPLETE, CUT, Headers, Reply, header
from sealcase.recording.proxy.codings import MAX_BODY, Decoder, too_large
from sealcase.recording.proxy.downstream import Downstream, end_to_end
from sealcase.recording.proxy.upstream import PIECE_BYTES, LiveReply


def relay_live(live: LiveReply, client: Downstream, *, is_download: bool = False) -> tuple[Reply, str | None]:
    """Passes each piece on as it arrives. Returns the reply and, if we could not record it whole, why.

    A download that is too large to record still reaches its client.
    """
    waited = last = client.waited_ms()
    if not client.present():
        return Reply(waited_ms=waited, ending=ABANDONED), None
    decoder = Decoder(header(live.headers, "content-encoding"))
    problem = None
    if not decoder.readable:
        problem = "the reply was not recorded: we can't read its encoding"
    headers = end_to_end(live.headers)
    length = live.length
    if length == 0 and header(live.headers, "content-length") not in ("", "0"):
        headers += (("content-length", header(live.headers, "content-length")),)
    is_kept = decoder.readable
    size = 0
    if decoder.decompresses:
        headers = end_to_end(headers, "content-encoding")
        length = None
    pieces: list[bytes] = []
    chunks: list[tuple[int, int]] = []
    ending = ABANDONED
    # Writing to a client that has left raises an `OSError`.
    with suppress(OSError):
        client.start(live.status, headers, length)
        while True:
            try:
                data = next(live.pieces, b"")
                size += len(data)
                if is_download and size > MAX_BODY and not decoder.decompresses:
                    problem = f"the reply was not recorded: {too_large()}"
                    is_kept = False
                    pieces.clear()
                    chunks.clear()
                    piece = data
                else:
                    piece = decoder.feed(data)
            except (OSError, HTTPException, FormatError, ValueError) as error:
                if isinstance(error, FormatError):
                    problem = f"the proxy cut the reply off: {error}"
                if client.present():
                    ending = CUT
                break
            if not data:
                ending = COMPLETE
                client.finish()
                break
            if not client.present():
                break
            if piece and is_kept:
                now = client.waited_ms()
                pieces.append(piece)
                chunks.append((now - last, len(piece)))
                last = now
            client.write(piece)
    body = b"".join(pieces)
    reply = Reply(status=live.status, headers=headers, body=body, waited_ms=waited, chunks=tuple(chunks), ending=ending)
    return as_text(reply), problem


def relay_recorded(reply: Reply, client: Downstream, *, paced: bool, retried: bool) -> None:
    """Sends a recorded reply, at once or at its recorded pace, and ends it as it ended then."""
    reply = as_frames(reply)
    # Status 0 stands for a reply that never began.
    began = reply.status >= 200
    whole = began and reply.ending not in (CUT, ABANDONED)
    length = len(reply.body) if whole and not reply.streamed else None
    if began and paced:
        due = time.monotonic() + reply.waited_ms / 1000
        client.sleep_until(due)
        client.start(reply.status, reply.headers, length)
        for delay, piece in reply.pieces():
            due += delay / 1000
            client.sleep_until(due)
            client.write(piece)
    elif began:
        client.start(reply.status, _without_waiting(reply), length, reply.body)
    if whole:
        client.finish()
    elif reply.ending == ABANDONED and (paced or not retried):
        # The client gave up by its own timeout, and must do so again to raise the same error.
        client.wait_for_leaving(max(2 * reply.milliseconds / 1000, 1) + 1)


def tunnel(client: socket.socket, provider: socket.socket) -> None:
    """Carries bytes both ways until either end closes."""
    other_end = {client: provider, provider: client}
    with selectors.DefaultSelector() as selector, suppress(OSError):
        for end in other_end:
            selector.register(end, selectors.EVENT_READ, end)
        while True:
            for key, _ in selector.select():
                source = key.data
                # Bytes on a TLS socket need not be data, and waiting for some would hold up the other direction.
                source.setblocking(False)
                try:
                    data = source.recv(PIECE_BYTES)
                except (ssl.SSLWantReadError, BlockingIOError):
                    continue
                finally:
                    source.setblocking(True)
                if not data:
                    return
                other_end[source].sendall(data)


def _without_waiting(reply: Reply) -> Headers:
    """Gives the reply's headers, with one that keeps a client from sleeping before it retries."""
    if reply.status not in (408, 409, 429) and reply.status < 500:
        return reply.headers
    # OpenAI's and Anthropic's clients obey this header before any other.
    return (*end_to_end(reply.headers, "retry-after-ms"), ("retry-after-ms", "1"))
