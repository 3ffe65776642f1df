"""Tells a traced command the release and version of the kernel that the sealed run had."""

import struct
from functools import partial

from sealcase.host.ptrace.seccomp import TRACE, Rule
from sealcase.host.ptrace.tracee import Tracee
from sealcase.rerun.isolation.intercept.handler import AfterCall, Handler

# In `struct utsname`, each field has 64 bytes and a zero. These two follow the names of the system and of the host.
_RELEASE_AND_VERSION = struct.Struct("64sx64sx")
_OFFSET = 2 * 65


class SealedKernelName(Handler):
    """Build logs and test reports name the kernel, and no two machines have the same one for long."""

    rules = [Rule("uname", TRACE)]

    def __init__(self, release: bytes, version: bytes) -> None:
        self._fields = _RELEASE_AND_VERSION.pack(release, version)

    def before_call(self, tracee: Tracee, call: str, arguments: list[int]) -> AfterCall:
        return partial(self._replace_fields, tracee, arguments[0])

    def _replace_fields(self, tracee: Tracee, address: int) -> None:
        if tracee.result() == 0:
            tracee.write(address + _OFFSET, self._fields)
