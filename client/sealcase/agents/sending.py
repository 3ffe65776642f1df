"""Sends a session's seals on, in a process of its own, so that no command and no hook waits for the server."""

import os
import signal
import subprocess
from collections.abc import Mapping
from contextlib import suppress

from sealcase.agents.program import SEALCASE
from sealcase.config import server_url, store_folder
from sealcase.store.fallback import waiting_seals


def start_push(environ: Mapping[str, str]) -> "subprocess.Popen[bytes] | None":
    """Starts to push the queued seals, if there is a server. Opening the store brings in those of a sandbox first."""
    if not server_url(environ):
        return None
    silent = subprocess.DEVNULL
    command = [*SEALCASE, "push", "--queued"]
    # In a session of its own, it outlives a hook whose process group the agent ends.
    return subprocess.Popen(
        command,
        env=environ,
        stdin=silent,
        stdout=silent,
        stderr=silent,
        start_new_session=True,
        # `sealcase session` blocks the signals that it passes on.
        preexec_fn=lambda: signal.pthread_sigmask(signal.SIG_SETMASK, ()),
    )


def push_for(seconds: float, environ: Mapping[str, str]) -> bool:
    """Tells whether all was sent within that time. If not, the push goes on by itself."""
    push = start_push(environ)
    with suppress(subprocess.TimeoutExpired):
        return push is None or push.wait(seconds) == 0
    return False


class Sender:
    """Starts a push whenever it is called after a new seal was made."""

    def __init__(self, environ: Mapping[str, str]) -> None:
        self._environ = environ
        self._push: subprocess.Popen[bytes] | None = None
        self._seen: object = None

    def __call__(self) -> None:
        if self._push and self._push.poll() is None:
            return
        with suppress(OSError):
            # The index changes when a seal is queued, but also when one is sent, so a last push finds nothing to do.
            now = (os.stat(store_folder(self._environ) / "index.sqlite3").st_mtime_ns, waiting_seals(self._environ))
            if now != self._seen:
                self._seen = now
                self._push = start_push(self._environ)
