"""Says whether results still hold as runs grow older: the reruns' rates for each day of a team's schedule."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import urlencode

from django.db.models import Sum
from django.urls import reverse

from metrics.definitions import AGE, METRICS, RERUN_COUNTS, Reading, age_name
from metrics.models import CauseTally
from metrics.summary import Window
from teams.models import Team

_SUCCESS, _DELTA = METRICS[:2]


@dataclass(frozen=True)
class Age:
    """Holds the verdicts of the reruns that were queued for one day of the schedule."""

    team: Team
    window: Window
    days: float
    counts: dict[str, int]

    @property
    def replay_success_rate(self) -> Reading:
        return _SUCCESS.read(self.counts)

    @property
    def rerun_delta_rate(self) -> Reading:
        return _DELTA.read(self.counts)

    @property
    def title(self) -> str:
        return describe_age(self.days)

    @property
    def verdicts(self) -> list[tuple[str, int, str]]:
        """Each verdict, with its count and the address of its list."""
        path = f"{reverse('figure', args=[self.team.slug, 'cause'])}?{self.window.query}"
        return [
            (verdict, count, f"{path}&{urlencode({'is': age_name(self.days, verdict)})}")
            for verdict, count in self.counts.items()
        ]


def describe_age(days: float) -> str:
    if days == 0:
        return "on arrival"
    if days == 1:
        return "after 1 day"
    return f"after {days:g} days"


def by_age(teams: Sequence[Team], window: Window) -> dict[Team, list[Age]]:
    """Returns an entry for each day of each team's schedule, the youngest first. The tallies must be fresh."""
    rows = CauseTally.objects.filter(window.sums_filter(), team__in=teams, cause__startswith=f"{AGE}:")
    sums: dict[int, Counter[str]] = defaultdict(Counter)
    for team_id, name, total in rows.values_list("team", "cause").annotate(Sum("count")):
        sums[team_id][name] = total

    def age(team: Team, days: float) -> Age:
        return Age(team, window, days, {verdict: sums[team.pk][age_name(days, verdict)] for verdict in RERUN_COUNTS})

    return {team: [age(team, days) for days in sorted(set(team.rerun_days))] for team in teams}
