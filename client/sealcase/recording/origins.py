"""Names the servers that a run talks to, each by its scheme, host and port."""

import ipaddress
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import NamedTuple
from urllib.parse import urlsplit

_USUAL_PORTS = {"http": 80, "https": 443}
_HOST = re.compile(r"[\w.:-]{1,253}")


class Origin(NamedTuple):
    """Names one server. The host is in lower case, and an IPv6 address has no brackets."""

    scheme: str
    host: str
    port: int

    def __str__(self) -> str:
        return f"{self.scheme}://{self.address.removesuffix(f':{_USUAL_PORTS[self.scheme]}')}"

    @property
    def address(self) -> str:
        return address_of(self.host, self.port)

    @property
    def is_loopback(self) -> bool:
        return is_loopback(self.host)

    def matches(self, globs: Iterable[str]) -> bool:
        """Tells whether a glob names this host, alone or with its port."""
        # The brackets of an IPv6 address are no part of a glob.
        spellings = (self.host, self.address)
        return any(text == glob or fnmatchcase(text, glob) for glob in globs for text in spellings)


def origin_of(url: str) -> Origin | None:
    """Returns None for anything but an http:// or https:// address."""
    try:
        parts = urlsplit(url.strip())
        if parts.scheme in _USUAL_PORTS and _HOST.fullmatch(parts.hostname or ""):
            return Origin(parts.scheme, str(parts.hostname), parts.port or _USUAL_PORTS[parts.scheme])
    except ValueError:
        pass
    return None


def address_of(host: str, port: int) -> str:
    """Spells a host and a port as gaps and the tracer do."""
    if ":" in host:
        return f"[{host}]:{port}"
    return f"{host}:{port}"


def is_ip_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True


def is_loopback(host: str) -> bool:
    if not is_ip_address(host):
        return host == "localhost"
    address = ipaddress.ip_address(host)
    return address.is_loopback or address.is_unspecified
