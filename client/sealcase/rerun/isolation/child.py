"""Starts a command as a child process, and ends it."""

import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from sealcase.format.report import Cause
from sealcase.format.text import from_os
from sealcase.host.ignored_signals import ignore_only, ignored_signals
from sealcase.rerun.blocked import Blocked
from sealcase.rerun.isolation.streams import Streams
from sealcase.rerun.isolation.watchdog import process_tree


class Child:
    """Runs `command` in a session of its own, until `end` is called or the streams' stack is closed.

    `launcher` is the command line of a program that starts it, if there is one. `options` go to `Popen`.
    """

    def __init__(self, command: Sequence[str], streams: Streams, launcher: Sequence[str] = (), **options: Any) -> None:
        self._program = command[0]
        self._has_ended = False
        stdin, stdout, stderr = streams.child_ends
        ignored = streams.context.ignored_signals
        try:
            self.process = subprocess.Popen(
                [*launcher, *command],
                stdin=stdin,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
                preexec_fn=partial(ignore_only, ignored) if ignored != ignored_signals() else None,
                umask=streams.context.umask & 0o777,
                **options,
            )
        except (FileNotFoundError, PermissionError, NotADirectoryError) as error:
            raise self._cannot_start(error.strerror) from error
        streams.stack.callback(self.end)
        streams.close_child_ends()
        with suppress(OSError):
            if sys.platform == "linux":
                streams.wake_on(os.pidfd_open(self.process.pid))

    def kill_descendants(self) -> None:
        """Kills also those descendants that have left the command's process group."""
        for process in process_tree(self.process.pid):
            with suppress(ProcessLookupError):
                os.kill(process.pid, signal.SIGKILL)

    def end(self) -> None:
        """Kills what is left of the command, and waits for it."""
        if not self._has_ended:
            self._has_ended = True
            self._kill()

    def require_started(self) -> None:
        """Raises if a launcher ended without starting the command. Call it after `end`."""

    def _kill(self) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def _cannot_start(self, reason: str | None) -> Blocked:
        message = f"It can't be started here ({reason}). Install it on this machine."
        return Blocked(Cause("environment", from_os(self._program), message))
