"""Sends live calls to the providers, through the user's own proxy and certificates."""

import socket
import ssl
import threading
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import SplitResult, urlsplit
from weakref import WeakSet

from sealcase.recording.calls import Headers
from sealcase.recording.origins import Origin, address_of
from sealcase.recording.proxy import users_proxy
from sealcase.recording.proxy.secure_proxy import behind_plain_socket
from sealcase.recording.proxy.trust import users_trust
from sealcase.recording.variables import Route

if TYPE_CHECKING:
    from sealcase.transport import Pool

MAX_CONNECTIONS = 512
PIECE_BYTES = 1 << 18
_CONNECT_SECONDS = 30.0


class LiveReply(NamedTuple):
    """Holds a provider's reply, whose body is still to come."""

    status: int
    headers: Headers
    length: int | None
    pieces: Iterator[bytes]
    """Each piece as soon as it arrives, still encoded. It raises if the body is cut short."""


class Upstreams:
    """Keeps a pool of connections for each route. urllib3 is imported with the first, so a replay never loads it."""

    def __init__(self, environ: Mapping[str, str]) -> None:
        self._environ = environ
        self._lock = threading.Lock()
        self._pools: dict[str, Pool] = {}
        self._tunnels: WeakSet[socket.socket] = WeakSet()
        self._tls: ssl.SSLContext | None = None
        self._closed = False
        self.is_offline = False
        """Set for a command in a sandbox, which no tunnel may lead out of."""
        self.reached: set[str] = set()
        """The addresses that live calls may have used, each as `host:port`."""

    @contextmanager
    def send(self, route: Route, method: str, target: str, headers: Headers, body: bytes) -> Iterator[LiveReply]:
        """Sends a request once, and waits without a limit: retries and patience are the client's to decide."""
        from sealcase.transport import plain_errors

        def pieces() -> Iterator[bytes]:
            with plain_errors():
                while piece := response.read1(PIECE_BYTES):
                    yield piece

        # Without an Accept-Encoding header this asks for `identity`, and a reply must be read to be masked.
        response = self._pool(route).request(method, *_addressed(route, target, headers), body or None)
        # A reply that was read to its end has given its connection back. Any other's is closed.
        with closing(response):
            yield LiveReply(response.status, tuple(response.headers.items()), response.length_remaining, pieces())

    def upgrade(self, route: Route, method: str, target: str, headers: Headers) -> socket.socket:
        """Sends the head of a request, and returns the socket for the caller to use and close."""
        if self.is_offline:
            raise ConnectionRefusedError("a rerun has no network")
        return self._pool(route).upgrade(method, *_addressed(route, target, headers))

    def connect(self, origin: Origin, *, directly: bool = False) -> socket.socket:
        """Opens a tunnel to a server, through the user's proxy unless `directly`. The caller closes it."""
        if self.is_offline:
            raise ConnectionRefusedError("a rerun has no network")
        proxy = None if directly else self._proxy_for(origin, is_whole_server=True)
        return self._connect(origin, proxy)

    def _connect(self, origin: Origin, proxy: SplitResult | None) -> socket.socket:
        tunnel = self._dial_proxy(proxy) if proxy else _dial(origin.host, origin.port)
        try:
            with self._lock:
                if self._closed:
                    raise ConnectionAbortedError("the run has ended")
                self._tunnels.add(tunnel)
            if proxy:
                users_proxy.ask_for_tunnel(tunnel, proxy, origin)
        except OSError:
            tunnel.close()
            raise
        tunnel.settimeout(None)
        return tunnel

    def _dial_proxy(self, proxy: SplitResult) -> socket.socket:
        host = proxy.hostname or ""
        connection = _dial(host, users_proxy.port_of(proxy))
        if proxy.scheme != "https":
            return connection
        return behind_plain_socket(connection, host, self._make_tls())

    def close(self) -> None:
        """Closes every connection, which wakes each thread that still waits for a provider."""
        with self._lock:
            self._closed = True
            for pool in self._pools.values():
                pool.close()
            for tunnel in self._tunnels:
                with suppress(OSError):
                    tunnel.shutdown(socket.SHUT_RDWR)

    def _pool(self, route: Route) -> "Pool":
        from sealcase.transport import Pool

        with self._lock:
            if self._closed:
                raise ConnectionAbortedError("the run has ended")
            if route.name not in self._pools:
                proxy = self._proxy_for(route.origin, is_whole_server=route.is_whole_server)
                dial = None
                # urllib3 would need another library for SOCKS.
                if proxy and users_proxy.is_socks(proxy):
                    dial = partial(self._connect, route.origin, proxy)
                    proxy = None
                elif proxy and proxy.scheme == "https":
                    dial = partial(self._dial_proxy, proxy)
                self._pools[route.name] = Pool(
                    urlsplit(route.upstream),
                    proxy,
                    self._make_tls,
                    connect_seconds=_CONNECT_SECONDS,
                    size=MAX_CONNECTIONS,
                    before_connecting=self._note_addresses,
                    dial=dial,
                )
            return self._pools[route.name]

    def _note_addresses(self, host: str, port: int) -> None:
        # Behind a SOCKS proxy, this machine may be unable to look the host up.
        with suppress(socket.gaierror):
            for *_, (address, *_) in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM):
                self.reached.add(address_of(str(address), port))

    def _proxy_for(self, origin: Origin, *, is_whole_server: bool) -> SplitResult | None:
        # A client that was diverted on its way to this machine had passed the user's proxy by.
        if is_whole_server and origin.is_loopback:
            return None
        return users_proxy.chosen_for(origin, self._environ)

    def _make_tls(self) -> ssl.SSLContext:
        if self._tls is None:
            self._tls = users_trust(self._environ)
        return self._tls


def _dial(host: str, port: int) -> socket.socket:
    connection = socket.create_connection((host, port), _CONNECT_SECONDS)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return connection


def _addressed(route: Route, target: str, headers: Headers) -> tuple[str, Headers]:
    """Adds the path, the query and the login of the route's upstream to a request's target and headers."""
    from sealcase.transport import basic_login

    if route.is_whole_server:
        return target, headers
    address = urlsplit(route.upstream)
    # Vercel's client expects the version in its base URL, and Anthropic's own does not.
    if route.upstream == route.provider.address and target.startswith("/messages"):
        target = "/v1" + target
    path = address.path + target.removeprefix(route.provider.version)
    if address.query:
        separator = "&" if "?" in path else "?"
        path += separator + address.query
    if address.username and not any(name.lower() == "authorization" for name, _ in headers):
        headers += (("Authorization", basic_login(address)),)
    return path, headers
