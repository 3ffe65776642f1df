"""The audit trail: who changed, resolved, downloaded or shared what."""

from typing import Any

from django.db import transaction
from django.utils import timezone

from sealcase.format.text import printable
from teams.models import Action, Event, Team

OPERATOR = "the operator"


def record(team: Team, actor: str, action: str, subject: str, detail: str = "") -> None:
    Event.objects.create(
        team=team,
        at=timezone.now(),
        actor=printable(actor)[:200],
        action=action,
        subject=printable(subject)[:200],
        detail=printable(detail)[:5000],
    )


@transaction.atomic
def change(team: Team, actor: str, subject: str, **fields: Any) -> None:
    """Set fields of a team, and record those that differ."""
    said = [f"{name}: {getattr(team, name)!r} → {new!r}" for name, new in fields.items() if getattr(team, name) != new]
    for name, value in fields.items():
        setattr(team, name, value)
    team.save(update_fields=list(fields))
    if said:
        record(team, actor, Action.CHANGED, subject, "; ".join(said))
