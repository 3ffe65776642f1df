"""Diverts a recorded run's connections to the recording proxy, for the clients that would never ask a proxy.

Those are all clients of a server on loopback, and some of any server, such as Node's `fetch`. The proxy chooses which.
"""

import ipaddress
import os
import socket
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import msgspec

from sealcase.capture.trace.thread import Arguments, Thread

# On x86-64, a function may keep values in the 128 bytes below its stack pointer.
_BELOW_RED_ZONE = 160
_LISTENING = "0A"
_IPV4_ADDRESS_SIZE = 16
_IPV6_ADDRESS_SIZE = 28


class Listener(NamedTuple):
    host: str
    port: int
    inode: int


class Diverter:
    """`line` is the descriptor of a socket on which the proxy answers."""

    def __init__(self, line: int) -> None:
        self._line = line
        self._network = os.readlink("/proc/self/ns/net")

    def divert(self, thread: Thread, arguments: Arguments, host: str, port: int, name: str | None) -> None:
        """Points a `connect` that is about to be made at the proxy, if the proxy wants it."""
        if thread.protocol(arguments[0]) != "TCP" or os.readlink(f"/proc/{thread.tid}/ns/net") != self._network:
            return
        address = ipaddress.ip_address(host)
        # A client must still be refused where nobody listens, since it then tries the host's next address.
        if (address.is_loopback or address.is_unspecified) and not _is_listened_on(host, port):
            return
        proxy_port = self._ask(host, port, name)
        if proxy_port is None:
            return
        family = thread.read(arguments[1], 2)
        if int.from_bytes(family, sys.byteorder) == socket.AF_INET:
            diverted = (family + proxy_port.to_bytes(2) + socket.inet_aton("127.0.0.1")).ljust(
                _IPV4_ADDRESS_SIZE, b"\0"
            )
        else:
            loopback = ipaddress.IPv6Address("::1" if address.version == 6 else "::ffff:127.0.0.1")
            diverted = (family + proxy_port.to_bytes(2) + bytes(4) + loopback.packed).ljust(_IPV6_ADDRESS_SIZE, b"\0")
        # The program's own copy of the address may be shared with other threads, so ours goes on this one's stack.
        place = thread.stack_pointer() - _BELOW_RED_ZONE
        try:
            thread.write(place, diverted)
        except OSError:
            return
        thread.set_argument(1, place)
        noted = thread.on_return

        def on_return(result: int) -> None:
            thread.set_argument(1, arguments[1])
            if noted:
                noted(result)

        thread.on_return = on_return

    def _ask(self, host: str, port: int, name: str | None) -> int | None:
        with suppress(OSError, msgspec.DecodeError):
            os.write(self._line, msgspec.msgpack.encode((host, port, name)))
            return msgspec.msgpack.decode(os.read(self._line, 16), type=int) or None
        return None


def listeners(pid: int | str = "self") -> Iterator[Listener]:
    """Yields the TCP sockets that listen in a process's network namespace."""
    for table in ("tcp", "tcp6"):
        with suppress(FileNotFoundError), open(f"/proc/{pid}/net/{table}", encoding="ascii") as lines:
            next(lines)
            for fields in map(str.split, lines):
                # The kernel lists the listeners first.
                if fields[3] != _LISTENING:
                    break
                digits, port = fields[1].split(":")
                words = (int(digits[start : start + 8], 16) for start in range(0, len(digits), 8))
                address = ipaddress.ip_address(b"".join(word.to_bytes(4, sys.byteorder) for word in words))
                yield Listener(str(getattr(address, "ipv4_mapped", None) or address), int(port, 16), int(fields[9]))


def _is_listened_on(host: str, port: int) -> bool:
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    serving = {host, "::"} if ":" in host else {host, "::", "0.0.0.0"}
    return any(listener.port == port and listener.host in serving for listener in listeners())
