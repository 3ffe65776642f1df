"""Logs whom a traced run talked to."""

from collections.abc import Callable

from msgspec import Struct

DNS_PORT = 53
ANY_PORT = "0"
"""Stands for a port that the kernel chose for the run, if we couldn't learn which."""
_FIRST_UNPRIVILEGED_PORT = 1024


class SocketLog(Struct):
    """An address is `host:port`, a Unix socket's path, or `@name`. Dicts keep them in the order of their first use."""

    remote: dict[str, None] = {}
    local: dict[str, None] = {}
    """The loopback ports and Unix sockets where someone answered."""
    bound: set[str] = set()
    """The ports and Unix sockets on which the run listened itself."""
    looked_up: dict[str, None] = {}
    """The names for which the run asked a name server."""
    host_names: dict[str, str] = {}
    """The name under which the run found each IP address."""
    proxied: dict[str, dict[str, None]] = {}
    """Each proxy, with the `host:port`s that the run asked it for."""
    routes: dict[str, str] = {}
    """Each other machine to which the run connected a UDP socket, with the own address that the socket got."""
    used_addresses: bool = False
    """Whether the run named an IP address, or asked the kernel for this machine's."""

    def services(self) -> list[str]:
        """Returns the loopback ports and Unix sockets where someone outside the run answered."""
        return [address for address in self.local if not self._is_own(address) and address not in self.proxied]

    def bound_low_port(self) -> bool:
        """Tells whether the run listened on a port that takes a privilege on most machines."""
        return any(port.isdigit() and 0 < int(port) < _FIRST_UNPRIVILEGED_PORT for port in self.bound)

    def _is_own(self, address: str) -> bool:
        if address.startswith(("/", "@")):
            return address in self.bound
        return address.rpartition(":")[2] in self.bound or ANY_PORT in self.bound

    def hosts(self, is_wanted: Callable[[str], bool]) -> list[str]:
        """Returns where on the network the run reached, by name where it is known. `is_wanted` judges addresses."""
        hosts: list[str] = []
        unwanted = []
        name_servers = []
        for address in self.remote:
            host, _, port = address.rpartition(":")
            named = f"{self.host_names.get(host.strip('[]'), host)}:{port}"
            if not (is_wanted(address) and is_wanted(named)):
                unwanted.append(named)
            elif int(port) == DNS_PORT:
                name_servers.append(address)
            elif address not in self.proxied:
                hosts.append(named)
        for proxy, targets in self.proxied.items():
            if is_wanted(proxy) and not self._is_own(proxy):
                hosts += targets
        if name_servers:
            hosts += self._only_looked_up({host.rpartition(":")[0] for host in (*hosts, *unwanted)})
        reached = hosts if hosts or unwanted else name_servers
        # Tests ask for such a name in order to fail, as RFC 6761 has every name server do.
        return [host for host in dict.fromkeys(reached) if not host.endswith(".invalid")]

    def _only_looked_up(self, reached: set[str]) -> list[str]:
        """Returns the names whose lookup led nowhere, without the variants that a resolver's search list makes."""
        names = self.looked_up.keys()
        variants = tuple(f"{name}." for name in names)
        return [name for name in names if name not in reached and not name.startswith(variants)]
