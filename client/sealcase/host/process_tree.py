"""Finds and stops the processes that a command started, however they detached themselves.

psutil is slow to import and most runs leave no process behind, so it is loaded only when one is left.
"""

import ctypes
import os
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from sealcase.format.text import from_bytes

if TYPE_CHECKING:
    from psutil import Process

_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36
_GRACE_SECONDS = 2.0


def adopt_orphans() -> None:
    """Makes orphans of the command our children, so that a timeout finds them and a seal can name them."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def signal_when_orphaned(number: int) -> None:
    """Has Linux send this process a signal when its parent ends."""
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, number, 0, 0, 0)


def arguments_of(pid: int) -> list[str]:
    """Returns a process's command line, in portable text. It needs Linux."""
    return [from_bytes(word) for word in Path(f"/proc/{pid}/cmdline").read_bytes().split(b"\0")[:-1]]


def assignments_of(pid: int) -> list[bytes]:
    """Returns the variables that a process was started with, each as `NAME=value`. It needs Linux."""
    return Path(f"/proc/{pid}/environ").read_bytes().split(b"\0")


def reap() -> bool:
    """Collects the children that have ended. Returns whether any other is left."""
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return False
    return True


def survivors(spare: int = 0) -> list[str]:
    """Returns the names of the processes that outlive the command, but for `spare`. Call it once that was reaped."""
    if not reap():
        return []
    return sorted(set(_descendants(spare).values()))


def is_outsider(pid: int) -> bool:
    """Tells whether a process is known not to descend from us. An id of 0 stands for one outside our container."""
    import psutil

    with suppress(psutil.Error):
        return pid == 0 or psutil.Process() not in psutil.Process(pid).parents()
    return False


def stop_all(spare: int = 0) -> None:
    """Asks every descendant but `spare` to end, and kills those that don't."""
    import psutil

    asked: set[Process] = set()
    for number in (signal.SIGTERM, signal.SIGKILL):
        deadline = time.monotonic() + _GRACE_SECONDS
        while time.monotonic() < deadline:
            alive = _descendants(spare).keys()
            if not alive:
                return
            for process in alive - asked:
                with suppress(psutil.Error):
                    process.send_signal(number)
            asked.update(alive)
            time.sleep(0.02)
        asked.clear()


def _descendants(spare: int) -> "dict[Process, str]":
    """Returns each living descendant but `spare`, with its name."""
    import psutil

    found = {}
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error, OSError):
            if process.pid != spare and process.status() != psutil.STATUS_ZOMBIE:
                found[process] = process.name()
    return found
