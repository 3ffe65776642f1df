"""Says what is left to say when reruns agree with each other, and nothing known explains why the seal differs."""

from collections.abc import Iterator

from sealcase.format.report import Cause
from sealcase.host.cores import count_cores, processor_name
from sealcase.rerun import fixes
from sealcase.rerun.isolation.sealed_cores import other_cores
from sealcase.rerun.sealed_run import SealedRun


def unexplained(run: SealedRun, *, tried_clock: bool, tried_cores: bool) -> Iterator[Cause]:
    if run.seal.kind == "plain":
        message = "Two reruns agree, so the run needs a file, a package or a variable that the seal doesn't list."
        yield Cause("state", "unsealed state", message, fixes.seal_again(run))
        return
    sentences = ["Two reruns agree with each other, but not with the seal, and we can't tell why."]
    if tried_clock:
        sentences.append("It is not the date: setting the clock back changed nothing.")
    else:
        sentences.append("The sealed date was not tried.")
    if tried_cores:
        sentences.append("The sealed number of cores did not bring the result back.")
    if run.read is None:
        sentences.append("The run was not traced, so the seal lacks any file that it read outside the workspace.")
    yield Cause("state", "unsealed state", " ".join(sentences))
    if not tried_cores and (sealed := other_cores(run.context)):
        counts = f"The sealed machine had {sealed}, and this one has {count_cores()}."
        yield Cause("environment", "cores", f"{counts} If the result depends on that, give the command a fixed number.")
    processors = (run.context.processor, processor_name())
    if all(processors) and len(set(processors)) == 2:
        message = "{} was sealed, {} ran. That matters only to code that is built or tuned for the processor at hand."
        yield Cause("environment", "processor", message.format(*processors))
