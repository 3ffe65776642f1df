"""Makes outgoing HTTP requests with urllib3, to a Sealcase server or to a model provider.

urllib3 is slow to import, so this module is imported only where a request is about to be sent. Its callers see the
standard library's errors, whose texts name the cause and never quote an address, which may hold a key.
"""

import base64
import socket
import ssl
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import SplitResult, unquote
from weakref import WeakSet

from urllib3 import BaseHTTPResponse, HTTPHeaderDict, HTTPResponse, PoolManager, ProxyManager, Retry
from urllib3.connection import HTTPConnection, HTTPSConnection
from urllib3.exceptions import HTTPError, IncompleteRead
from urllib3.util import SKIP_HEADER

_IDLE_SECONDS = 30.0
_NO_RETRY = Retry(False)
# urllib3 would respell a target, and write it to the program's log with any key in it. So it is told "/", and the
# real target reaches `_Connection` among the headers, under a name that no header can have.
_TARGET = ":target"


class Pool:
    """Keeps connections to one host, made directly or through an http:// proxy. It is safe for threads."""

    def __init__(
        self,
        address: SplitResult,
        proxy: SplitResult | None,
        make_tls: Callable[[], ssl.SSLContext],
        *,
        connect_seconds: float,
        size: int = 1,
        before_connecting: Callable[[str, int], None] = lambda host, port: None,
        dial: Callable[[], socket.socket] | None = None,
    ) -> None:
        self.dial = dial
        """Makes each connection, in place of urllib3."""
        self.connect_seconds = connect_seconds
        self.before_connecting = before_connecting
        self._lock = threading.Lock()
        self._sockets: WeakSet[socket.socket] = WeakSet()
        self._closed = False
        is_secure = address.scheme == "https"
        # Behind a proxy, urllib3 would otherwise leave Nagle's algorithm on, which holds small writes back.
        options: dict[str, Any] = {"maxsize": size, "socket_options": HTTPConnection.default_socket_options}
        if is_secure:
            options["ssl_context"] = make_tls()
        login = {}
        if proxy and proxy.username:
            login["Proxy-Authorization"] = basic_login(proxy)
        # A proxy tunnels TLS. For anything else it is asked by the whole address, with its login in each request.
        self._origin = ""
        self._added_headers = {}
        if proxy and not is_secure:
            self._origin = _http_origin(address)
            self._added_headers = login
        with plain_errors():
            manager = PoolManager(**options)
            if proxy:
                manager = ProxyManager(_http_origin(proxy), proxy_headers=login, **options)
            # The manager only builds the pool. Its own requests through a proxy would add an Accept header.
            self._pool = manager.connection_from_host(address.hostname, address.port, address.scheme)
        self._pool.ConnectionCls = _SecureConnection if is_secure else _Connection
        self._pool.conn_kw["owner"] = self

    def request(
        self,
        method: str,
        path: str,
        headers: Iterable[tuple[str, str]],
        body: bytes | Iterable[bytes] | None,
        *,
        timeout: float | None = None,
        retries: Retry = _NO_RETRY,
    ) -> BaseHTTPResponse:
        """Sends a request, follows no redirect, and leaves the body unread and undecoded. Read it in `plain_errors`."""
        with plain_errors():
            return self._pool.urlopen(
                method,
                "/",
                body,
                self._head(path, headers),
                timeout=timeout,
                retries=retries,
                redirect=False,
                preload_content=False,
                decode_content=False,
            )

    def upgrade(self, method: str, path: str, headers: Iterable[tuple[str, str]]) -> socket.socket:
        """Sends a request on a connection of its own, and hands the socket over with the answer unread."""
        # urllib3 has no public way to do so. Its reader would swallow the frames that come along with the headers.
        connection: Any = self._pool._new_conn()
        connection.timeout = None
        try:
            with plain_errors():
                if self._pool.proxy:
                    self._pool._prepare_proxy(connection)
                connection.request(method, "/", headers=self._head(path, headers))
        except BaseException:
            connection.close()
            raise
        upgraded: socket.socket = connection.sock
        return upgraded

    def track(self, connected: socket.socket) -> None:
        """Notes a new socket for `close`, which may have come first."""
        with self._lock:
            if self._closed:
                raise ConnectionAbortedError("the run has ended")
            self._sockets.add(connected)

    def close(self) -> None:
        """Closes the idle connections, and wakes each thread that still waits for an answer, as urllib3 would not."""
        with self._lock:
            self._closed = True
            for connected in self._sockets:
                # A TLS socket's own `shutdown` would also drop the TLS state, under the thread that reads from it.
                with suppress(OSError):
                    socket.socket.shutdown(connected, socket.SHUT_RDWR)
        self._pool.close()

    def _head(self, path: str, headers: Iterable[tuple[str, str]]) -> HTTPHeaderDict:
        """Keeps repeated headers apart, adds the target, and stops urllib3 from adding a User-Agent of its own."""
        head = HTTPHeaderDict([*headers, *self._added_headers.items()])
        head[_TARGET] = self._origin + path
        head.setdefault("User-Agent", SKIP_HEADER)
        return head


class _Connection(HTTPConnection):
    """Adds to urllib3's connection what `tests/client/test_transport.py` shows to be missing."""

    def __init__(self, *, owner: Pool, **options: Any) -> None:
        super().__init__(**options)
        self._owner = owner
        self._answered_at = time.monotonic()

    def connect(self) -> None:
        self._owner.before_connecting(self.host, self.port)
        # urllib3 would send the body under the timeout for connecting, which is too short for a large one.
        timeout = self.timeout
        self.timeout = self._owner.connect_seconds
        super().connect()
        self.timeout = timeout
        self.sock.settimeout(timeout)
        self._owner.track(self.sock)

    def _new_conn(self) -> socket.socket:
        return self._owner.dial() if self._owner.dial else super()._new_conn()

    def request(self, *args: Any, **kwargs: Any) -> None:
        # A copy, since a retry needs the target again.
        kwargs["headers"] = kwargs["headers"].copy()
        self._target = kwargs["headers"].pop(_TARGET)
        super().request(*args, **kwargs)

    def putrequest(self, method: str, url: str, *args: Any, **kwargs: Any) -> None:
        super().putrequest(method, self._target, *args, **kwargs)

    def getresponse(self) -> HTTPResponse:  # type: ignore[override]
        response = super().getresponse()
        self._answered_at = time.monotonic()
        return response

    @property
    def is_connected(self) -> bool:
        # An idle connection may have been dropped without a word, and a model call is neither timed nor sent twice.
        return time.monotonic() - self._answered_at < _IDLE_SECONDS and super().is_connected


class _SecureConnection(_Connection, HTTPSConnection):
    """Does the same over TLS."""


@contextmanager
def plain_errors() -> Iterator[None]:
    """Raises the cause of an error of urllib3's in its place: an `OSError`, an `HTTPException` or a `ValueError`."""
    try:
        yield
    except HTTPError as error:
        raise cause_of(error) from None


def cause_of(error: BaseException) -> BaseException:
    """Finds the standard library's error inside one of urllib3's, which keeps it as its cause or as an argument."""
    if not isinstance(error, HTTPError):
        return error
    if isinstance(error, IncompleteRead):
        return ConnectionError("the answer was cut short")
    for inner in (error.__cause__, *error.args):
        if isinstance(inner, BaseException):
            return cause_of(inner)
    return OSError(type(error).__name__)


def basic_login(address: SplitResult) -> str:
    """Turns the name and the password in an address into a header's value."""
    # urllib3's own function encodes them as Latin-1, which can't spell every password.
    pair = f"{unquote(address.username or '')}:{unquote(address.password or '')}"
    return "Basic " + base64.b64encode(pair.encode()).decode()


def _http_origin(address: SplitResult) -> str:
    return "http://" + address.netloc.rpartition("@")[2]
