"""Reads stored evidence and reports what is damaged. Bytes that were withheld or never uploaded are no fault.

The work comes in steps, so that `fsck` can take them all at once and the scrub one at a time.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass

import msgspec
from django.db import transaction

from replays.history import CONCLUDED_COLUMNS, History, finished_reruns, history_of
from replays.models import Rerun
from sealcase.errors import FormatError
from sealcase.format.report import Report
from seals import changes
from seals.damage import Fault
from seals.ingest import rows
from seals.log import check, entries
from seals.models import DOUBTFUL, Blob, Log, Run
from seals.retention import needs_check
from seals.storage.entries import is_sound
from seals.storage.reading import TeamBlobs
from teams.models import Team

_BLOBS_PER_STEP = 5000
_BYTES_PER_STEP = 256 << 20
# Each takes a request to the object store.
_OBJECTS_PER_STEP = 100
_RUNS_PER_STEP = 50


@dataclass(frozen=True)
class Step:
    """What one step of a part has found."""

    faults: list[Fault]
    cursor: int | None
    """Where the next step of this part begins, if there is one.

    A step that reaches the last row ends the part. To look again would be to chase a busy team's new rows for ever.
    """


def check_blobs(team: Team, after: int) -> Step:
    """Reads a batch of blobs. That notes their states, so the metrics and the next push learn of what is found."""
    blobs = []
    keys = set()
    size = 0
    cursor = None
    for blob in Blob.objects.filter(team=team, pk__gt=after).order_by("pk")[:_BLOBS_PER_STEP]:
        blobs.append(blob)
        keys.add(blob.key)
        size += blob.size
        if len(blobs) == _BLOBS_PER_STEP or len(keys) == _OBJECTS_PER_STEP or size >= _BYTES_PER_STEP:
            cursor = blob.pk
            break
    damaged = [blob for blob, pieces in TeamBlobs(team).open(blobs) if not is_sound(pieces)]
    # A sweep may have taken one since its row was read.
    damaged = [blob for blob in damaged if Blob.objects.filter(pk=blob.pk).exists()]
    faults = [Fault(team.slug, "blob", blob.digest, blob.state) for blob in damaged]
    if needs_check.lacks_rows_of_folders(team, blobs):
        faults.append(_index_fault(team))
    return Step(faults, cursor)


def check_runs(team: Team, after: int) -> Step:
    """Checks a batch of runs' rows against their seals and the log."""
    runs = team.runs.defer(None).filter(pk__gt=after).order_by("pk")
    runs = runs.prefetch_related("artifacts", "agent_texts", "reruns", "resolutions")
    found = list(runs[:_RUNS_PER_STEP])
    faults: list[Fault] = []
    leaves = defaultdict(list)
    for leaf in entries.leaves_of(team, [run.seal_id for run in found]):
        leaves[leaf.seal_id].append(leaf)
    for run in found:
        if any(_run_faults(run, history_of(run, leaves[run.seal_id]))):
            # A rerun may have finished between two of our reads. Under the run's lock, none can.
            with transaction.atomic():
                for again in team.runs.select_for_update(no_key=True).filter(pk=run.pk):
                    faults += _run_faults(again, _history(again))
    if needs_check.lacks_rows_of_runs(team, found):
        faults.append(_index_fault(team))
    return Step(faults, found[-1].pk if len(found) == _RUNS_PER_STEP else None)


def _index_fault(team: Team) -> Fault:
    return Fault(team.slug, needs_check.KIND, "", "incomplete")


def check_log(team: Team, start: int) -> Step:
    """Checks a batch of log entries, and that the runs which they name still have their rows."""
    problem, cursor = check.check_part(team, start)
    faults = [Fault(team.slug, "seal", seal_id, "lost") for seal_id in check.lost_runs(team, start, cursor)]
    if problem:
        faults.append(Fault(team.slug, "log", "", f"broken: {problem}"))
    return Step(faults, cursor)


PARTS: dict[str, Callable[[Team, int], Step]] = {"blobs": check_blobs, "runs": check_runs, "log": check_log}


def find_faults(team: Team) -> Iterator[Fault]:
    """Takes every step of every part, and then checks who signed the log."""
    seen: set[Fault] = set()
    for check_step in PARTS.values():
        cursor: int | None = 0
        while cursor is not None:
            step = check_step(team, cursor)
            yield from (fault for fault in step.faults if fault not in seen)
            seen.update(step.faults)
            cursor = step.cursor
    row = Log.objects.filter(team=team).first()
    if row and not any(fault.kind == "log" for fault in seen):
        # Whoever can write the database can sign a log of their own. Only the secret tells it from ours.
        try:
            entries.own_head(team, row)
        except entries.LogBroken as error:
            yield Fault(team.slug, "log", "", f"broken: {error.problem}")


def repair(team: Team, faults: list[Fault]) -> None:
    """Restores what only repeats a sound seal or a logged record. Nothing is taken from a log that stays broken."""
    if _index_fault(team) in faults:
        needs_check.build_anew(team)
    if any(fault.kind == "log" for fault in faults) and not check.repair(team):
        return
    for fault in faults:
        if fault.kind == "row":
            _restore(team, fault.digest)


@transaction.atomic
def _restore(team: Team, seal_id: str) -> None:
    """Writes a run's row anew from its seal, and its conclusion and reruns from the logged records."""
    run = team.runs.select_for_update(no_key=True).get(seal_id=seal_id)
    with suppress(FormatError):
        rows.restore(run, run.seal())
    history = _history(run)
    if not history.is_purged and not any(history.faults()):
        concluded = history.concluded(run)
        team.runs.filter(pk=run.pk).update(
            **{name: getattr(concluded, name) for name in (*CONCLUDED_COLUMNS, "difference")}
        )
        run.artifacts.update(doubtful=concluded.conclusion in DOUBTFUL)
        for rerun in finished_reruns(run):
            run.reruns.filter(pk=rerun.pk).update(**_rerun_columns(rerun))
        changes.note_run(run)


def _history(run: Run) -> History:
    return history_of(run, entries.leaves_of(run.team, [run.seal_id]))


def _run_faults(run: Run, history: History) -> Iterator[Fault]:
    """Yields what is wrong with a run's seal, and with its rows."""
    edited = []
    problems = list(history.faults())
    try:
        edited = rows.edited_columns(run, run.seal())
    except FormatError as error:
        if error.code not in ("lost", "purged"):
            yield Fault(run.team.slug, "seal", run.seal_id, "corrupt")
        # Only the log can excuse a document that is gone: anyone who can delete one can mark its row as purged.
        elif not history.is_purged:
            yield Fault(run.team.slug, "seal", run.seal_id, "lost")
    if not problems and not history.is_purged:
        concluded = history.concluded(run)
        edited += [name for name in CONCLUDED_COLUMNS if getattr(run, name) != getattr(concluded, name)]
        for rerun in finished_reruns(run):
            columns = _rerun_columns(rerun)
            edited += [f"a rerun's {name}" for name, value in columns.items() if getattr(rerun, name) != value]
    if edited or problems:
        yield Fault(run.team.slug, "row", run.seal_id, f"edited: {', '.join(dict.fromkeys(edited + problems))}")


def _rerun_columns(rerun: Rerun) -> dict[str, object]:
    """Derives the columns that only repeat the report of a rerun, whose record must be the one that was logged."""
    assert rerun.body is not None
    assert rerun.finished_at is not None
    return {"verdict": msgspec.json.decode(bytes(rerun.body), type=Report).verdict, "day": rerun.finished_at.date()}
