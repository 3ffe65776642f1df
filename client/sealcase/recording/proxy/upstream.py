"""Sends live calls to the providers, through the user's own proxy and certificates."""

import ipaddress
import re
import socket
import ssl
import threading
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from typing import TYPE_CHECKING, Final, NamedTuple
from urllib import request as urllib_request
from urllib.parse import SplitResult, urlsplit
from weakref import WeakSet

from sealcase.recording.calls import Headers
from sealcase.recording.origins import Origin, is_loopback
from sealcase.recording.variables import Route

if TYPE_CHECKING:
    from sealcase.transport import Pool

MAX_CONNECTIONS = 512
PIECE_BYTES = 1 << 18
_CONNECT_SECONDS = 30.0
_MAX_PROXY_ANSWER = 1 << 16

REPLACING_VARIABLES: Final = (
    *("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "AWS_CA_BUNDLE", "PIP_CERT"),
    *("CARGO_HTTP_CAINFO", "CODEX_CA_CERTIFICATE"),
)
"""Each names a file of all the certificate authorities that some clients trust."""
ADDING_VARIABLES: Final = ("NODE_EXTRA_CA_CERTS", "DENO_CERT")
"""Each names a file of those that some clients trust beside their own."""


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
        proxy = None if directly else self._proxy_for(urlsplit(str(origin)), is_whole_server=True)
        address = (proxy.hostname, proxy.port or 80) if proxy else (origin.host, origin.port)
        tunnel = socket.create_connection(address, _CONNECT_SECONDS)
        try:
            tunnel.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            with self._lock:
                if self._closed:
                    raise ConnectionAbortedError("the run has ended")
                self._tunnels.add(tunnel)
            if proxy:
                _ask_for_tunnel(tunnel, proxy, origin)
        except OSError:
            tunnel.close()
            raise
        tunnel.settimeout(None)
        return tunnel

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
                address = urlsplit(route.upstream)
                self._pools[route.name] = Pool(
                    address,
                    self._proxy_for(address, is_whole_server=route.is_whole_server),
                    self._make_tls,
                    connect_seconds=_CONNECT_SECONDS,
                    size=MAX_CONNECTIONS,
                    before_connecting=self._note_addresses,
                )
            return self._pools[route.name]

    def _note_addresses(self, host: str, port: int) -> None:
        for family, _, _, _, (address, *_) in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM):
            self.reached.add(f"[{address}]:{port}" if family == socket.AF_INET6 else f"{address}:{port}")

    def _proxy_for(self, address: SplitResult, *, is_whole_server: bool) -> SplitResult | None:
        # A client that was diverted on its way to this machine had passed the user's proxy by.
        if is_whole_server and is_loopback(address.hostname or ""):
            return None
        # urllib3 reads no variables, and `urllib.request.getproxies` only those of this process.
        proxy = self._setting(f"{address.scheme}_proxy") or self._setting("all_proxy")
        host = address.netloc.rpartition("@")[2]
        if not proxy or _in_listed_network(address.hostname or "", self._setting("no_proxy")):
            return None
        if urllib_request.proxy_bypass_environment(host, {"no": self._setting("no_proxy")}):  # type: ignore[attr-defined]
            return None
        parsed = urlsplit(proxy if "://" in proxy else f"http://{proxy}")
        if parsed.scheme != "http":
            raise OSError(f"your proxy's address starts with {parsed.scheme}://, and only http:// is supported")
        return parsed

    def _setting(self, name: str) -> str:
        return self._environ.get(name) or self._environ.get(name.upper()) or ""

    def _make_tls(self) -> ssl.SSLContext:
        """Trusts the certificates that the agent's own client would have trusted."""
        if self._tls is None:
            self._tls = ssl.create_default_context(
                cafile=self._environ.get("SSL_CERT_FILE") or None, capath=self._environ.get("SSL_CERT_DIR") or None
            )
            # Python's stricter rules, from 3.13 on, refuse many a company's authority that the agent's client takes.
            self._tls.verify_flags &= ~ssl.VERIFY_X509_STRICT
            for path in {self._environ.get(name) for name in (*REPLACING_VARIABLES, *ADDING_VARIABLES)}:
                if path and path != self._environ.get("SSL_CERT_FILE"):
                    with suppress(OSError):
                        self._tls.load_verify_locations(path)
        return self._tls


def _in_listed_network(host: str, no_proxy: str) -> bool:
    """Tells whether an IP address lies in a network such as `10.0.0.0/8`, which curl and Go allow in the list."""
    for entry in no_proxy.split(","):
        with suppress(ValueError):
            if ipaddress.ip_address(host) in ipaddress.ip_network(entry.strip(), strict=False):
                return True
    return False


def _ask_for_tunnel(connection: socket.socket, proxy: SplitResult, origin: Origin) -> None:
    from sealcase.transport import basic_login

    lines = [f"CONNECT {origin.address} HTTP/1.1", f"Host: {origin.address}"]
    if proxy.username:
        lines.append(f"Proxy-Authorization: {basic_login(proxy)}")
    connection.sendall("\r\n".join([*lines, "", ""]).encode())
    answer = b""
    # Byte by byte, since what follows the head is the server's.
    while not answer.endswith(b"\r\n\r\n") and len(answer) < _MAX_PROXY_ANSWER and (byte := connection.recv(1)):
        answer += byte
    if not re.match(rb"HTTP/1\.\d 2", answer):
        raise ConnectionRefusedError("your proxy refused the tunnel")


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
