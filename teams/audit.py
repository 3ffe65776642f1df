"""The audit trail: who changed, resolved, opened, downloaded or shared what."""

from datetime import timedelta
from typing import Any

from django.db import transaction
from django.utils import timezone

from sealcase.format.text import printable
from teams.models import Action, Event, Team

OPERATOR = "the operator"

_A_VISIT = timedelta(hours=1)


def record(team: Team, actor: str, action: str, subject: str, detail: str = "") -> None:
    Event.objects.create(
        team=team,
        at=timezone.now(),
        actor=printable(actor)[:200],
        action=action,
        subject=printable(subject)[:200],
        detail=printable(detail)[:5000],
    )


def record_visit(team: Team, actor: str, subject: str, what: str) -> None:
    """Whoever turns pages or reloads one gets one line an hour."""
    latest = team.events.filter(subject=subject).order_by("-pk").values_list("at", "actor", "action", "detail")[:50]
    since = timezone.now() - _A_VISIT
    if not any(at > since and said == [actor, Action.OPENED, what] for at, *said in latest):
        record(team, actor, Action.OPENED, subject, what)


@transaction.atomic
def change(team: Team, actor: str, subject: str, **fields: Any) -> None:
    """Set and record those fields of a team that differ. The others are not written, so they undo nobody's change."""
    changed = {name: new for name, new in fields.items() if getattr(team, name) != new}
    said = [f"{name}: {getattr(team, name)!r} → {new!r}" for name, new in changed.items()]
    for name, value in changed.items():
        setattr(team, name, value)
    if said:
        team.save(update_fields=list(changed))
        record(team, actor, Action.CHANGED, subject, "; ".join(said))
