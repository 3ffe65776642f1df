"""Starts one of our modules as a program of its own, and lets such a helper enter a sandbox's namespaces.

A helper runs without `site`, so that it starts sooner. It can import only the standard library and this package.
"""

import ctypes
import fcntl
import os
import sys
from pathlib import Path

_ABOVE_PACKAGE = Path(__file__).parents[__name__.count(".")]
_NS_GET_USERNS = 0xB701


def helper_command(module: str, *arguments: object) -> list[str]:
    """Returns the command line that calls a module's `main`."""
    start = f"import sys; sys.path.append(sys.argv.pop(1)); from {module} import main; main()"
    return [sys.executable, "-IS", "-c", start, *map(str, (_ABOVE_PACKAGE, *arguments))]


def enter_namespace(pid: int, kind: str) -> None:
    """Enters a sandbox's `net` or `pid` namespace. Only a process with one thread may, and it can never leave."""
    namespace = os.open(f"/proc/{pid}/ns/{kind}", os.O_RDONLY)
    if _is_ours(namespace, kind):
        raise OSError(f"the sandbox shares this machine's {kind} namespace")
    # Its owner need not be the user namespace that the command ends up in.
    owner = fcntl.ioctl(namespace, _NS_GET_USERNS)
    if not _is_ours(owner, "user"):
        _enter(owner)
    _enter(namespace)


def _is_ours(namespace: int, kind: str) -> bool:
    return os.path.samestat(os.fstat(namespace), os.stat(f"/proc/self/ns/{kind}"))


def _enter(namespace: int) -> None:
    if ctypes.CDLL(None, use_errno=True).setns(namespace, 0) != 0:
        raise OSError(ctypes.get_errno(), f"setns: {os.strerror(ctypes.get_errno())}")
