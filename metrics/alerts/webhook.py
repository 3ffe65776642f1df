"""Post a signed webhook, in the manner of Standard Webhooks, to a public address or one that the operator allows.

The name is resolved once, and the connection goes to the address that was checked. Redirects are not followed, and
the answer's body is never read.
"""

import base64
import hmac
import json
import secrets
import socket
import time
from collections.abc import Sequence
from contextlib import closing, suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from django.conf import settings
from urllib3 import BaseHTTPResponse, HTTPConnectionPool, HTTPSConnectionPool
from urllib3.exceptions import ConnectTimeoutError, HTTPError, SSLError
from urllib3.util import Url, parse_url

_SECONDS = 10
# These stand for the IPv4 address in their last four bytes.
_WRAPPERS = [ip_network(each) for each in ("::/96", "::ffff:0:0/96", "64:ff9b::/96")]


def new_secret() -> str:
    return f"whsec_{base64.b64encode(secrets.token_bytes(32)).decode()}"


def parse(address: str) -> Url:
    """Raises `ValueError`, also for a private address that is written as a number. No name is resolved."""
    url = Url()
    with suppress(ValueError):
        url = parse_url(address)
    if url.scheme not in ("http", "https") or not url.host or url.auth:
        raise ValueError("A webhook's address starts with https:// or http://, and has no user or password.")
    try:
        number = ip_address(url.host.strip("[]"))
    except ValueError:
        return url
    check(url.host, [str(number)])
    return url


def check(host: str, addresses: Sequence[str]) -> None:
    """Raise `ValueError` unless a webhook may go to every one of a host's addresses."""
    if host.lower() not in settings.WEBHOOK_ALLOW and not all(_is_open(ip_address(each)) for each in addresses):
        raise ValueError(f"{host} is a private address. The operator can allow it in SEALCASE_WEBHOOK_ALLOW.")


def post(address: str, secret: str, message_id: str, message: object) -> int:
    """Return the status of a success. Raises `OSError` or `ValueError` for anything else."""
    url = parse(address)
    host, port = str(url.host).strip("[]"), url.port or (443 if url.scheme == "https" else 80)
    addresses = [str(found[4][0]) for found in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)]
    check(host, addresses)
    body, now = json.dumps(message).encode(), str(int(time.time()))
    signature = hmac.digest(
        base64.b64decode(secret.partition("_")[2]), f"{message_id}.{now}.".encode() + body, "sha256"
    )
    headers = {"Host": str(url.netloc), "Content-Type": "application/json", "User-Agent": "Sealcase"}
    headers |= {"Webhook-Id": message_id, "Webhook-Timestamp": now}
    headers["Webhook-Signature"] = f"v1,{base64.b64encode(signature).decode()}"
    for number in addresses[:4]:
        pool = HTTPConnectionPool(number, port, timeout=_SECONDS)
        if url.scheme == "https":
            pool = HTTPSConnectionPool(number, port, timeout=_SECONDS, server_hostname=host, assert_hostname=host)
        try:
            with pool, closing(_request(pool, url, body, headers)) as answer:
                if not 200 <= answer.status < 300:
                    raise OSError(f"Answered {answer.status}.")
                return int(answer.status)
        except ConnectTimeoutError:
            continue
        except SSLError as error:
            raise OSError(f"TLS with {host} failed: {error}") from None
        except HTTPError as error:
            # Its own message may hold the path.
            raise OSError(f"{host} did not answer: {type(error).__name__}.") from None
    raise OSError(f"{host} took no connection.")


def _request(pool: HTTPConnectionPool, url: Url, body: bytes, headers: dict[str, str]) -> BaseHTTPResponse:
    return pool.urlopen("POST", url.request_uri, body, headers, retries=False, redirect=False, preload_content=False)


def _is_open(address: IPv4Address | IPv6Address) -> bool:
    if isinstance(address, IPv6Address):
        is_wrapped = int(address) > 1 and any(address in wrapper for wrapper in _WRAPPERS)
        address = IPv4Address(address.packed[-4:]) if is_wrapped else address.sixtofour or address
    for allowed in settings.WEBHOOK_ALLOW:
        with suppress(ValueError):
            if address in ip_network(allowed, strict=False):
                return True
    is_site_local = isinstance(address, IPv6Address) and address.is_site_local
    return address.is_global and not (address.is_multicast or address.is_reserved or is_site_local)
