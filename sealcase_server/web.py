"""The web server's process: `python -m sealcase_server.web HOST PORT`. It stops when its standard input closes."""

import os
import signal
import sys
import threading
from collections.abc import Callable
from typing import Any

from granian.constants import Interfaces
from granian.log import LogLevels
from granian.server import Server

from sealcase_server import settings
from sealcase_server.thread_connections import close_with_their_threads

_THREADS = 8


def load() -> Callable[..., Any]:
    # Granian's own loader puts the current folder first on the path, where a user's `metrics.py` would shadow ours.
    from sealcase_server.wsgi import application

    close_with_their_threads()
    return application


def _stop_with_parent() -> None:
    while os.read(0, 1):
        pass
    os.kill(os.getpid(), signal.SIGTERM)


def main(host: str, port: str) -> None:
    server = Server(
        "sealcase_server.wsgi:application",
        address=host,
        port=int(port),
        interface=Interfaces.WSGI,
        workers=settings.WEB_WORKERS,
        blocking_threads=_THREADS,
        websockets=False,
        respawn_failed_workers=True,
        workers_kill_timeout=5,
        log_level=LogLevels.error,
    )
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    server.serve(target_loader=load, wrap_loader=False)


if __name__ == "__main__":
    main(*sys.argv[1:])
