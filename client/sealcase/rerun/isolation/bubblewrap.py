"""Drives the program bubblewrap: finds out whether it works here, and starts and ends a command under it."""

import json
import os
import select
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from sealcase.errors import SealcaseError
from sealcase.format.places import SYSTEM_FOLDERS
from sealcase.rerun.isolation.child import Child
from sealcase.rerun.isolation.streams import Streams

_ISOLATE = ("--unshare-user", "--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL")
_NO_NESTING = "--disable-userns"


@cache
def probe() -> tuple[tuple[str, ...], str | None]:
    """Returns the start of a command line that works here, or else why there is none."""
    if sys.platform != "linux":
        return (), "a sandbox needs Linux"
    program = shutil.which("bwrap")
    if program is None:
        return (), "bubblewrap is not installed"
    # Older releases lack this option, and some containers refuse it.
    for start in ((program, *_ISOLATE, _NO_NESTING), (program, *_ISOLATE)):
        problem = _problem_with(start)
        if problem is None:
            return start, None
    return (), f"bubblewrap doesn't work here: {problem}"


def _problem_with(start: Sequence[str]) -> str | None:
    command = list(start)
    for folder in filter(os.path.exists, SYSTEM_FOLDERS):
        command += ["--ro-bind", folder, folder]
    command += ["--clearenv", "--proc", "/proc", "--dev", "/dev", "/bin/sh", "-c", ":"]
    try:
        done = subprocess.run(command, env={}, stdin=subprocess.DEVNULL, capture_output=True, timeout=60)
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error)
    if done.returncode:
        return done.stderr.decode(errors="replace").strip() or "it failed"
    return None


class SandboxedChild(Child):
    """Makes a sandbox with bubblewrap's `options`, and holds its command back until `release` is called.

    On a status pipe, bubblewrap reports the sandbox's first process, and later an exit code if the command ran.
    """

    def __init__(
        self,
        command: Sequence[str],
        streams: Streams,
        options: Sequence[str],
        seccomp_filter: bytes | None = None,
        *,
        may_nest: bool = False,
    ) -> None:
        self.first_pid: int | None = None
        self._first_pidfd: int | None = None
        self._did_start = False
        self._stderr = streams.folder / "stderr"
        self._status, their_status = os.pipe()
        their_release, self._release = os.pipe()
        streams.stack.callback(os.close, self._status)
        streams.stack.callback(os.close, self._release)
        pipes = ["--json-status-fd", str(their_status), "--block-fd", str(their_release)]
        theirs = [their_status, their_release]
        if seccomp_filter:
            theirs.append(_pipe_holding(seccomp_filter))
            pipes += ["--seccomp", str(theirs[-1])]
        start = [word for word in probe()[0] if not (may_nest and word == _NO_NESTING)]
        launcher = [*start, *options, *pipes, "--"]
        try:
            super().__init__(command, streams, launcher, cwd="/", env={}, pass_fds=theirs)
        finally:
            for descriptor in theirs:
                os.close(descriptor)
        # Unbuffered, so that the exit code stays in the pipe.
        with open(self._status, "rb", buffering=0, closefd=False) as status:
            first_line = status.readline()
        with suppress(ValueError, KeyError, OSError):
            self.first_pid = int(json.loads(first_line)["child-pid"])
            if sys.platform == "linux":
                self._first_pidfd = os.pidfd_open(self.first_pid)

    def release(self) -> None:
        with suppress(BrokenPipeError):
            os.write(self._release, b"\n")

    def kill_descendants(self) -> None:
        """Does nothing: when the first process ends, the kernel kills all others in its namespace."""

    def require_started(self) -> None:
        if self._did_start:
            return
        complaint = self._stderr.read_bytes()[-1000:].decode(errors="replace").strip()
        if "execvp" in complaint or "chdir" in complaint:
            raise self._cannot_start(complaint.rpartition(": ")[2])
        raise SealcaseError(f"the sandbox did not start: {complaint}")

    def _kill(self) -> None:
        # The first process ends after all others. Until then, one could swap a result for a link as we read it.
        if self._first_pidfd is not None and sys.platform == "linux":
            with suppress(ProcessLookupError):
                signal.pidfd_send_signal(self._first_pidfd, signal.SIGKILL)
            gone = select.poll()
            gone.register(self._first_pidfd, select.POLLIN)
            gone.poll()
            os.close(self._first_pidfd)
        super()._kill()
        while self._first_pidfd is None and self.first_pid and _is_running(self.first_pid):
            time.sleep(0.005)
        os.set_blocking(self._status, False)
        with suppress(BlockingIOError):
            self._did_start = b'"exit-code"' in os.read(self._status, 4096)


def _pipe_holding(data: bytes) -> int:
    """Returns a descriptor from which a few bytes can be read."""
    reader, writer = os.pipe()
    with open(writer, "wb") as file:
        file.write(data)
    return reader


def _is_running(pid: int) -> bool:
    with suppress(OSError):
        state = Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][:1]
        return state not in ("Z", "X")
    return False
