"""Speaks TLS to a user's `https://` proxy, behind a plain socket that serves as one to an `http://` proxy would.

A TLS socket can't carry another TLS connection, and two threads may not read and write it at once. Our tunnels do both.
"""

import select
import socket
import ssl
import threading
from contextlib import suppress

_PIECE_BYTES = 1 << 18
_LAST_SECONDS = 30.0
_NOT_YET = (ssl.SSLWantReadError, ssl.SSLWantWriteError, BlockingIOError)


def behind_plain_socket(connection: socket.socket, host: str, trust: ssl.SSLContext) -> socket.socket:
    """Takes a connection to the proxy over, and verifies the proxy. Closing the result closes that connection."""
    timeout = connection.gettimeout()
    try:
        secure = trust.wrap_socket(connection, server_hostname=host)
    except ssl.SSLError as error:
        raise ConnectionRefusedError(f"TLS to your proxy failed: {error}") from None
    plain, inner = socket.socketpair()
    plain.settimeout(timeout)
    threading.Thread(target=_carry, args=(inner, secure), name="sealcase-proxy-tls", daemon=True).start()
    return plain


class _Direction:
    """Holds at most one piece on its way from one socket to the other."""

    def __init__(self, source: socket.socket, target: socket.socket) -> None:
        self.source = source
        self.target = target
        self.piece = b""
        self.has_ended = False

    @property
    def wants_more(self) -> bool:
        return not (self.piece or self.has_ended)

    def advance(self) -> bool:
        """Moves what it can without waiting, and tells whether that was anything."""
        with suppress(*_NOT_YET):
            if self.wants_more:
                self.piece = self.source.recv(_PIECE_BYTES)
                self.has_ended = not self.piece
            if self.piece:
                self.piece = self.piece[self.target.send(self.piece) :]
                return True
        return False


def _carry(inner: socket.socket, secure: ssl.SSLSocket) -> None:
    """Goes on after our side has finished sending, since it may still wait for the answer."""
    requests = _Direction(inner, secure)
    replies = _Direction(secure, inner)
    with inner, secure, suppress(OSError):
        inner.setblocking(False)
        secure.setblocking(False)
        while True:
            has_moved = requests.advance() | replies.advance()
            if replies.has_ended:
                return
            if has_moved:
                continue
            ready = select.poll()
            for reading, writing in ((requests, replies), (replies, requests)):
                to_read = select.POLLIN if reading.wants_more else 0
                to_write = select.POLLOUT if writing.piece else 0
                ready.register(reading.source, to_read | to_write)
            if any(events & (select.POLLHUP | select.POLLERR) for _, events in ready.poll()):
                _finish(requests, replies)
                return


def _finish(*directions: _Direction) -> None:
    """Passes on what a side that has hung up left unread."""
    for direction in directions:
        direction.source.setblocking(False)
        direction.target.settimeout(_LAST_SECONDS)
        with suppress(OSError):
            while direction.advance():
                pass
