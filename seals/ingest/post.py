"""Takes a posted seal in: checks it, and then stores its rows in one transaction."""

from collections.abc import Iterable
from dataclasses import dataclass

from django.conf import settings
from django.db import IntegrityError, transaction
from django.utils import timezone

from sealcase.errors import FormatError
from sealcase.format.documents.parse import parse_seal
from sealcase.format.log import evidence
from sealcase.format.seal import Seal
from sealcase.secrets.posted import refuse_secrets
from sealcase.store.pack import Packed
from sealcase_web import plain_sql
from seals import changes, lasting
from seals.downloads import refuse_purged
from seals.ingest import arrival, rows
from seals.log import entries
from seals.models import Document, Log, Run, UnannouncedClaim
from seals.retention import purge
from seals.search import agent_texts, lineage, sessions, terms
from seals.storage.writing import store_packed
from teams.models import Team


@dataclass(frozen=True)
class Ingested:
    """What came of a post: the run, the blobs that it still lacks, and how many of those sent were new."""

    run: Run
    created: bool
    missing: list[str]
    stored: int


def ingest(team: Team, document: bytes, posted_by: str = "", blobs: Iterable[Packed] = ()) -> Ingested:
    """Stores a seal, and before it the `blobs` that came with it. Posting a seal again repairs its rows."""
    seal = _checked_seal(document)
    run = None
    if plain_sql.exists(Run, team_id=team.pk, seal_id=seal.id):
        run = team.runs.get(seal_id=seal.id)
        purge.release_again(run, seal)
        refuse_purged(run)
        given_up = run.given_up
        blobs = (blob for blob in blobs if blob.digest not in given_up)
    stored = store_packed(team, blobs)
    arrival.blobs_arrived(team, stored)
    missing = arrival.find_missing(seal, team, run)
    created = False
    if run is None:
        if not lasting.present(Log, team, "team_id", {team.pk}):
            entries.begin(team)
        run = _new_run(team, seal, posted_by)
        if not missing:
            arrival.mark_complete(run)
        try:
            _store(run, seal, document)
            created = True
        except IntegrityError:
            # Another request has stored the same seal meanwhile.
            run = team.runs.get(seal_id=seal.id)
    if not created:
        _repair(run, seal, document)
    # A sweep that ended before the run was committed has not seen it, and may have taken bytes that it counted on.
    if not plain_sql.exists(Team, id=team.pk, sweeps=team.sweeps):
        missing = arrival.find_missing(seal, team, run)
        if missing and created:
            run.complete_at = run.next_rerun_at = None
            run.save(update_fields=["complete_at", "next_rerun_at"])
    if run.complete_at is None:
        missing = arrival.await_or_complete(run, seal, missing)
    return Ingested(run, created, missing, len(stored))


def _checked_seal(document: bytes) -> Seal:
    """Parses a seal, and refuses one that is malformed, past a limit or holds a secret."""
    # Parsed, each list or object takes thirty times its size. A real seal has one for every hundred bytes or so.
    limit = max(settings.MAX_SEAL_BYTES // 16, 1 << 20)
    if document.count(b"[") + document.count(b"{") > limit:
        raise FormatError(f"the seal is past the limit of {limit:,} lists and objects", code="too_large")
    seal = parse_seal(document, settings.MAX_SEAL_DEPTH, settings.MAX_FILES)
    refuse_secrets(seal)
    return seal


def _new_run(team: Team, seal: Seal, posted_by: str) -> Run:
    now = timezone.now()
    run = Run(
        team=team,
        seal_id=seal.id,
        posted_by=posted_by,
        received_at=now,
        why_not_rerunnable=seal.why_not_rerunnable or "",
        **rows.columns_of(seal, now),
    )
    run.claim_queued = run.is_claim_doubted
    return run


@transaction.atomic
def _store(run: Run, seal: Seal, document: bytes) -> None:
    plain_sql.insert_one(run)
    own = [Document(run=run, body=document), changes.recount_of(run), entries.entry_for(run, evidence.SEAL)]
    if run.is_claim_doubted:
        own.append(UnannouncedClaim(run=run))
    indexes = [*lineage.artifacts_of(run, seal), *lineage.inputs_of(run, seal), *terms.terms_of(run, seal)]
    plain_sql.insert_all([*own, *indexes, *agent_texts.texts_of(run, seal)])
    sessions.note(run)


def _repair(run: Run, seal: Seal, document: bytes) -> None:
    """Restores whatever of a known run is damaged or gone: its document, its row and its place in the log."""
    try:
        run.seal()
    except FormatError:
        with transaction.atomic():
            if not run.locked().purged_at:
                Document.objects.update_or_create(run=run, defaults={"body": document})
    rows.restore(run, seal)
    if not any(event.kind == evidence.SEAL for event in entries.leaves_of(run.team, [run.seal_id])):
        entries.append(run, evidence.SEAL)
    # An upload that was cut off after its bytes were indexed has left no note of its own.
    changes.note_run(run)
