"""Says how the hardware that a rerun was shown differs from the sealed machine's, and from this one's."""

from collections.abc import Iterator

from sealcase.format.predicate import Context
from sealcase.format.report import Cause
from sealcase.host import cpuid
from sealcase.host.hardware import count_cores, memory_bytes, processor_name
from sealcase.rerun.isolation.sealed_hardware import ShownHardware, first_hardware, other_cores


def notes_on(shown: ShownHardware, context: Context) -> Iterator[str]:
    """Yields a note on each part that only a later attempt is shown."""
    note = "{}: the rerun was shown the sealed machine's ({}), not this one's ({})"
    if shown.cores != first_hardware(context).cores:
        yield note.format("cores", shown.cores, count_cores())
    if shown.quota and shown.quota != first_hardware(context).quota:
        yield note.format("processor time", f"a quota of {shown.quota.cores} cores", count_cores())
    if shown.processor:
        yield note.format("processor", shown.processor.name, processor_name())
    if shown.memory_bytes:
        yield note.format("memory", f"{shown.memory_bytes >> 10:,} KiB", f"{memory_bytes() >> 10:,} KiB")


def other_extensions(shown: ShownHardware, context: Context) -> Cause | None:
    """Returns a cause if the rerun's libraries may have chosen other arithmetic than the sealed run's."""
    seen = shown.answers or cpuid.by_question(cpuid.describe_processor())
    if not (context.cpuid and seen):
        return None
    sealed = cpuid.vector_extensions(cpuid.by_question(context.cpuid))
    ran = cpuid.vector_extensions(seen)
    risk = "Numerical libraries then round otherwise, and a program that was built for them crashes."
    if lacking := [name for name in sealed if name not in ran]:
        message = f"The sealed processor had extensions that this one lacks: {', '.join(lacking)}. {risk}"
        return Cause("environment", "processor", f"{message} Rerun it on a machine that has them.")
    if more := [name for name in ran if name not in sealed]:
        message = f"This processor has extensions that the sealed one lacked: {', '.join(more)}."
        advice = "Rerun it in a sandbox, on a machine whose /proc/cpuinfo lists cpuid_fault, so that we can hide them."
        return Cause("environment", "processor", f"{message} Numerical libraries then round otherwise. {advice}")
    return None


def not_shown(shown: ShownHardware, context: Context) -> Iterator[Cause]:
    """Yields the parts of the sealed machine that differ here, and that the rerun was not shown."""
    if not shown.cores and (sealed := other_cores(context)):
        counts = f"The sealed machine had {sealed}, and this one has {count_cores()}."
        yield Cause("environment", "cores", f"{counts} If the result depends on that, give the command a fixed number.")
    processors = (context.processor, processor_name())
    if not shown.answers and all(processors) and len(set(processors)) == 2:
        message = "{} was sealed, {} ran. That matters only to code that is built or tuned for the processor at hand."
        yield Cause("environment", "processor", message.format(*processors))
