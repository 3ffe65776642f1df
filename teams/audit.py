"""Writes the audit trail: who changed, resolved, opened, downloaded or shared what."""

import re
from datetime import timedelta
from typing import Any

from django.contrib.auth.models import User
from django.db import transaction
from django.utils import timezone

from sealcase.format.text import printable
from sealcase_web.words import fold
from teams.models import Action, AuditEvent, Team
from teams.wording import describe_change

OPERATOR = "the operator"
HOLDS = "legal holds"

_VISIT_LENGTH = timedelta(hours=1)


def record(team: Team | None, actor: str, action: str, subject: str, detail: str = "") -> None:
    """Adds one line to a team's trail, or to the server's."""
    line = AuditEvent(
        team=team,
        at=timezone.now(),
        actor=printable(actor)[:200],
        action=action,
        subject=printable(subject)[:200],
        detail=printable(detail)[:5000],
    )
    line.actor_words = fold(line.actor)
    line.words = words_of_line(action, line.subject, line.detail)
    line.save()


def record_everywhere(person: User, actor: str, detail: str) -> None:
    """Records a change of an account in the trail of each of its teams, and in the server's."""
    for member in person.memberships.select_related("team"):
        record(member.team, actor, Action.CHANGED, "members", detail)
    record(None, actor, Action.CHANGED, "accounts", detail)


def words_of_line(action: str, subject: str, detail: str) -> str:
    """Returns the text by which a line is found. A subject that is a hash is found by its own index."""
    words = [action, "" if len(subject) == 64 else subject, detail]
    # Holds have no action or subject of their own, and the first release wrote a team's as `hold: …`.
    if action == Action.CHANGED and re.search(r"(?i)(?:^|; )(?:legal )?hold\b", detail):
        words.append(HOLDS)
    return fold(" ".join(words))


def record_visit(team: Team, actor: str, subject: str, what: str) -> None:
    """Records that a page was opened, at most once an hour, so that turning pages or reloading adds no lines."""
    latest = team.events.filter(subject=subject).order_by("-pk").values_list("at", "actor", "action", "detail")[:50]
    since = timezone.now() - _VISIT_LENGTH
    if not any(at > since and said == [actor, Action.OPENED, what] for at, *said in latest):
        record(team, actor, Action.OPENED, subject, what)


@transaction.atomic
def change(team: Team, actor: str, subject: str, **fields: Any) -> None:
    """Sets and records those fields of a team that differ. The others are not written, so they undo nobody's change."""
    changes = {}
    for name, new in fields.items():
        old = getattr(team, name)
        if old != new:
            changes[name] = describe_change(name, old, new)
            setattr(team, name, new)
    if changes:
        team.save(update_fields=list(changes))
        record(team, actor, Action.CHANGED, subject, "; ".join(changes.values()))
