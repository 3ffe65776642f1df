"""Decides what a command is shown of the sealed machine's cores, processor and memory."""

from typing import NamedTuple

from sealcase.format.predicate import Context, CpuQuota
from sealcase.host import cpuid
from sealcase.host.hardware import Cores, count_cores, memory_bytes, processor_name

# Each takes a few files.
_MOST_CORES = 1024


class ShownProcessor(NamedTuple):
    name: str
    answers: cpuid.Answers
    """They are empty if this machine can't trap `cpuid`. Then only `/proc/cpuinfo` shows the name."""


class ShownHardware(NamedTuple):
    """Each part is None where the command sees this machine's."""

    cores: Cores | None = None
    processor: ShownProcessor | None = None
    memory_bytes: int | None = None
    quota: CpuQuota | None = None

    @property
    def answers(self) -> cpuid.Answers:
        """Returns what the `cpuid` instruction is made to answer, which is nothing if it is left alone."""
        return self.processor.answers if self.processor else {}


def first_hardware(context: Context) -> ShownHardware:
    """Returns what even a first attempt is shown: the sealed cores, unless they are more than this machine has.

    Sixteen workers on two real cores may run out of memory or time, and another processor slows each program's start.
    So the rest is only shown when all else has failed.
    """
    here = count_cores()
    cores = other_cores(context)
    if cores and (cores.online > here.online or cores.usable > here.usable):
        cores = None
    quota = context.cpu_quota
    if quota and quota.cores > here.usable:
        quota = None
    return ShownHardware(cores, quota=quota)


def sealed_hardware(context: Context) -> ShownHardware:
    """Returns all that the seal states, that this machine has otherwise, and that it can show."""
    other_memory = context.memory_bytes if context.memory_bytes != memory_bytes() else None
    quota = context.cpu_quota
    if quota and quota.cores > _MOST_CORES:
        quota = None
    return ShownHardware(other_cores(context), _other_processor(context), other_memory, quota)


def other_cores(context: Context) -> Cores | None:
    """Returns the sealed machine's cores, if the seal states them and they are not this machine's."""
    if not (context.cores and context.usable_cores and context.physical_cores):
        return None
    sealed = Cores(context.cores, context.usable_cores, context.physical_cores)
    if sealed == count_cores() or max(sealed) > _MOST_CORES:
        return None
    return sealed


def _other_processor(context: Context) -> ShownProcessor | None:
    sealed = cpuid.by_question(context.cpuid)
    here = cpuid.by_question(cpuid.describe_processor())
    if not (sealed and here and sealed != here):
        return None
    if cpuid.can_trap_cpuid():
        return ShownProcessor(context.processor or "unknown", cpuid.with_shared_features(sealed, here))
    if context.processor and context.processor != processor_name():
        return ShownProcessor(context.processor, {})
    return None
