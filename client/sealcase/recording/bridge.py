"""Let a command inside a bubblewrap sandbox without a network reach the proxy, and nothing else.

A socket stays in the network namespace where it was made. So while bubblewrap holds the command back, a listener is
made on the sandbox's own loopback and handed out to the proxy. No program of ours runs inside, and no file is mounted.
"""

import json
import os
import select
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Final, Self

from sealcase.errors import SealcaseError
from sealcase.recording.proxy import Proxy

PORT: Final = 28417
"""Every sandbox has its own loopback, so all use one port, below the range that the kernel gives out."""
_SECONDS = 30


class Bridge:
    """Start bwrap with `arguments` and `pass_fds`, and then call `connect`. One bridge serves one sandbox.

    bubblewrap also lets the command go when the bridge is closed, so after a failed `connect`, kill it first.
    """

    def __init__(self, proxy: Proxy, port: int = PORT) -> None:
        self.port = port
        self._proxy = proxy
        self._info, told = os.pipe()
        held, self._release = os.pipe()
        self._open = {self._info, told, held, self._release}
        self.pass_fds = (told, held)
        self.arguments = ("--info-fd", str(told), "--block-fd", str(held))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def connect(self) -> int:
        """Give the proxy a listener in the sandbox, and let the command start. Returns the sandbox's first pid."""
        self._close(*self.pass_fds)
        pid = self._sandbox_pid()
        self._proxy.adopt(listener_in(pid, self.port))
        with suppress(BrokenPipeError):
            os.write(self._release, b"\n")
        return pid

    def close(self) -> None:
        self._close(*self._open)

    def _sandbox_pid(self) -> int:
        told = b""
        poll = select.poll()
        poll.register(self._info, select.POLLIN)
        while poll.poll(_SECONDS * 1000) and (more := os.read(self._info, 4096)):
            told += more
            with suppress(ValueError):
                return int(json.loads(told)["child-pid"])
        raise SealcaseError("bubblewrap made no sandbox, so the recording can't be served inside it")

    def _close(self, *descriptors: int) -> None:
        for descriptor in self._open.intersection(descriptors):
            self._open.remove(descriptor)
            os.close(descriptor)


def listener_in(pid: int, port: int = PORT) -> socket.socket:
    """A socket that listens on 127.0.0.1 in the network namespace of `pid`, a process in a sandbox that we started."""
    ours, theirs = socket.socketpair()
    with ours, theirs:
        script = Path(__file__).with_name("bridge_listener.py")
        command = [sys.executable, "-I", "-S", str(script), str(pid), str(port), str(theirs.fileno())]
        try:
            done = subprocess.run(
                command, pass_fds=[theirs.fileno()], stdin=subprocess.DEVNULL, capture_output=True, timeout=_SECONDS
            )
        except subprocess.TimeoutExpired:
            raise SealcaseError(f"the recording can't be served in the sandbox: no listener in {_SECONDS} s") from None
        if done.returncode:
            reason = done.stderr.decode(errors="replace").strip()
            raise SealcaseError(f"the recording can't be served in the sandbox: {reason}")
        descriptor = socket.recv_fds(ours, 16, 1)[1][0]
    os.set_inheritable(descriptor, False)
    return socket.socket(fileno=descriptor)
