"""Tells a traced command that it may run on as many cores as the sealed run could.

A sandbox has no control groups to look into. So a program that found a quota there is told of that many cores here.
"""

import errno
import math
import os
import sys
from collections.abc import Mapping
from contextlib import suppress
from functools import partial

from sealcase.host.ptrace.seccomp import TRACE, Rule
from sealcase.host.ptrace.tracee import Tracee
from sealcase.rerun.isolation.intercept.handler import AfterCall, Handler


class SealedAffinity(Handler):
    """Only the answer changes. The command still runs on the cores that this machine has."""

    rules = [Rule("sched_getaffinity", TRACE)]

    def __init__(self, usable_cores: int, cores_by_program: Mapping[bytes, int]) -> None:
        self._usable_cores = usable_cores
        self._cores_by_program = cores_by_program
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
        cores = self._cores_for(tracee)
        if not cores:
            return
        # A mask is made of whole words.
        size = max(size, math.ceil(cores / 64) * 8)
        if size > room:
            # So the kernel asks for more room.
            tracee.set_result(-errno.EINVAL)
            return
        mask = (1 << cores) - 1
        tracee.write(address, mask.to_bytes(size, "little"))
        tracee.set_result(size)

    def _cores_for(self, tracee: Tracee) -> int:
        if self._cores_by_program:
            with suppress(OSError):
                program = os.path.basename(os.readlink(b"/proc/%d/exe" % tracee.tid))
                return self._cores_by_program.get(program, self._usable_cores)
        return self._usable_cores
