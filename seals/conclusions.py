"""Moves a run's conclusion, after a rerun or on a lead's decision.

- `reproduced` verifies an unverified run. After a mismatch it only sets `flaky`: it takes a lead to clear a doubt.
- `changed` or `failed` makes the run need re-verification, unless a lead has accepted that very difference.
- `blocked` and `error` judge nothing, and a withdrawn or superseded run stays so.
- A witness moves nothing but the run's own note of it.
"""

from collections.abc import Iterable

import msgspec
from django.db import transaction
from django.db.models import Count, Max

from sealcase.format.digest import digest_of
from sealcase.format.log import evidence
from sealcase.format.report import Report, Verdict, Witness
from sealcase.format.text import printable
from sealcase.secrets.scanner import Scanner
from sealcase_web.problems import Problem
from sealcase_web.versions import require_unchanged, version_of
from seals import changes, due
from seals.downloads import refuse_purged
from seals.log import entries
from seals.models import DOUBTFUL, Conclusion, ConclusionChange, Resolution, Run, WitnessState
from teams import audit
from teams.models import Action

RESOLUTIONS = (Conclusion.VERIFIED, Conclusion.ACCEPTED, Conclusion.WITHDRAWN, Conclusion.SUPERSEDED)
RESOLVED = (Conclusion.ACCEPTED, *due.CLOSED)
"""The conclusions that only a lead gives."""
MAX_NOTE = 4000


def apply_and_log(run: Run, report: Report, record: bytes) -> None:
    """Applies a finished rerun, and logs its record. Call it in the transaction that stores its report."""
    # Two reruns of one run may finish together, and a success must not overwrite the other's mismatch.
    run = run.locked()
    # Under the lock, so that the log has a run's events in the order in which they moved its conclusion.
    entries.append(run, evidence.REPORT, record)
    before = run.conclusion
    apply(run, report)
    if run.conclusion == Conclusion.NEEDS_REVERIFICATION:
        _note_change(run, before, _reason_for_doubt(run, report))
    run.save(
        update_fields=["conclusion", "flaky", "last_verdict", "has_reproduced", "difference", "witness", "toolchain"]
    )
    changes.note_run(run)


def note_witness_and_log(run: Run, report: Report, record: bytes) -> None:
    """Notes a finished witness, and logs its record. Call it in the transaction that stores its report."""
    run = run.locked()
    entries.append(run, evidence.WITNESS, record)
    note_witness(run, report)
    run.save(update_fields=["witness", "toolchain"])


def note_witness(run: Run, report: Report) -> None:
    """Changes the run's fields as a witness's report demands, and saves nothing."""
    if not report.is_witness or report.verdict in (None, Verdict.ERROR):
        return
    rested_on = report.witness or Witness()
    run.witness = WitnessState.QUALIFIED if rested_on.from_seal else str(report.verdict)
    run.toolchain = rested_on.toolchain or ""


def apply(run: Run, report: Report) -> None:
    """Changes the run's fields as a report demands, and saves nothing."""
    if report.verdict in (None, Verdict.ERROR):
        return
    if report.verdict == Verdict.REPRODUCED:
        run.has_reproduced = True
        run.flaky = bool(run.difference)
        if run.conclusion == Conclusion.UNVERIFIED:
            run.conclusion = Conclusion.VERIFIED
    elif report.verdict in (Verdict.CHANGED, Verdict.FAILED):
        difference = _difference(report)
        is_accepted = run.conclusion == Conclusion.ACCEPTED and difference == run.difference
        if not is_accepted and run.conclusion not in due.CLOSED:
            run.conclusion = Conclusion.NEEDS_REVERIFICATION
        run.difference = difference
    run.last_verdict = str(report.verdict)
    note_witness(run, report)


def open_to(run: Run) -> list[Conclusion]:
    """Returns the conclusions that a lead may resolve this run to."""
    may_verify = run.last_verdict == Verdict.REPRODUCED
    return [conclusion for conclusion in RESOLUTIONS if may_verify or conclusion != Conclusion.VERIFIED]


def versions_of(runs: Iterable[Run]) -> dict[int, str]:
    """Returns, by row number, the version of what a lead decides on: a run's verdicts and the earlier decisions."""
    runs = list(runs)
    rows = Run.objects.filter(pk__in=[run.pk for run in runs])
    judged = rows.filter(reruns__witness=False, reruns__verdict__in=[each for each in Verdict if each != Verdict.ERROR])
    verdicts = dict(judged.values_list("pk").annotate(count=Count("reruns")))
    decisions = dict(rows.values_list("pk").annotate(latest=Max("resolutions")))
    return {
        run.pk: version_of(str(run.conclusion), run.difference, verdicts.get(run.pk), decisions.get(run.pk))
        for run in runs
    }


def require_seen(run: Run, seen: str | None) -> None:
    """Refuses a decision that was made on another version of a locked run."""
    refuse_purged(run)
    if not seen:
        return
    present = f"It is now marked “{run.get_conclusion_display().lower()}”"
    if run.last_verdict:
        present += f", and its latest verdict is “{run.last_verdict}”"
    changed = f"This run was rerun or resolved after you read it. {present}. Look at it again before you decide."
    require_unchanged(seen, versions_of([run])[run.pk], changed)


@transaction.atomic
def resolve(run: Run, conclusion: str, note: str, resolved_by: str, version: str | None = None) -> Resolution:
    """Stores and logs a lead's decision on a run, unless it was made on another `version` of it."""
    run = run.locked()
    note = Scanner().mask_text(note.replace("\r\n", "\n"))
    require_seen(run, version)
    if conclusion not in open_to(run):
        latest = f"its latest verdict is “{run.last_verdict}”" if run.last_verdict else "it was never rerun"
        detail = f"This run can't be called verified: {latest}. Ask for a rerun, or accept the difference."
        raise Problem(409, "not_reproduced", detail, field="conclusion")
    before = run.conclusion
    run.conclusion = conclusion
    _note_change(run, before, f"{resolved_by}: {note}")
    run.next_rerun_at = due.next_due(run, run.team)
    run.claim_queued = False
    run.save(update_fields=["conclusion", "next_rerun_at", "claim_queued"])
    changes.note_run(run)
    audit.record(run.team, resolved_by, Action.RESOLVED, run.seal_id, f"{conclusion}: {note}")
    resolution = run.resolutions.create(conclusion=conclusion, note=note, resolved_by=resolved_by)
    entries.append(run, evidence.RESOLUTION, entries.resolution_record(resolution))
    return resolution


def _note_change(run: Run, before: str, why: str) -> None:
    if run.conclusion != before:
        ConclusionChange.objects.create(run=run, before=before, after=run.conclusion, why=printable(why)[:500])
        run.artifacts.update(doubtful=run.conclusion in DOUBTFUL)


def _reason_for_doubt(run: Run, report: Report) -> str:
    reason = f"A rerun {report.verdict}."
    if not report.causes:
        return reason
    cause = report.causes[0]
    # An alert leaves the server, where no purge reaches it, so it must not quote a recording.
    if run.recording and cause.layer != "environment":
        return f"{reason} See {cause.subject}."
    return f"{reason} {cause.subject}: {cause.message}"


def _difference(report: Report) -> str:
    """Hashes what differed, but not to which bytes: a file that holds the time differs anew on every rerun."""
    outputs = sorted((output.path, output.status) for output in report.outputs if output.status != "same")
    return digest_of(msgspec.json.encode([report.verdict, report.exit_code, report.stdout, report.tests, outputs]))
