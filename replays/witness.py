"""Witnesses a run: reruns it without the system and the ordinary variables that only its agent vouches for."""

from msgspec import structs

from replays import toolchains
from sealcase.errors import BlobError, FormatError
from sealcase.format.predicate import System
from sealcase.format.report import HOST, SEALED, TOOLCHAIN, Cause, Report, Verdict, Witness
from sealcase.format.seal import Seal
from sealcase.gate.given import read_trees, seen_names, seen_paths, software_from_seal
from sealcase.rerun import engine
from sealcase.rerun.options import RerunOptions
from sealcase.rerun.witness import seal_to_witness
from sealcase.store.source import BlobSource
from teams.models import Team

_MAX_NAMES = 50


def witness(team: Team, seal: Seal, source: BlobSource, options: RerunOptions) -> Report:
    """Tries the worker's own system, and then, unless that was all it took, one of the team's toolchains."""
    on_host = _attempt(seal, source, options, None, None)
    is_settled = on_host.verdict == Verdict.ERROR or (on_host.verdict == Verdict.REPRODUCED and not _from_seal(on_host))
    # A toolchain's programs run only in a sandbox.
    closest = None if is_settled or not options.sandbox else toolchains.closest(team, seal, source)
    if closest is None:
        return on_host
    toolchain, system = closest
    on_toolchain = _attempt(seal, source, options, system, toolchain.run.seal_id)
    if on_host.verdict != Verdict.REPRODUCED:
        return on_toolchain
    is_better = on_toolchain.verdict == Verdict.REPRODUCED and not _from_seal(on_toolchain)
    return on_toolchain if is_better else on_host


def as_own_witness(report: Report, seal: Seal, source: BlobSource, options: RerunOptions) -> Report:
    """Counts an ordinary rerun of a seal of format 1 as its witness too, if it had nothing that a witness lacks.

    The clients that write that format wait for one rerun only.
    """
    predicate = seal.predicate
    for_witness = seal_to_witness(seal, None).predicate
    had_the_same = (predicate.files, predicate.context) == (for_witness.files, for_witness.context)
    had_the_same = had_the_same and not predicate.env_snapshot.env_ordinary
    is_alike = predicate.format == 1 and had_the_same and report.system == HOST
    if seal.kind != "signed" or not is_alike or report.clock == SEALED or report.verdict != Verdict.REPRODUCED:
        return report
    bare = _without_seen_paths(seal, source, structs.replace(options, diagnose=False))
    return _as_witness(report, seal, source, None, bare is not None and bare.verdict != Verdict.REPRODUCED)


def _attempt(
    seal: Seal, source: BlobSource, options: RerunOptions, system: System | None, toolchain: str | None
) -> Report:
    # Without a diagnosis, the command runs once, and on today's clock.
    options = structs.replace(
        options, witness=True, system=SEALED if system else HOST, diagnose=False, reproduced_before=False
    )
    to_witness = seal_to_witness(seal, system)
    report = _without_seen_paths(to_witness, source, options)
    needed_seen_paths = report is not None and report.verdict not in (Verdict.REPRODUCED, Verdict.ERROR)
    if report is None or needed_seen_paths:
        report = engine.rerun(to_witness, source, options)
    if report.system == SEALED:
        report = structs.replace(report, system=TOOLCHAIN)
    else:
        # A seal from another platform is tried on the host, whatever system it names.
        toolchain = None
    if report.clock == SEALED:
        cause = Cause("environment", "clock", "It holds only on the day that it was sealed.")
        report = structs.replace(report, verdict=Verdict.CHANGED.value, causes=(cause,))
    return _as_witness(report, seal, source, toolchain, needed_seen_paths)


def _without_seen_paths(seal: Seal, source: BlobSource, options: RerunOptions) -> Report | None:
    """Reruns without the ignored and outside paths that the run only looked at. Returns None if it has none."""
    try:
        paths = seen_paths(seal.predicate, read_trees(seal.predicate, source))
    except (BlobError, FormatError):
        # The rerun itself will say what is damaged.
        return None
    if not paths:
        return None
    return engine.rerun(seal, source, structs.replace(options, left_out=frozenset(paths)))


def _as_witness(
    report: Report, seal: Seal, source: BlobSource, toolchain: str | None, needed_seen_paths: bool
) -> Report:
    if report.verdict != Verdict.REPRODUCED:
        return structs.replace(report, witness=Witness(toolchain))
    trees = read_trees(seal.predicate, source)
    from_seal = software_from_seal(seal.predicate, trees, report.copied_packages, with_packages=toolchain is None)
    if needed_seen_paths:
        from_seal += seen_names(seal.predicate, trees)
    return structs.replace(report, witness=Witness(toolchain, tuple(from_seal[:_MAX_NAMES]), needed_seen_paths))


def _from_seal(report: Report) -> tuple[str, ...]:
    return report.witness.from_seal if report.witness else ()
