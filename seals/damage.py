"""Keeps the damage that `fsck` and the scrub have found, so that the board can show it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime

from django.utils import timezone

from seals.models import Blob, Damage
from teams.models import Team, ids_of


@dataclass(frozen=True)
class Fault:
    """One damaged piece of a team's evidence."""

    team: str
    kind: str
    """`blob`, `seal`, `row`, `log` or `index`."""
    digest: str
    """Of the blob or the seal. Empty for the log and the index."""
    state: str

    def __str__(self) -> str:
        if not self.digest:
            return f"{self.team}: the {self.kind} is {self.state}"
        return f"{self.team}: {self.kind} {self.digest} is {self.state}"


def note_faults(team: Team, faults: Iterable[Fault]) -> None:
    for fault in faults:
        # A blob's own row holds its state.
        if fault.kind != "blob":
            seen = {"state": fault.state[:200], "seen_at": timezone.now()}
            Damage.objects.update_or_create(team=team, kind=fault.kind, subject=fault.digest, defaults=seen)


def forget_repaired(team: Team, pass_began: datetime) -> None:
    """Drops the damage that a whole pass over the team's evidence did not find again."""
    Damage.objects.filter(team=team, seen_at__lt=pass_began).delete()


def damaged_among(teams: Sequence[Team]) -> list[Team]:
    """Returns the teams that have any known damage."""
    team_ids = ids_of(teams)
    faults = (Damage.objects.all(), Blob.objects.exclude(state=Blob.State.HELD))
    damaged = {pk for rows in faults for pk in rows.filter(team__in=team_ids).values_list("team", flat=True).distinct()}
    return [team for team in teams if team.pk in damaged]


def known_damage(team: Team, limit: int = 100) -> list[Fault]:
    """Returns what the last pass, or any read since, has found."""
    rows = Damage.objects.filter(team=team).order_by("pk")[:limit]
    blobs = Blob.objects.filter(team=team).exclude(state=Blob.State.HELD).order_by("pk")[:limit]
    return [
        *(Fault(team.slug, row.kind, row.subject, row.state) for row in rows),
        *(Fault(team.slug, "blob", blob.digest, blob.state) for blob in blobs),
    ]
