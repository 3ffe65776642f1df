"""Reads the calls that name a socket's address.

To learn the names of hosts, it also watches what a thread next says to a name server or a proxy. Nothing but those
names is kept.
"""

import errno
import ipaddress
import os
import re
import socket
import struct
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from sealcase.capture.trace.diversion import Diverter, listeners
from sealcase.capture.trace.host_names import names_in_hosts_file, proxy_target, read_dns_message
from sealcase.capture.trace.paths import PathResolver
from sealcase.capture.trace.socket_log import ANY_PORT, DNS_PORT
from sealcase.capture.trace.thread import Arguments, Thread
from sealcase.capture.trace.trace import Trace
from sealcase.format.text import from_bytes
from sealcase.host.files import read_portable_text
from sealcase.host.network_cards import is_this_machine
from sealcase.host.ptrace.syscalls import Architecture
from sealcase.host.ptrace.tracee import Syscall, as_int, borrow_descriptor

# The C library asks these about users and hosts, or logs to them, and does without them.
_OPTIONAL = ("/var/run/nscd/", "/run/nscd/", "/run/systemd/", "/dev/log", "/var/lib/sss/")
# Python defines it only on Linux.
_AF_NETLINK = 16
_MAX_ADDRESS = 128
_MAX_MESSAGE = 4096
_CALLS_WATCHED = 100
# From `net/tcp_states.h`.
_TCP_CLOSE = 7
_POINTER_AND_SIZE = struct.Struct("qQ")
_VECTOR_IN_MESSAGE = 16


class SocketCalls:
    def __init__(
        self,
        trace: Trace,
        resolver: PathResolver,
        architecture: Architecture,
        environ: Mapping[str, str],
        proxy_line: int | None,
    ) -> None:
        self._diverter = None if proxy_line is None else Diverter(proxy_line)
        self._has_resolved = False
        """Whether the run has asked anyone for a host's address."""
        self._files = trace.files
        self._log = trace.sockets
        self._callers = trace.timeline.callers
        self._resolver = resolver
        self._call_names = {number: name for name, number in architecture.numbers.items()}
        self._proxy_ports = set(_proxy_ports(environ))
        self._log.host_names.update(reversed(list(names_in_hosts_file())))

    def bind(self, thread: Thread, arguments: Arguments) -> None:
        address = self._address(thread, arguments[1], arguments[2])

        def on_return(result: int) -> None:
            if result != 0 or address is None:
                return
            if isinstance(address, str):
                self._log.bound.add(address)
                if address.startswith("/"):
                    self._files.make(address)
            elif address[1]:
                self._log.bound.add(str(address[1]))
            else:
                self._note_chosen_port(thread, arguments[0], if_unknown=ANY_PORT)

        thread.on_return = on_return

    def listen(self, thread: Thread, arguments: Arguments) -> None:
        """A socket that was never bound gets its port here."""
        thread.on_return = lambda _: self._note_chosen_port(thread, arguments[0], if_unknown=None)

    def _note_chosen_port(self, thread: Thread, descriptor: int, if_unknown: str | None) -> None:
        with _borrowed(thread, descriptor) as own:
            if own is None:
                if if_unknown:
                    self._log.bound.add(if_unknown)
                elif self._diverter:
                    # The run's own servers must never be diverted, so here a slower way is worth its time.
                    inode = os.stat(f"/proc/{thread.tid}/fd/{as_int(descriptor)}").st_ino
                    self._log.bound.update(str(each.port) for each in listeners(thread.tid) if each.inode == inode)
            elif own.family in (socket.AF_INET, socket.AF_INET6):
                self._log.bound.add(str(own.getsockname()[1]))

    def connect(self, thread: Thread, arguments: Arguments) -> None:
        address = self._address(thread, arguments[1], arguments[2])
        descriptor = as_int(arguments[0])
        self._reach(thread, descriptor, address)
        if not isinstance(address, tuple):
            return
        host, port = address
        if port not in (0, DNS_PORT) and not is_this_machine(host) and thread.protocol(descriptor) == "UDP":
            thread.on_return = lambda _: self._note_route(thread, descriptor, host)
        if self._diverter:
            is_own = str(port) in self._log.bound and is_this_machine(host)
            if port not in (0, DNS_PORT, *self._proxy_ports) and not is_own:
                name = self._log.host_names.get(host, "" if self._has_resolved else None)
                self._diverter.divert(thread, arguments, host, port, name)

    def sendto(self, thread: Thread, arguments: Arguments) -> None:
        address = self._address(thread, arguments[4], arguments[5])
        if isinstance(address, tuple) and address[1] == DNS_PORT:
            self._note_dns(thread.read(arguments[1], min(arguments[2], _MAX_MESSAGE)))
        self._reach(thread, as_int(arguments[0]), address)

    def _reach(self, thread: Thread, descriptor: int, address: str | tuple[str, int] | None) -> None:
        if isinstance(address, str):
            if address.startswith(_OPTIONAL) and os.path.exists(address):
                self._has_resolved = True
            if not address.startswith(_OPTIONAL) and address not in self._files.written:
                thread.on_return = lambda result: self._note_local(address) if result >= 0 else None
            return
        if address is None:
            return
        if thread.process.tests.launch is not None:
            self._callers[thread.process.tests.launch] = time.time_ns()
        host, port = address
        text = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
        if port == DNS_PORT:
            self._has_resolved = True
            self._watch(thread, descriptor, self._note_dns)
        elif port in self._proxy_ports:
            self._watch(thread, descriptor, lambda request: self._note_proxied(thread, text, request))
        # With port 0, the C library only asks the kernel for a route. A resolver on loopback still asks the network.
        if port == DNS_PORT or (port and not is_this_machine(host)):
            self._log.remote[text] = None
        elif port and text not in self._log.local:

            def on_return(result: int) -> None:
                if (result >= 0 or result == -errno.EINPROGRESS) and _is_answered(thread, descriptor, port):
                    self._note_local(text)

            thread.on_return = on_return

    def _note_route(self, thread: Thread, descriptor: int, host: str) -> None:
        """Connecting such a socket sends nothing, so that is how programs ask for this machine's address."""
        with _borrowed(thread, descriptor) as own:
            if own:
                self._log.routes.setdefault(host, own.getsockname()[0])

    def _note_local(self, address: str) -> None:
        self._log.local[address] = None

    def _address(self, thread: Thread, pointer: int, size: int) -> str | tuple[str, int] | None:
        """Returns a Unix socket's path or name, or a host and a port."""
        raw = thread.read(pointer, min(max(as_int(size), 0), _MAX_ADDRESS))
        family = int.from_bytes(raw[:2], "little")
        port = int.from_bytes(raw[2:4], "big")
        if family in (socket.AF_INET, socket.AF_INET6, _AF_NETLINK):
            self._log.used_addresses = True
        if family == socket.AF_INET and len(raw) >= 8:
            return socket.inet_ntoa(raw[4:8]), port
        if family == socket.AF_INET6 and len(raw) >= 24:
            address = ipaddress.IPv6Address(raw[8:24])
            return str(address.ipv4_mapped or address), port
        if family != socket.AF_UNIX or len(raw) < 3:
            return None
        if raw[2] == 0:
            return "@" + from_bytes(raw[3:].rstrip(b"\0"))
        spelled = from_bytes(raw[2:].partition(b"\0")[0])
        if spelled.startswith(_OPTIONAL):
            return spelled
        return self._resolver.resolve(os.path.join(thread.path(0), spelled), thread.tid)[0]

    def _watch(self, thread: Thread, descriptor: int, on_message: Callable[[bytes], None]) -> None:
        """Shows `on_message` what a thread sends and receives on a socket during its next few calls."""
        calls_left = _CALLS_WATCHED

        def on_call(call: Syscall) -> None:
            nonlocal calls_left
            calls_left -= 1
            name = self._call_names.get(call.number, "")
            is_on_socket = as_int(call.arguments[0]) == descriptor
            if not calls_left or (is_on_socket and name == "close"):
                thread.on_call = None
            elif is_on_socket and name in ("write", "writev", "sendto", "sendmsg", "sendmmsg"):
                on_message(_message(thread, name, call.arguments))
            elif is_on_socket and name in ("read", "recvfrom", "recvmsg"):
                thread.on_return = lambda size: on_message(_message(thread, name, call.arguments)[: max(size, 0)])

        thread.on_call = on_call

    def _note_dns(self, message: bytes) -> None:
        name, addresses = read_dns_message(message)
        if name:
            self._log.looked_up[name] = None
            self._log.host_names.update(dict.fromkeys(addresses, name))

    def _note_proxied(self, thread: Thread, proxy: str, request: bytes) -> None:
        thread.on_call = None
        target = proxy_target(request)
        if target:
            self._log.proxied.setdefault(proxy, {})[target] = None


def _message(thread: Thread, call: str, arguments: Arguments) -> bytes:
    """Returns the start of the first buffer that a call sends from or receives into."""
    pointer, size = arguments[1:3]
    if call.endswith("msg"):
        pointer, _ = _pointer_and_size(thread, pointer + _VECTOR_IN_MESSAGE)
    if call.endswith(("msg", "writev")):
        pointer, size = _pointer_and_size(thread, pointer)
    return thread.read(pointer, min(max(size, 0), _MAX_MESSAGE))


def _pointer_and_size(thread: Thread, address: int) -> tuple[int, int]:
    raw = thread.read(address, _POINTER_AND_SIZE.size)
    return _POINTER_AND_SIZE.unpack(raw.ljust(_POINTER_AND_SIZE.size, b"\0"))


@contextmanager
def _borrowed(thread: Thread, descriptor: int) -> Iterator[socket.socket | None]:
    """Gives a second descriptor for a thread's socket, or None where the kernel or a container refuses that."""
    try:
        own = borrow_descriptor(thread.pid, as_int(descriptor))
    except OSError:
        yield None
        return
    try:
        borrowed = socket.socket(fileno=own)
    except OSError:
        os.close(own)
        yield None
        return
    with borrowed:
        yield borrowed


def _is_answered(thread: Thread, descriptor: int, port: int) -> bool:
    """Tells whether anyone listens on a loopback port. A call that doesn't wait for a reply succeeds regardless."""
    with _borrowed(thread, descriptor) as own:
        if own and own.proto == socket.IPPROTO_TCP:
            # On loopback, a refusal has arrived by the time that the call returns.
            return own.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 1)[0] != _TCP_CLOSE
        tables = ("udp", "udp6") if own else ("tcp", "tcp6", "udp", "udp6")
    listening = rf"(?m)^ *\d+: \w+:{port:04X} 0+:0000 "
    return any(re.search(listening, read_portable_text(f"/proc/{thread.tid}/net/{table}")) for table in tables)


def _proxy_ports(environ: Mapping[str, str]) -> Iterator[int]:
    for name, value in environ.items():
        if name.lower() in ("http_proxy", "https_proxy", "all_proxy") and value:
            port = re.search(r":(\d{1,5})/?\Z", value)
            yield int(port[1]) if port else 80
