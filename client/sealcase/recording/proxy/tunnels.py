"""Carries the bytes of a connection that is not recorded, as they are."""

import socket
import threading
from collections.abc import Callable
from contextlib import suppress

from sealcase.recording.proxy.openings import peek
from sealcase.recording.proxy.upstream import PIECE_BYTES


def carry(client: socket.socket, server: socket.socket, until: Callable[[bytes], bool] | None = None) -> bool:
    """Carries bytes both ways, and passes on the end of each direction by itself.

    If `until` is true of something that the client sends, that stays in its socket, the server is left, and the result
    is True.
    """
    taken_back = threading.Event()

    def carry_replies() -> None:
        with suppress(OSError):
            while data := server.recv(PIECE_BYTES):
                client.sendall(data)
        if not taken_back.is_set():
            with suppress(OSError):
                client.shutdown(socket.SHUT_WR)

    replies = threading.Thread(target=carry_replies, name="sealcase-tunnel", daemon=True)
    replies.start()
    ending = socket.SHUT_RDWR
    with suppress(OSError):
        while True:
            if until and until(peek(client)):
                taken_back.set()
                break
            data = client.recv(PIECE_BYTES)
            if not data:
                # The client may still wait for the answer.
                ending = socket.SHUT_WR
                break
            server.sendall(data)
    with suppress(OSError):
        server.shutdown(ending)
    replies.join()
    return taken_back.is_set()
