"""A server on PostgreSQL, Redis and S3 for one benchmark, and the plain HTTP client that drives it and its peer."""

import json
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from tests.services import backends
from tests.services.deployment import Deployment, deployed


@contextmanager
def on_services(folder: Path, **settings: str) -> Iterator[Deployment]:
    """As an operator would have it: two web processes, and a database that syncs every commit."""
    folder.mkdir()
    with ExitStack() as stack:
        for backend in (backends.postgres(durable=True), backends.redis(), backends.s3()):
            settings |= stack.enter_context(backend)
        yield stack.enter_context(deployed(folder, **{"SEALCASE_WEB_WORKERS": "2", **settings}))


class Http:
    """One connection that is kept open. Any answer but a success raises."""

    def __init__(self, url: str, headers: Mapping[str, str] | None = None) -> None:
        self._connection = HTTPConnection(urlsplit(url).netloc, timeout=300)
        self._headers = {"Content-Type": "application/json", **(headers or {})}

    def send(self, method: str, path: str, body: Any = None) -> bytes:
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        self._connection.request(method, path, data, self._headers)
        answer = self._connection.getresponse()
        content = answer.read()
        if answer.status >= 300:
            raise RuntimeError(f"{method} {path} answered {answer.status}: {content[:500]!r}")
        return content

    def close(self) -> None:
        self._connection.close()


def bearer(token: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {token}"}
