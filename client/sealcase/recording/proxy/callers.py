"""Keeps this machine's other users from the proxy's ports, by asking Linux whose socket is at the other end.

A login would not do: a client that the tracer diverts doesn't know that it talks to a proxy.
"""

import os
import socket
import struct
from contextlib import suppress
from typing import NamedTuple

# From `linux/netlink.h`, `linux/sock_diag.h` and `linux/inet_diag.h`.
_NETLINK_SOCK_DIAG = 4
_BY_FAMILY = 20
_REQUEST = 1
_ANY = 0xFFFFFFFF
_QUESTION = struct.Struct("=IHH8x BB2xI 2s2s16s16s4xII")
_ANSWER = struct.Struct("=4xH10x 64xII")


class _Owner(NamedTuple):
    uid: int
    inode: int
    """It is 0 once the socket is closed, and then `uid` says nothing."""


def is_ours(connection: socket.socket, *, if_closed: bool) -> bool:
    """Tells whether a caller is this user, root, or a process of the run. Where the kernel won't say, it passes."""
    try:
        owner = _owner_of_peer(connection)
    except OSError:
        return if_closed
    if owner is None:
        return True
    if not owner.inode:
        return if_closed
    return owner.uid in (os.geteuid(), 0) or _is_held_by_descendant(owner.inode)


def _owner_of_peer(connection: socket.socket) -> _Owner | None:
    """Raises `OSError` if the peer has reset the connection."""
    family = connection.family
    peer, own = connection.getpeername(), connection.getsockname()
    ends = (
        peer[1].to_bytes(2),
        own[1].to_bytes(2),
        socket.inet_pton(family, peer[0]),
        socket.inet_pton(family, own[0]),
    )
    question = _QUESTION.pack(_QUESTION.size, _BY_FAMILY, _REQUEST, family, socket.IPPROTO_TCP, _ANY, *ends, _ANY, _ANY)
    # Other systems have no AF_NETLINK.
    with suppress(AttributeError, OSError, struct.error):
        with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, _NETLINK_SOCK_DIAG) as kernel:
            kernel.send(question)
            kind, uid, inode = _ANSWER.unpack_from(kernel.recv(4096, socket.MSG_DONTWAIT))
        if kind == _BY_FAMILY:
            return _Owner(uid, inode)
    # The kernel gives the same error for a socket that has just gone as for a question that it doesn't know.
    connection.getpeername()
    return None


def _is_held_by_descendant(inode: int) -> bool:
    """A run as root may take on another user, as apt does for its downloads."""
    # It is slow to import.
    import psutil

    for process in psutil.Process().children(recursive=True):
        with suppress(OSError), os.scandir(f"/proc/{process.pid}/fd") as descriptors:
            for descriptor in descriptors:
                with suppress(OSError):
                    if os.readlink(descriptor) == f"socket:[{inode}]":
                        return True
    return False
