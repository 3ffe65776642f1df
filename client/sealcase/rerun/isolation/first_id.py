"""Has a sandbox number its command's processes from a large id on.

In a container a run's ids are as small as the numbers that results are made of, and so are a new sandbox's. If the
rerun prints 1155 where the sealed run printed the id of its third process, that is no coincidence.
"""

import os
import subprocess
import sys
import threading
from contextlib import suppress

from sealcase.host.helpers import enter_namespace, helper_command

# No round number follows it closely.
_FIRST_ID = 1153
_SECONDS = 30


def use_up_small_ids(sandbox_pid: int) -> int | None:
    """Returns the id that the sandbox's next process will get, or None if we can't change that."""
    command = helper_command(__name__, sandbox_pid)
    with suppress(subprocess.TimeoutExpired, ValueError):
        return int(subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_SECONDS).stdout)
    return None


def main() -> None:
    """Starts a thread for each id. The kernel's setting for the next one can't be written in most containers."""
    enter_namespace(int(sys.argv[1]), "pid")
    # Only our children are in that namespace.
    child = os.fork()
    if child:
        os.waitpid(child, 0)
        return
    latest = os.getpid()
    while latest + 1 < _FIRST_ID:
        thread = threading.Thread()
        thread.start()
        thread.join()
        latest = thread.native_id or _FIRST_ID
    print(latest + 1)
