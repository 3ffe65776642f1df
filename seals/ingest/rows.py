"""Derives the columns of a run's row that only repeat its seal, so that they can be checked and restored."""

from datetime import UTC, datetime
from typing import Any

from django.db import transaction

from sealcase.format.predicate import Predicate, Session, Source
from sealcase.format.seal import Seal
from sealcase_web.words import fold
from seals import changes
from seals.models import AgentText, Artifact, Run
from seals.search import agent_texts, lineage, sessions
from seals.search.terms import fitted

# Lists show this much of a text. The whole of it is in the document.
_MAX_TEXT = 2000
# Each multiplies the run's tallies.
_MAX_MODELS = 8


def columns_of(seal: Seal, received_at: datetime) -> dict[str, Any]:
    predicate = seal.predicate
    receipt = predicate.receipt
    finished = min(seal.finished or received_at, received_at).astimezone(UTC)
    check = seal.claim_check
    return {
        "kind": seal.kind,
        "signer": seal.signer.keyid if seal.signer else "",
        "claim": _short(predicate.claim),
        "claim_check": check.result,
        "claim_reason": check.reason,
        "command": _short(receipt.command),
        "claim_words": fold(predicate.claim or ""),
        "command_words": fold(receipt.command),
        "labels": predicate.labels,
        "hostname": _short(receipt.hostname),
        # It is indexed, and PostgreSQL refuses a long value there.
        "git_head": _short(receipt.git_head, 200),
        "dirty": receipt.dirty,
        **origin_columns(predicate),
        "workdir": predicate.env_snapshot.workdir or "",
        "parent": predicate.parent or "",
        "content": predicate.workspace_after.content if predicate.workspace_after else "",
        "recording": predicate.recording.sha256 if predicate.recording else "",
        "exit_code": receipt.exit_code,
        "outcome": _short(receipt.outcome),
        "finished_at": finished,
        "day": finished.date(),
        "late": finished.date() < received_at.date(),
        "counted": predicate.parent is None and predicate.turn is None,
        "lacks": ",".join(seal.snapshot_lacks),
    }


def origin_columns(predicate: Predicate) -> dict[str, Any]:
    source = predicate.source or Source()
    session = predicate.session or Session()
    models = predicate.recording.models if predicate.recording else ()
    if predicate.model:
        models += (predicate.model,)
    if predicate.turn:
        models += tuple(usage.model for usage in predicate.turn.usage)
    return {
        "repository": fitted(source.repository or ""),
        "branch": fitted(source.branch or ""),
        "pull_request": source.pull_request,
        "session": fitted(session.id or ""),
        "agent": fitted(session.agent or ""),
        "model_names": [fitted(model) for model in dict.fromkeys(models) if model][:_MAX_MODELS],
    }


def edited_columns(run: Run, seal: Seal) -> list[str]:
    """Names the columns that no longer say what the seal says."""
    edited = [name for name, value in columns_of(seal, run.received_at).items() if getattr(run, name) != value]
    # A plain seal may have stated it before there was such a column.
    if "dirty" in edited and run.dirty is None and seal.kind != "signed":
        edited.remove("dirty")
    if run.claim_queued != _awaits_lead(run):
        edited.append("claim_queued")
    listed = sorted(artifact.digest for artifact in run.artifacts.all())
    if listed != sorted(artifact.sha256 or "" for artifact in seal.written):
        edited.append("artifacts")
    if agent_texts.are_edited(run, seal):
        edited.append("its agent's commands")
    if sessions.is_unlisted(run):
        edited.append("session")
    return edited


def restore(run: Run, seal: Seal) -> None:
    """Writes the run's columns and artifacts anew from its seal, if any was edited."""
    if not edited_columns(run, seal):
        return
    columns = columns_of(seal, run.received_at)
    with transaction.atomic():
        # Under the lock, so that a lead who resolves it just now is not undone.
        locked = run.locked()
        if locked.purged_at:
            return
        locked.claim_check = columns["claim_check"]
        columns["claim_queued"] = _awaits_lead(locked)
        Run.objects.filter(pk=run.pk).update(**columns)
        run.artifacts.all().delete()
        Artifact.objects.bulk_create(lineage.artifacts_of(run, seal), batch_size=500)
        run.agent_texts.all().delete()
        AgentText.objects.bulk_create(agent_texts.texts_of(run, seal), batch_size=500)
        changes.note_run(run)
        run.refresh_from_db(fields=list(columns))
        sessions.note(run)


def _awaits_lead(run: Run) -> bool:
    return run.is_claim_doubted and not run.resolutions.all()


def _short(text: str | None, limit: int = _MAX_TEXT) -> str:
    if text and len(text) > limit:
        return text[: limit - 1] + "…"
    return text or ""
