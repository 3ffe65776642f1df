"""Tells a traced command that it may run on as many cores as the sealed run could."""

import errno
import math
import os
import sys
from functools import partial

from sealcase.host.ptrace.seccomp import TRACE, Rule
from sealcase.host.ptrace.tracee import Tracee
from sealcase.rerun.isolation.intercept.handler import AfterCall, Handler


class SealedAffinity(Handler):
    """Only the answer changes. The command still runs on the cores that this machine has."""

    rules = [Rule("sched_getaffinity", TRACE)]

    def __init__(self, usable_cores: int) -> None:
        self._shown = (1 << usable_cores) - 1
        self._inherited = 0
        if sys.platform == "linux":
            self._inherited = sum(1 << core for core in os.sched_getaffinity(0))

    def before_call(self, tracee: Tracee, call: str, arguments: list[int]) -> AfterCall:
        return partial(self._replace_mask, tracee, room=arguments[1], address=arguments[2])

    def _replace_mask(self, tracee: Tracee, *, room: int, address: int) -> None:
        size = tracee.result()
        if size is None or size <= 0:
            return
        # A program that chose its own cores, as under `taskset`, is told its choice.
        if int.from_bytes(tracee.read(address, size), "little") != self._inherited:
            return
        # A mask is made of whole words.
        size = max(size, math.ceil(self._shown.bit_length() / 64) * 8)
        if size > room:
            # So the kernel asks for more room.
            tracee.set_result(-errno.EINVAL)
            return
        tracee.write(address, self._shown.to_bytes(size, "little"))
        tracee.set_result(size)
