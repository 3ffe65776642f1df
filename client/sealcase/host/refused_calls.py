"""Finds which calls on sockets a sandbox around us refuses, and writes the rules that refuse them again.

Codex's refuses nearly all of them, so a test that starts a server fails there, or skips itself.
"""

import errno
import os
import resource
import sys
from collections.abc import Collection
from contextlib import suppress

from sealcase.host.ptrace.seccomp import ERRNO, Condition, Rule
from sealcase.host.ptrace.syscalls import native_architecture
from sealcase.host.ptrace.tracee import make_syscall

_CALLS = (
    "accept accept4 bind connect getpeername getsockname getsockopt listen recvfrom recvmmsg recvmsg sendmmsg sendmsg "
    "sendto setsockopt shutdown"
).split()
# From the kernel's `linux/socket.h`.
_FAMILIES = {"unix": 1, "inet": 2, "inet6": 10, "netlink": 16}
_REFUSE = ERRNO + errno.EPERM
_RULES = {
    **{call: Rule(call, _REFUSE) for call in _CALLS},
    **{f"socket {name}": Rule("socket", _REFUSE, Condition(0, family)) for name, family in _FAMILIES.items()},
}
_PR_GET_SECCOMP = 21
# No descriptor and no type of socket has this number, so a call that is allowed does nothing either.
_INVALID = -1


def refused_calls() -> tuple[str, ...]:
    """Call it from a process with one thread."""
    architecture = native_architecture()
    if sys.platform != "linux" or architecture is None:
        return ()
    numbers = architecture.numbers
    try:
        if not make_syscall(numbers["prctl"], _PR_GET_SECCOMP):
            return ()
    except OSError:
        return ()
    # A filter may kill in place of refusing, as systemd's does. So a child asks.
    reader, writer = os.pipe()
    child = os.fork()
    if child == 0:
        try:
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            refused = [name for name, rule in _RULES.items() if _is_refused(numbers[rule.call], rule)]
            os.write(writer, "\n".join(refused).encode())
        finally:
            os._exit(0)
    os.close(writer)
    with open(reader) as answer:
        names = answer.read().splitlines()
    # If our caller ignores SIGCHLD, the kernel has reaped it.
    with suppress(ChildProcessError):
        os.waitpid(child, 0)
    return tuple(names)


def rules_that_refuse(names: Collection[str]) -> list[Rule]:
    """A seal may name any call, but only these are refused."""
    return [rule for name, rule in _RULES.items() if name in names]


def _is_refused(number: int, rule: Rule) -> bool:
    first, second = (rule.when.value, _INVALID) if rule.when else (_INVALID, 0)
    try:
        make_syscall(number, first, second, 0, 0, 0, 0)
    except OSError as error:
        return error.errno == errno.EPERM
    return False
