"""Keeps track of the servers that a run reached through the proxy, and of what became of its traffic with each."""

import threading
from collections.abc import Collection, Iterator

from sealcase.format.predicate import Gap
from sealcase.recording.origins import Origin, address_of
from sealcase.recording.scope import Scope

_HTTPS_PORT = 443
_TUNNELLED = "The run reached for the network. A rerun has none, and the replies are not sealed."
_SILENT = "A client left before its request. It may not trust the run's certificate authority."
_DISTRUSTED = "A client refused the run's certificate authority, so this host was no longer recorded."


class Traffic:
    """Without a scope, no host is opened. It is safe for threads."""

    def __init__(self) -> None:
        self.scope: Scope | None = None
        self._lock = threading.Lock()
        self._direct: dict[Origin, set[str]] = {}
        """Each origin whose client used no proxy, with the addresses to which it connected."""
        self._passed: set[str] = set()
        self._left_alone: set[str] = set()
        self._tunnelled: dict[str, None] = {}
        self._was_asked: dict[str, bool] = {}
        self._distrusted: dict[str, None] = {}

    def opens(self, origin: Origin) -> bool:
        if self.scope is None or not self.scope.opens(origin):
            return False
        return origin.address not in self._distrusted

    def wants(self, server: Origin, name: str | None) -> bool:
        """Tells whether the tracer should divert a connection to an IP address.

        `name` is its host's. It is empty if the run asked a resolver whose answers the tracer cannot read.
        """
        if server.address in self._left_alone:
            return False
        if server.is_loopback or self.opens(server):
            return True
        if name:
            return self.opens(server._replace(host=name))
        # A TLS client names its host again.
        return name == "" and server.port == _HTTPS_PORT

    def note_direct(self, origin: Origin, server: Origin) -> None:
        with self._lock:
            self._direct.setdefault(origin, set()).add(server.address)

    def note_passed(self, server: Origin, *, speaks_http: bool) -> None:
        """Notes a diverted connection that went through unrecorded. A database's next one isn't even diverted."""
        with self._lock:
            self._passed.add(server.address)
            if not speaks_http:
                self._left_alone.add(server.address)

    def note_tunnel(self, origin: Origin) -> None:
        with self._lock:
            self._tunnelled[origin.address] = None

    def note_opened(self, origin: Origin) -> None:
        with self._lock:
            self._was_asked.setdefault(origin.address, False)

    def note_request(self, origin: Origin) -> None:
        with self._lock:
            self._was_asked[origin.address] = True

    def note_distrust(self, origin: Origin) -> None:
        """Has a host tunnelled from now on, so that the client's next try works."""
        with self._lock:
            self._distrusted[origin.address] = None

    def direct(self, recorded: Collection[str]) -> tuple[str, ...]:
        """Lists those of the recorded origins that a client reached without a proxy."""
        with self._lock:
            return tuple(str(origin) for origin in self._direct if str(origin) in recorded)

    def covered(self, recorded: Collection[str]) -> set[str]:
        """Returns the addresses in a trace, by number and by name, whose traffic is all in the recording."""
        covered: set[str] = set()
        with self._lock:
            for origin, addresses in self._direct.items():
                if str(origin) in recorded and addresses.isdisjoint(self._passed):
                    covered |= {address_of(origin.host, origin.port), *addresses}
        return covered

    def gaps(self) -> Iterator[Gap]:
        with self._lock:
            messages = {address: _SILENT for address, was_asked in self._was_asked.items() if not was_asked}
            messages |= dict.fromkeys(self._tunnelled, _TUNNELLED) | dict.fromkeys(self._distrusted, _DISTRUSTED)
        for address, message in messages.items():
            yield Gap("network", address, message)
