"""Lets a command inside a sandbox without a network reach the proxy, and nothing else.

A socket stays in the network namespace where it was made. So while bubblewrap holds the command back, listeners are
made on the sandbox's own loopback and handed out over a Unix socket. No program of ours runs inside.
"""

import os
import socket
import subprocess
from collections.abc import Sequence
from typing import Final

from sealcase.errors import SealcaseError
from sealcase.host.helpers import helper_command
from sealcase.recording.origins import Origin, is_ip_address
from sealcase.recording.proxy import bridge_listener

PORT: Final = 28417
"""Every sandbox has its own loopback, so all use one port, below the range that the kernel gives out."""
OWN: Final = Origin("http", "127.0.0.1", PORT)
_SECONDS = 30


def stand_in_address(origin: Origin) -> Origin:
    """Returns where in a sandbox the proxy listens in a server's place. Every host's name leads to loopback there."""
    return Origin("http", origin.host if is_ip_address(origin.host) else "127.0.0.1", origin.port)


def allow_low_ports(pid: int) -> None:
    """Lets any process in a sandbox of ours listen on any port, as Docker does. No process gains a capability."""
    _run_helper(pid, [], failure="the run needs a port below 1024, and the sandbox can't be given one")


def listeners_in(pid: int, addresses: Sequence[Origin]) -> list[socket.socket]:
    """Makes sockets that listen in the network namespace of `pid`, a process in a sandbox of ours."""
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with ours, theirs:
        arguments = [str(theirs.fileno()), *(f"{address.host}:{address.port}" for address in addresses)]
        _run_helper(pid, arguments, [theirs.fileno()], failure="the recording can't be served in the sandbox")
        _, descriptors, _, _ = socket.recv_fds(ours, 16, len(addresses))
    for descriptor in descriptors:
        os.set_inheritable(descriptor, False)
    return [socket.socket(fileno=descriptor) for descriptor in descriptors]


def _run_helper(pid: int, arguments: Sequence[str], descriptors: Sequence[int] = (), *, failure: str) -> None:
    """Runs `bridge_listener` in the network namespace of `pid`. `failure` begins the message if that goes wrong."""
    command = helper_command(bridge_listener.__name__, pid, *arguments)
    try:
        done = subprocess.run(
            command, pass_fds=descriptors, stdin=subprocess.DEVNULL, capture_output=True, timeout=_SECONDS
        )
    except subprocess.TimeoutExpired:
        raise SealcaseError(f"{failure}: no answer in {_SECONDS} s") from None
    if done.returncode:
        raise SealcaseError(f"{failure}: {done.stderr.decode(errors='replace').strip()}")
