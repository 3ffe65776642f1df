"""Reads and sets the limits that differ most between a shell, a container and a service."""

import resource
import sys
from collections.abc import Mapping
from contextlib import suppress

_KINDS = {
    "open_files": resource.RLIMIT_NOFILE,
    "stack_bytes": resource.RLIMIT_STACK,
    "address_space_bytes": resource.RLIMIT_AS,
}
_NO_LIMIT = -1


def soft_limits() -> dict[str, int]:
    """Returns this process's, with -1 for none."""
    limits = {name: resource.getrlimit(kind)[0] for name, kind in _KINDS.items()}
    return {name: _NO_LIMIT if value == resource.RLIM_INFINITY else value for name, value in limits.items()}


def set_soft_limits(pid: int, limits: Mapping[str, int]) -> None:
    """Gives a process of ours these limits, as far as its hard ones allow."""
    for name, kind in _KINDS.items():
        if name in limits and sys.platform == "linux":
            with suppress(OSError, ValueError):
                _, hard = resource.prlimit(pid, kind)
                finite = [value for value in (limits[name], hard) if value != _NO_LIMIT]
                resource.prlimit(pid, kind, (min(finite, default=_NO_LIMIT), hard))
