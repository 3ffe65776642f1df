"""Starts and stops the proxy, and accepts its connections."""

import selectors
import signal
import socket
import threading
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Self

import msgspec

from sealcase.recording.calls import Recording, Transport
from sealcase.recording.origins import Origin, origin_of
from sealcase.recording.proxy.callers import is_ours
from sealcase.recording.proxy.entrances import Entrances
from sealcase.recording.proxy.session import Session
from sealcase.recording.proxy.trust import Bundles
from sealcase.recording.proxy.upstream import MAX_CONNECTIONS
from sealcase.recording.replay.plan import Findings, Replay
from sealcase.recording.scope import Scope
from sealcase.recording.transport import allowed_settings, proxy_variables
from sealcase.recording.variables import REPLAY_VARIABLE, pointing_at
from sealcase.secrets.scanner import Scanner

_CLOSE_SECONDS = 5.0
_QUESTION_BYTES = 4096


class Proxy:
    """Records, or with `replay` replays. It serves from threads of its own until it is closed.

    `environ` gives the upstreams, the real keys, and the user's proxy and certificates. A replay that never goes live
    needs none of them. `patterns` are regular expressions for further secrets.
    """

    def __init__(
        self, environ: Mapping[str, str], *, replay: Replay | None = None, patterns: Sequence[str] = ()
    ) -> None:
        self._environ = dict(environ)
        self._session = Session(self._environ, patterns, replay)
        self._entrances = Entrances(self._session)
        self._replayed = replay.recording if replay else Recording()
        self._bundles: Bundles | None = None
        self._diverted: dict[Origin, int] = {}
        self._ports: set[int] = set()
        self._tracer_line: tuple[socket.socket, ...] = ()
        self.routes = self._session.routes
        self.stopped = self._session.stopped
        """Set once a pause was answered with `STOP`, or misses have no end. The caller then ends the command."""
        self.reached: Collection[str] = self._session.upstreams.reached
        """The addresses that live calls may have used, each as `host:port`."""
        self._closing = self._session.closing
        self._lock = threading.Lock()
        self._connections: dict[socket.socket, threading.Thread] = {}
        self._listeners: list[threading.Thread] = []
        # Closing one end wakes the threads that wait for a connection.
        self._wake, self._woken = socket.socketpair()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        # A pause that still waits for its answer would hold an interrupt up.
        self.close(0.2 if kind is KeyboardInterrupt else _CLOSE_SECONDS)

    def open_hosts(self, scope: Scope, redirected: Collection[str], folder: Path, *, diverts: bool) -> None:
        """Makes this the command's HTTP proxy too, which opens the hosts in `scope` and tunnels all others.

        Of the base URL variables, only those in `redirected` then lead here. `folder` is made, for the files by which
        the command trusts us. `diverts` says that a connection to loopback finds us without any variable.
        """
        # It is slow to import, and a `sealcase.record()` block opens no host.
        from sealcase.recording.proxy.authority import Authority

        authority = Authority(since=(self._replayed.started_ms or time.time() * 1000) / 1000)
        folder.mkdir(mode=0o700, parents=True)
        self._bundles = Bundles(authority.certificate, folder, {} if self._session.replayer else self._environ)
        self._entrances.open_tls_with(authority, folder)
        self._session.traffic.scope = scope
        self._session.redirected = tuple(redirected)
        self._session.is_diverted = diverts

    @property
    def direct_origins(self) -> list[Origin]:
        """The servers that the replayed run's clients reached without a proxy, in whose place we must listen."""
        transport = self._replayed.transport or Transport()
        return [origin for origin in map(origin_of, transport.direct) if origin]

    def trust_variables(self, folder: str) -> dict[str, str]:
        """Makes the variables by which a command trusts us, if it finds the folder of `open_hosts` at `folder`."""
        assert self._bundles, "`open_hosts` comes first"
        return self._bundles.variables(folder)

    def go_offline(self) -> None:
        """Refuses every tunnel from now on, so that only live model calls leave a sandbox."""
        self._session.upstreams.is_offline = True

    def serve_tracer(self) -> int:
        """Returns a socket on which a tracer asks for each connection whether to divert it, and to which port."""
        self._tracer_line = ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self._start(self._answer_tracer, ours)
        return theirs.fileno()

    def covered_addresses(self) -> set[str]:
        """Returns the addresses, each as `host:port`, whose diverted traffic is all in the recording."""
        return self._session.traffic.covered(self._session.recorded_origins())

    @property
    def learnt_secrets(self) -> Mapping[str, str]:
        """The keys, cookies and tokens that were seen in the traffic, each with the name for its mask."""
        return self._session.learnt

    def listen(self) -> int:
        """Listens on 127.0.0.1, and returns the port."""
        listener = socket.create_server(("127.0.0.1", 0), backlog=MAX_CONNECTIONS)
        self.adopt(listener, is_public=True)
        return int(listener.getsockname()[1])

    def adopt(self, listener: socket.socket, in_place_of: Origin | None = None, *, is_public: bool = False) -> None:
        """Serves a socket that already listens, as ourselves or in a server's place, and closes it in the end.

        `is_public` says that it is in no sandbox, so that other users could reach it.
        """
        enter: Callable[[socket.socket], None] = self._entrances.at_own_port
        if in_place_of:
            enter = partial(self._entrances.in_place_of, in_place_of)
        if is_public:
            # A diverted client may send a line and close at once, and its server must still get that.
            enter = partial(_enter_if_ours, enter, if_closed=in_place_of is not None)
        self._ports.add(listener.getsockname()[1])
        self._start(self._accept, listener, enter)

    def _start(self, job: Callable[..., None], *arguments: object) -> None:
        thread = threading.Thread(target=job, args=arguments, name="sealcase-proxy", daemon=True)
        self._listeners.append(thread)
        # Threads inherit this mask. `sealcase run` waits for signals, and would never get one that landed here.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        try:
            thread.start()
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def environment(self, port: int, key_names: Collection[str] | None = None) -> dict[str, str]:
        """Makes the variables to add for a command that reaches the proxy at `port`.

        A replay adds dummy keys. Some agents choose their provider by the key that is set, so pass the names of the
        recorded run's variables as `key_names` where they are known.
        """
        session = self._session
        scope = session.traffic.scope
        if scope is None:
            variables = pointing_at(port, self.routes, self._environ)
        else:
            variables = pointing_at(port, self.routes, self._environ, only=session.redirected)
            # In a replay, our variables hold the user's own proxy, which is for live calls alone.
            variables |= proxy_variables(
                port, scope, {} if session.replayer else self._environ, diverts=session.is_diverted
            )
        if session.replayer:
            transport = self._replayed.transport or Transport()
            variables = allowed_settings(transport.settings) | variables
            variables |= session.dummies.issue(key_names, transport.keys)
            variables[REPLAY_VARIABLE] = "1"
        return variables

    @property
    def dummy_keys(self) -> Mapping[str, str]:
        """Each key that `environment` made up, and its variable."""
        return self._session.dummies.issued

    def close(self, patience: float = _CLOSE_SECONDS) -> None:
        """Stops serving. A call that is still under way is kept as far as it came."""
        if self._closing.is_set():
            return
        self._closing.set()
        self._wake.close()
        for end in self._tracer_line:
            end.shutdown(socket.SHUT_RDWR)
        for thread in self._listeners:
            thread.join()
        for end in (self._woken, *self._tracer_line):
            end.close()
        with self._lock:
            threads = list(self._connections.values())
            for connection in self._connections:
                with suppress(OSError):
                    connection.shutdown(socket.SHUT_RDWR)
        self._session.upstreams.close()
        deadline = time.monotonic() + patience
        try:
            for thread in threads:
                thread.join(max(deadline - time.monotonic(), 0))
        finally:
            self._session.stop_clock()

    def recording(self, scanner: Scanner | None = None, patterns: Sequence[str] = ()) -> Recording:
        """Closes, and gives this run's calls, masked. The arguments add what was learnt since the start."""
        self.close()
        self._session.add_patterns(patterns)
        return self._session.recording(scanner)

    def findings(self) -> Findings:
        """Closes, and tells how the run kept to its recording."""
        self.close()
        return self._session.findings()

    def _answer_tracer(self, line: socket.socket) -> None:
        with suppress(OSError):
            while question := line.recv(_QUESTION_BYTES):
                host, port, name = msgspec.msgpack.decode(question)
                answer = 0
                # Where the proxy can't stand in, the connection goes its own way, and is a gap.
                with suppress(OSError):
                    answer = self._port_in_place_of(Origin("http", host, port), name)
                line.send(msgspec.msgpack.encode(answer))

    def _port_in_place_of(self, server: Origin, name: str | None) -> int:
        is_ours = server.is_loopback and server.port in self._ports
        if is_ours or not self._session.traffic.wants(server, name):
            return 0
        if server not in self._diverted:
            family, loopback = (socket.AF_INET6, "::1") if ":" in server.host else (socket.AF_INET, "127.0.0.1")
            if not name:
                # This sends nothing. It raises where there is no route, as the client must learn to try another.
                with socket.socket(family, socket.SOCK_DGRAM) as probe:
                    probe.connect((server.host, server.port))
            listener = socket.create_server((loopback, 0), family=family, backlog=MAX_CONNECTIONS)
            self._diverted[server] = listener.getsockname()[1]
            self.adopt(listener, in_place_of=server, is_public=True)
        return self._diverted[server]

    def _accept(self, listener: socket.socket, enter: Callable[[socket.socket], None]) -> None:
        with listener, selectors.DefaultSelector() as selector:
            listener.setblocking(False)
            selector.register(listener, selectors.EVENT_READ)
            selector.register(self._woken, selectors.EVENT_READ)
            while selector.select() and not self._closing.is_set():
                try:
                    # Further clients wait in the listener's queue.
                    if len(self._connections) >= MAX_CONNECTIONS:
                        raise BlockingIOError
                    connection, _ = listener.accept()
                except OSError:
                    self._closing.wait(0.01)
                    continue
                thread = threading.Thread(
                    target=self._serve, args=(connection, enter), name="sealcase-call", daemon=True
                )
                with self._lock:
                    self._connections[connection] = thread
                thread.start()

    def _serve(self, connection: socket.socket, enter: Callable[[socket.socket], None]) -> None:
        try:
            with suppress(OSError):
                connection.setblocking(True)
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                enter(connection)
        finally:
            with self._lock:
                del self._connections[connection]
                connection.close()


def _enter_if_ours(enter: Callable[[socket.socket], None], connection: socket.socket, *, if_closed: bool) -> None:
    if is_ours(connection, if_closed=if_closed):
        enter(connection)
