"""Says what is left to say when reruns agree with each other, and nothing known explains why the seal differs."""

from sealcase.format.report import Cause
from sealcase.rerun import fixes
from sealcase.rerun.result import Result
from sealcase.rerun.sealed_run import SealedRun


def unexplained(run: SealedRun, result: Result, *, tried_clock: bool, tried_hardware: bool) -> Cause:
    if run.seal.kind == "plain":
        message = "Two reruns agree, so the run needs a file, a package or a variable that the seal doesn't list."
        return Cause("state", "unsealed state", message, fixes.seal_again(run))
    sentences = ["Two reruns agree with each other, but not with the seal, and we can't tell why."]
    if tried_clock:
        sentences.append("It is not the date: setting the clock back changed nothing.")
    else:
        sentences.append("The sealed date was not tried.")
    if tried_hardware:
        sentences.append("Showing it the sealed hardware, as far as this machine can, did not bring the result back.")
    if run.read is None:
        sentences.append("The run was not traced, so the seal lacks any file that it read outside the workspace.")
    fix = None
    if result.read_stand_ins:
        first = run.places.name(result.read_stand_ins[0])
        sentences.append(f"The rerun read {first}, which the run had only looked at, and got zeros.")
        fix = fixes.seal_with_input(run, first)
    return Cause("state", "unsealed state", " ".join(sentences), fix)
