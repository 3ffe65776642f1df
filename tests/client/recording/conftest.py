from contextlib import ExitStack

import pytest

from sealcase.recording.proxy.server import Proxy
from sealcase.recording.replay.plan import Replay
from tests.client.recording.internet import internet, online  # noqa: F401
from tests.client.recording.standin import StandIn
from tests.client.recording.wire import call, stored


@pytest.fixture
def provider():
    with StandIn() as standin:
        yield standin


@pytest.fixture
def start(provider):
    """Start a proxy: `start()` records, and `start(recording, …)` replays. Every upstream is the stand-in."""
    with ExitStack() as stack:

        def start(recording=None, *, environ=(), patterns=(), **options):
            replay = Replay(recording=recording, **options) if recording else None
            proxy = stack.enter_context(Proxy(provider.environ | dict(environ), replay=replay, patterns=patterns))
            return proxy, proxy.listen()

        yield start


@pytest.fixture
def record(start):
    def record(path, *bodies, **options):
        proxy, port = start(**options)
        for body in bodies:
            call(port, path, body)
        return stored(proxy)

    return record
