"""Tells a traced command the further groups that the sealed run's user was in. They give it no rights."""

import errno
import struct

from sealcase.host.ptrace.seccomp import TRACE, Rule
from sealcase.host.ptrace.tracee import Tracee, as_int
from sealcase.rerun.isolation.intercept.handler import Handler


class SealedGroups(Handler):
    """A sandbox has one group. It would show the others of whoever reruns, each as `nogroup`."""

    rules = [Rule("getgroups", TRACE)]

    def __init__(self, groups: tuple[int, ...]) -> None:
        self._groups = groups

    def before_call(self, tracee: Tracee, call: str, arguments: list[int]) -> None:
        count = len(self._groups)
        room = as_int(arguments[0])
        # With no room, the call asks only how many there are.
        if room and room < count:
            tracee.skip_call(-errno.EINVAL)
            return
        if room and count:
            tracee.write(arguments[1], struct.pack(f"{count}I", *self._groups))
        tracee.skip_call(count)
