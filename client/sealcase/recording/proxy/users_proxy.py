"""Finds the user's own proxy for a server, and asks it for a tunnel."""

import ipaddress
import re
import socket
from collections.abc import Mapping
from contextlib import suppress
from urllib import request as urllib_request
from urllib.parse import SplitResult, unquote, urlsplit

from sealcase.recording.origins import Origin

_USUAL_PORTS = {"http": 80, "https": 443, "socks5": 1080, "socks5h": 1080}
_MAX_ANSWER = 1 << 16
# From RFC 1928 and RFC 1929.
_NO_LOGIN = b"\x05\x01\x00"
_WITH_LOGIN = b"\x05\x02\x00\x02"
_WANTS_LOGIN = b"\x05\x02"
_CONNECT_BY_NAME = b"\x05\x01\x00\x03"
_ADDRESS_SIZES = {1: 4, 4: 16}


def chosen_for(origin: Origin, environ: Mapping[str, str]) -> SplitResult | None:
    """Reads the variables as clients do. Raises `OSError` for a kind of proxy that we can't use."""

    # urllib3 reads no variables, and `urllib.request.getproxies` only those of this process.
    def setting(name: str) -> str:
        return environ.get(name) or environ.get(name.upper()) or ""

    proxy = setting(f"{origin.scheme}_proxy") or setting("all_proxy")
    if not proxy or _is_exempt(origin, setting("no_proxy")):
        return None
    parsed = urlsplit(proxy if "://" in proxy else f"http://{proxy}")
    if parsed.scheme not in _USUAL_PORTS:
        raise OSError(
            f"your proxy's address starts with {parsed.scheme}://, and only http://, https:// and socks5:// work"
        )
    if parsed.scheme == "https" and parsed.port is None:
        # Behind its TLS it is treated as an http:// proxy, whose usual port is another.
        return parsed._replace(netloc=f"{parsed.netloc.rstrip(':')}:{port_of(parsed)}")
    return parsed


def is_socks(proxy: SplitResult) -> bool:
    return proxy.scheme.startswith("socks")


def port_of(proxy: SplitResult) -> int:
    return proxy.port or _USUAL_PORTS[proxy.scheme]


def ask_for_tunnel(connection: socket.socket, proxy: SplitResult, origin: Origin) -> None:
    ask = _ask_by_socks if is_socks(proxy) else _ask_by_http
    if not ask(connection, proxy, origin):
        raise ConnectionRefusedError("your proxy refused the tunnel")


def _is_exempt(origin: Origin, no_proxy: str) -> bool:
    # curl and Go allow a network such as `10.0.0.0/8` in the list.
    for entry in no_proxy.split(","):
        with suppress(ValueError):
            if ipaddress.ip_address(origin.host) in ipaddress.ip_network(entry.strip(), strict=False):
                return True
    listed = {"no": no_proxy.replace("*.", ".")}
    return bool(urllib_request.proxy_bypass_environment(origin.address, listed))  # type: ignore[attr-defined]


def _ask_by_http(connection: socket.socket, proxy: SplitResult, origin: Origin) -> bool:
    from sealcase.transport import basic_login

    lines = [f"CONNECT {origin.address} HTTP/1.1", f"Host: {origin.address}"]
    if proxy.username:
        lines.append(f"Proxy-Authorization: {basic_login(proxy)}")
    connection.sendall("\r\n".join([*lines, "", ""]).encode())
    answer = b""
    # Byte by byte, since what follows the head is the server's.
    while not answer.endswith(b"\r\n\r\n") and len(answer) < _MAX_ANSWER:
        answer += _read(connection, 1)
    return re.match(rb"HTTP/1\.\d 2", answer) is not None


def _ask_by_socks(connection: socket.socket, proxy: SplitResult, origin: Origin) -> bool:
    connection.sendall(_WITH_LOGIN if proxy.username else _NO_LOGIN)
    if _read(connection, 2) == _WANTS_LOGIN:
        login = (unquote(text or "") for text in (proxy.username, proxy.password))
        connection.sendall(b"\x01" + b"".join(map(_counted, login)))
        _read(connection, 2)
    connection.sendall(_CONNECT_BY_NAME + _counted(origin.host) + origin.port.to_bytes(2))
    _, failure, _, kind = _read(connection, 4)
    # The proxy's own address and port follow.
    _read(connection, (_ADDRESS_SIZES.get(kind) or _read(connection, 1)[0]) + 2)
    return not failure


def _counted(text: str) -> bytes:
    data = text.encode()[:255]
    return bytes([len(data)]) + data


def _read(connection: socket.socket, size: int) -> bytes:
    data = b""
    while len(data) < size:
        piece = connection.recv(size - len(data))
        if not piece:
            raise ConnectionRefusedError("your proxy closed the connection")
        data += piece
    return data
