"""A network namespace with loopback alone. Agents run inside it, and the test's own servers listen in it."""

import os
import socket
import subprocess
import sys

# It keeps the namespace alive, and answers each host and port with a socket that listens there.
_HOLDER = """
import socket, sys
with socket.socket(fileno=int(sys.argv[1])) as line:
    line.send(b"ready")
    while address := line.recv(64):
        host, port = address.decode().split()
        with socket.create_server((host, int(port)), backlog=128) as listener:
            socket.send_fds(line, [b"."], [listener.fileno()])
"""
# Agents start login shells, which would otherwise pick up this machine's own variables.
_SET_UP = 'ip link set lo up && { [ ! -d /etc/profile.d ] || mount -t tmpfs none /etc/profile.d; } && exec "$@"'


class NoNamespace(Exception):
    pass


class Network:
    def __init__(self):
        self._line, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        as_root = os.geteuid() == 0
        unshare = ["unshare", "--net", "--mount", *([] if as_root else ["--map-root-user"])]
        with theirs:
            self._holder = subprocess.Popen(
                [*unshare, "sh", "-c", _SET_UP, "sh", sys.executable, "-I", "-c", _HOLDER, str(theirs.fileno())],
                env={"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"},
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                text=True,
            )
        if not self._line.recv(16):
            raise NoNamespace(f"no network namespace can be made here: {self._holder.communicate()[1].strip()}")
        self._enter = ["nsenter", f"--target={self._holder.pid}", "--net", "--mount"]
        if not as_root:
            self._enter += ["--user", "--preserve-credentials"]

    def listen(self, port=0, host="127.0.0.1"):
        """A socket that listens on the namespace's loopback, for a server in this process."""
        self._line.send(f"{host} {port}".encode())
        _, (descriptor,), _, _ = socket.recv_fds(self._line, 1, 1)
        return socket.socket(fileno=descriptor)

    def inside(self, command, folder):
        """The words that run a command in the namespace, and in that folder."""
        return [*self._enter, "env", f"--chdir={folder}", *map(str, command)]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._line.close()
        self._holder.communicate()
