"""Reruns a seal and judges it. A laptop and a worker both come through here."""

import errno
import time
import uuid
from collections.abc import Callable
from datetime import datetime

from msgspec import structs

from sealcase.errors import BlobError, FormatError, SealcaseError
from sealcase.format.report import TODAY, Cause, Report, Verdict
from sealcase.format.seal import Seal
from sealcase.format.text import from_os
from sealcase.rerun.blocked import Blocked
from sealcase.rerun.diagnosis import Judged, diagnosed
from sealcase.rerun.options import RerunOptions
from sealcase.rerun.plain_seal import with_artifact_folders
from sealcase.rerun.session import RerunSession, isolation_for, session_for
from sealcase.store.source import BlobSource


def rerun(seal: Seal, source: BlobSource, options: RerunOptions) -> Report:
    """Reruns a seal and returns the report. It never raises: our own failures come back as the verdict `error`."""

    def judge() -> Report:
        with session_for(seal, source, options, same_code=True) as session:
            if seal.predicate.recording:
                # Loading the proxy would add a sixth to the time of every other rerun.
                from sealcase.rerun.recorded import judge_as_recorded

                return judge_as_recorded(session)
            return _judge_unrecorded(session)

    return reported(seal, options, judge)


def _judge_unrecorded(session: RerunSession) -> Report:
    def attempt(clock: datetime | None, *, with_causes: bool = False) -> Judged:
        result = session.new_attempt(clock=clock).run()
        if with_folders := with_artifact_folders(session.run, result):
            session.run = with_folders
            result = session.new_attempt(clock=clock).run()
        return Judged(session.judge(result, with_causes=with_causes), result)

    return diagnosed(session, attempt(None, with_causes=True), attempt)


def reported(seal: Seal, options: RerunOptions, judge: Callable[[], Report]) -> Report:
    """Completes the report that `judge` returns, or makes one from the exception that it raises."""
    began = time.monotonic()
    try:
        report = judge()
    except Exception as error:
        verdict, causes = _verdict_and_causes(error)
        report = Report(id="", seal=seal.id, verdict=verdict.value, causes=causes)
    seconds = round(time.monotonic() - began, 3)
    isolation = isolation_for(seal, options)
    return structs.replace(
        report,
        id=str(uuid.uuid4()),
        causes=_each_once(report.causes),
        isolation=isolation.name,
        system=isolation.system,
        clock=report.clock or TODAY,
        seconds=seconds,
    )


def _each_once(causes: tuple[Cause, ...]) -> tuple[Cause, ...]:
    """Keeps the first cause on each subject. The model's are kept by their words, since one step may have several."""
    kept: dict[tuple[str, ...], Cause] = {}
    for cause in causes:
        words = cause.message if cause.layer == "model" else ""
        kept.setdefault((cause.layer, cause.subject, words), cause)
    return tuple(kept.values())


def _verdict_and_causes(error: Exception) -> tuple[Verdict, tuple[Cause, ...]]:
    """Tells a fault of the seal, which is `blocked`, from one of ours, which is `error`."""
    if isinstance(error, Blocked):
        return Verdict.BLOCKED, error.causes
    if isinstance(error, BlobError):
        message = f"These sealed bytes are {error.state}. Push the seal again from a machine that holds it."
        return Verdict.BLOCKED, (Cause("state", error.digest, message),)
    message = from_os(str(error))
    is_too_long = isinstance(error, OSError) and error.errno in (errno.ENAMETOOLONG, errno.E2BIG)
    if is_too_long or isinstance(error, FormatError):
        return Verdict.BLOCKED, (Cause("state", "seal", message[:1000]),)
    if not isinstance(error, SealcaseError):
        message = f"{type(error).__name__}: {message}"
    return Verdict.ERROR, (Cause("environment", "sealcase", message[:2000]),)
