"""Lets a parent find its child ended as soon as it would without a tracer.

A child's pidfd turns readable when it ends, but its parent can't reap it until the tracer has. A wait that doesn't
block would find nothing in between. Tokio panics at that, and with it programs such as Turborepo and uv.
"""

import os
from collections import deque
from contextlib import suppress

from sealcase.host.ptrace.seccomp import ALLOW, TRACE, Condition, Rule
from sealcase.host.ptrace.syscalls import Architecture
from sealcase.host.ptrace.tracee import WAIT_ALL

_ANY_CHILD = 0xFFFFFFFF
_P_ALL = 0

RULES = (
    # Shells and make ask about any child at all, and often. They go by SIGCHLD, which comes late enough.
    Rule("wait4", ALLOW, Condition(0, _ANY_CHILD)),
    Rule("wait4", TRACE, Condition(2, os.WNOHANG, os.WNOHANG)),
    Rule("waitid", ALLOW, Condition(0, _P_ALL)),
    Rule("waitid", TRACE, Condition(3, os.WNOHANG, os.WNOHANG)),
)


class EarlyEnds:
    def __init__(self, architecture: Architecture) -> None:
        self.events: deque[tuple[int, int]] = deque()
        """Each thread's id and wait status, to be handled before the kernel is asked for more."""
        self._waits = {architecture.numbers[rule.call] for rule in RULES}

    def before_call(self, number: int) -> None:
        """Takes all that the kernel has to tell before a wait is made, and so passes each end on to its parent."""
        if number not in self._waits:
            return
        with suppress(ChildProcessError):
            while (event := os.waitpid(-1, WAIT_ALL | os.WNOHANG))[0]:
                self.events.append(event)
