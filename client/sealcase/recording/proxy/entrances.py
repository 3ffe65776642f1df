"""Takes each connection to the proxy, and either opens it for a `Handler` or tunnels it.

A client arrives in one of two ways. It may use the proxy's own port, through a base URL variable or as its HTTP proxy.
Or it believes that it talks to its server: the tracer diverted it, or a sandbox has no other server at that address.
"""

import select
import socket
import ssl
from pathlib import Path
from typing import TYPE_CHECKING

from sealcase.recording.origins import Origin, origin_of
from sealcase.recording.providers import is_model_servers_path
from sealcase.recording.proxy.handler import Handler
from sealcase.recording.proxy.openings import hello_from, is_tls, peek, request_in
from sealcase.recording.proxy.session import Session
from sealcase.recording.proxy.tunnels import carry

if TYPE_CHECKING:
    from sealcase.recording.proxy.authority import Authority

# Some servers speak first, such as MySQL's. An HTTP client seldom waits this long, and is still recorded if it does.
_SILENCE_SECONDS = 0.05
_ESTABLISHED = b"HTTP/1.1 200 Connection established\r\n\r\n"
_UNREACHABLE = b"HTTP/1.1 502 Bad Gateway\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"


class Entrances:
    """Serves connections, each on the thread that brings it."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._tls: tuple[Authority, Path] | None = None

    def open_tls_with(self, authority: "Authority", scratch: Path) -> None:
        self._tls = (authority, scratch)

    def at_own_port(self, client: socket.socket) -> None:
        asked = Handler(client, self._session).asked_to_connect
        if asked is None:
            return
        traffic = self._session.traffic
        if not traffic.opens(asked):
            self._tunnel_asked(client, asked)
            return
        client.sendall(_ESTABLISHED)
        hello = hello_from(client)
        if hello is None:
            # Some clients tunnel plain HTTP too.
            if request_in(peek(client)):
                Handler(client, self._session, asked._replace(scheme="http"))
                return
        elif hello.speaks_http_1:
            self._open_tls(client, asked)
            return
        self._tunnel_asked(client, asked, is_established=True)

    def in_place_of(self, server: Origin, client: socket.socket) -> None:
        """Serves a client that connected to `server`, which is an IP address."""
        session = self._session
        if not session.replayer and not _readable([client], _SILENCE_SECONDS) and self._server_speaks(client, server):
            return
        hello = hello_from(client)
        if hello:
            origin = origin_of(f"https://{hello.host}:{server.port}") or server._replace(scheme="https")
            if hello.speaks_http_1 and session.traffic.opens(origin):
                session.traffic.note_direct(origin, server)
                self._open_tls(client, origin)
                return
        # One connection may carry both a model's calls and other requests, so each request is judged by itself.
        while data := peek(client):
            claimed = self._claimed(server, data)
            if claimed:
                session.traffic.note_direct(claimed, server)
                if Handler(client, session, claimed, once=True).close_connection:
                    return
            elif session.replayer or not self._pass_on(client, server, data):
                return

    def _server_speaks(self, client: socket.socket, server: Origin) -> bool:
        """Waits for either side's first bytes. If they are the server's, tunnels the connection and returns True."""
        with self._session.upstreams.connect(server, directly=True) as upstream:
            if upstream not in _readable([client, upstream], None):
                return False
            self._session.traffic.note_passed(server, speaks_http=False)
            carry(client, upstream)
            return True

    def _claimed(self, server: Origin, data: bytes) -> Origin | None:
        """Returns the origin of the request with which `data` begins, if it is to be recorded."""
        request = request_in(data)
        if request is None or not request.target.startswith("/"):
            return None
        named = origin_of(f"http://{request.host}")
        if named and named.port == server.port and self._session.traffic.opens(named):
            return named
        if self._session.traffic.opens(server):
            return server
        if server.is_loopback and is_model_servers_path(request.method, request.target.partition("?")[0]):
            return server
        return None

    def _pass_on(self, client: socket.socket, server: Origin, first: bytes) -> bool:
        """Tunnels a diverted client. Returns True if it then begins a request that is to be recorded."""
        speaks_http = request_in(first) is not None
        self._session.traffic.note_passed(server, speaks_http=speaks_http or is_tls(first))
        with self._session.upstreams.connect(server, directly=True) as upstream:
            if not speaks_http:
                return carry(client, upstream)
            return carry(client, upstream, until=lambda data: self._claimed(server, data) is not None)

    def _open_tls(self, client: socket.socket, origin: Origin) -> None:
        assert self._tls, "no host is opened without an authority"
        authority, scratch = self._tls
        self._session.traffic.note_opened(origin)
        try:
            # TLS takes its socket over, and the proxy needs the first one to end the connection with.
            secure = authority.context_for(origin.host, scratch).wrap_socket(client.dup(), server_side=True)
        except ssl.SSLError as error:
            if "ALERT" in (error.reason or ""):
                self._session.traffic.note_distrust(origin)
            return
        with secure:
            Handler(secure, self._session, origin)

    def _tunnel_asked(self, client: socket.socket, origin: Origin, *, is_established: bool = False) -> None:
        try:
            self._session.traffic.note_tunnel(origin)
            upstream = self._session.upstreams.connect(origin)
        except OSError:
            if not is_established:
                client.sendall(_UNREACHABLE)
            return
        with upstream:
            if not is_established:
                client.sendall(_ESTABLISHED)
            carry(client, upstream)


def _readable(sockets: list[socket.socket], seconds: float | None) -> list[socket.socket]:
    poll = select.poll()
    for each in sockets:
        poll.register(each, select.POLLIN)
    ready = {descriptor for descriptor, _ in poll.poll(None if seconds is None else seconds * 1000)}
    return [each for each in sockets if each.fileno() in ready]
