"""Runs as a helper, to make listeners in a sandbox's network namespace for its parent.

Its arguments are `PID CHANNEL_FD HOST:PORT...`. With the PID alone, it opens that network's ports below 1024 to all of
its processes instead. No file of the sandbox is used.
"""

import errno
import fcntl
import socket
import struct
import sys
import time
from contextlib import suppress

from sealcase.host.helpers import enter_namespace

_SIOCSIFADDR = 0x8916


def _add_address(host: str) -> None:
    """Gives the sandbox's loopback device a further address, at which the run knew a server."""
    if ":" in host:
        family = socket.AF_INET6
        request = struct.pack("16sIi", socket.inet_pton(family, host), 128, socket.if_nametoindex("lo"))
    else:
        family = socket.AF_INET
        packed = socket.inet_aton(host)
        request = struct.pack("16sH2x4s16x", f"lo:{packed.hex()}".encode(), family, packed)
    with socket.socket(family, socket.SOCK_DGRAM) as control, suppress(FileExistsError):
        fcntl.ioctl(control, _SIOCSIFADDR, request)


def _allow_low_ports() -> None:
    # The file stands for the network of whoever opens it, which by now is the sandbox's.
    with open("/proc/sys/net/ipv4/ip_unprivileged_port_start", "w") as setting:
        setting.write("0")


def _listen(address: str) -> socket.socket:
    host, _, port = address.rpartition(":")
    if not host.startswith("127.") and host not in ("::1", "::", "0.0.0.0"):
        _add_address(host)
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    deadline = time.monotonic() + 10
    while True:
        try:
            return socket.create_server((host, int(port)), family=family, backlog=512)
        except OSError as error:
            # bubblewrap names its child before that child has brought loopback up.
            if error.errno != errno.EADDRNOTAVAIL or time.monotonic() > deadline:
                raise
            time.sleep(0.002)


def main() -> None:
    try:
        enter_namespace(int(sys.argv[1]), "net")
        if len(sys.argv) == 2:
            _allow_low_ports()
            return
        listeners = [_listen(address) for address in sys.argv[3:]]
    except OSError as failure:
        sys.exit(str(failure))
    socket.send_fds(socket.socket(fileno=int(sys.argv[2])), [b"listeners"], [each.fileno() for each in listeners])
