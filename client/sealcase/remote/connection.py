"""Sends requests to a Sealcase server, and words its refusals.

Many commands make a `Server` and never call it, so urllib3 is imported only with the first request.
"""

import ssl
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, suppress
from functools import partial
from http.client import HTTPException
from typing import TYPE_CHECKING, Any
from urllib.parse import SplitResult, urlsplit

import msgspec

from sealcase import config
from sealcase._version import __version__
from sealcase.errors import BlobMissing, SealcaseError, UsageError
from sealcase.format.digest import digest_of
from sealcase.format.text import printable
from sealcase.store.source import CHUNK

if TYPE_CHECKING:
    from urllib3 import BaseHTTPResponse

    from sealcase.transport import Pool

_CONNECT_SECONDS = 5.0
_PATIENT_SECONDS = 300.0
_IMPATIENT_SECONDS = 30.0
_STORED_BYTES_A_SECOND = 10_000_000


class ServerDown(SealcaseError):
    """Says that no answer came, or one that may be different later."""


class Refused(SealcaseError):
    """Says that the server answered with an error that a second try would not cure."""

    def __init__(self, status: int, code: str, message: str) -> None:
        super().__init__(message)
        self.status = status
        self.code = code


class Server:
    """Calls one server."""

    def __init__(self, url: str, token: str) -> None:
        self.url = config.server_address(url)
        self.patient = True
        """With this off, a failure is not waited out, so that a command's caller is not held up."""
        self._address = checked_address(
            self.url, "SEALCASE_URL must be an address such as https://sealcase.example.com."
        )
        self._token = token.strip()
        self.impatient_seconds = _IMPATIENT_SECONDS
        if not (self._token.isascii() and self._token.isprintable()):
            raise UsageError("SEALCASE_TOKEN holds characters that no token has. Copy it again.")
        self._pool: Pool | None = None

    @classmethod
    def from_environ(cls, environ: Mapping[str, str]) -> "Server | None":
        url = config.server_url(environ)
        if not url:
            return None
        return cls(url, config.text("TOKEN", "", environ))

    @property
    def credential(self) -> str:
        """Stands for the token, and so for one team, without giving it away."""
        return digest_of(self._token.encode())

    def close(self) -> None:
        if self._pool:
            self._pool.close()
            self._pool = None

    def json(self, method: str, path: str, value: Any = None, headers: Mapping[str, str] | None = None) -> Any:
        """Sends `value` as JSON, or as it is if it is bytes, and parses the answer."""
        if value is not None and not isinstance(value, bytes):
            value = msgspec.json.encode(value)
        try:
            return msgspec.json.decode(self.read(self.request(method, path, value, headers)))
        except msgspec.MsgspecError:
            raise ServerDown(f"{self.url} doesn't answer as a Sealcase server would. Check SEALCASE_URL.") from None

    def download(self, path: str) -> Iterator[bytes]:
        """Asks at once, and then gives the answer piece by piece."""
        return iter(partial(self.read, self.request("GET", path), CHUNK), b"")

    def blob(self, digest: str) -> Iterator[bytes]:
        """Downloads a blob, unchecked, or raises `BlobMissing`."""
        try:
            return self.download(f"/blobs/{digest}")
        except Refused as refusal:
            if refusal.status in (404, 410):
                raise BlobMissing(digest) from None
            raise

    def read(self, response: "BaseHTTPResponse", size: int | None = None) -> bytes:
        from sealcase.transport import plain_errors

        try:
            with plain_errors():
                return response.read(size)
        except (OSError, HTTPException) as error:
            raise ServerDown(f"the connection to {self.url} broke: {error}") from None

    def lines(self, response: "BaseHTTPResponse") -> Iterator[bytes]:
        """Yields the lines of a short answer, each as soon as it has come."""
        line = bytearray()
        # A longer read would wait until that much has come.
        while byte := self.read(response, 1):
            line += byte
            if byte == b"\n":
                yield bytes(line)
                line.clear()

    def request(
        self,
        method: str,
        path: str,
        body: bytes | Iterable[bytes] | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> "BaseHTTPResponse":
        """Sends a request to a path below `/api/v1`. A retry iterates over `body` anew."""
        from sealcase.remote import retries

        sent = {"User-Agent": f"sealcase/{__version__}", "Content-Type": "application/json", **(headers or {})}
        if self._token:
            sent["Authorization"] = f"Bearer {self._token}"
        retry = retries.IMPATIENT
        timeout = self.impatient_seconds
        if self.patient:
            retry = retries.PATIENT
            timeout = _PATIENT_SECONDS
        # The server answers for a large file only once it has passed it on to its store.
        timeout += int(sent.get("Content-Length", 0)) / _STORED_BYTES_A_SECOND
        try:
            if self._pool is None:
                self._pool = open_pool(self._address)
            path = f"{self._address.path}/api/v1{path}"
            response = self._pool.request(method, path, sent.items(), body, timeout=timeout, retries=retry)
        except (OSError, HTTPException) as error:
            raise ServerDown(f"{self.url} can't be reached: {error}") from None
        if response.status < 300:
            return response
        refusal = self._refusal(response)
        if response.status in retries.TEMPORARY_STATUSES:
            raise ServerDown(str(refusal))
        raise refusal

    def _refusal(self, response: "BaseHTTPResponse") -> Refused:
        status = response.status
        problem: dict[str, Any] = {}
        with closing(response), suppress(msgspec.MsgspecError, UnicodeError):
            problem = msgspec.json.decode(self.read(response, 1 << 16), type=dict[str, Any])
        detail = printable(str(problem.get("detail") or response.reason))
        if status == 401:
            detail += " Check SEALCASE_TOKEN." if self._token else " Set SEALCASE_TOKEN."
        elif status == 404 and not problem:
            detail += ". SEALCASE_URL should be the server's own address, and not that of one of its pages."
        elif status < 400:
            # Following it would hand the token to another address.
            detail = f"it points to {printable(response.headers.get('Location', '?'))}. Correct SEALCASE_URL."
        return Refused(status, str(problem.get("code", "")), f"the server answered {status}: {detail}")


def checked_address(url: str, complaint: str) -> SplitResult:
    with suppress(ValueError):
        address = urlsplit(url)
        has_host = address.scheme in ("http", "https") and address.hostname and address.port != 0
        if has_host and "@" not in address.netloc and url.isascii() and " " not in url:
            return address
    raise UsageError(complaint)


def open_pool(address: SplitResult) -> "Pool":
    from sealcase.transport import Pool

    return Pool(address, _proxy_for(address), ssl.create_default_context, connect_seconds=_CONNECT_SECONDS)


def _proxy_for(address: SplitResult) -> SplitResult | None:
    """Finds the user's proxy, which urllib3 doesn't look for. Only https goes through one."""
    if address.scheme != "https":
        return None
    from urllib.request import getproxies, proxy_bypass

    proxy = getproxies().get("https")
    if not proxy or proxy_bypass(address.hostname or ""):
        return None
    return urlsplit(proxy if "://" in proxy else f"http://{proxy}")
