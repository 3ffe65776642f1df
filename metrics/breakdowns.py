"""Breaks a team's metrics down by repository, branch, agent or model."""

from dataclasses import dataclass, replace

from django.db.models import Sum

from metrics.definitions import COUNTS
from metrics.gauges import Gauge
from metrics.models import Tally
from metrics.summary import Summary, Window
from teams.models import Team


@dataclass(frozen=True)
class Share:
    """Holds the counts of the runs that have one value, such as one agent's."""

    value: str
    """Empty for the runs whose seals don't say. No filter picks those, so their window is the whole team's."""
    summary: Summary

    @property
    def gauges(self) -> list[Gauge]:
        return [Gauge(reading, summary=self.summary) for reading in self.summary.readings]


@dataclass(frozen=True)
class Breakdown:
    """Holds some of the shares for one of `ORIGINS`, those with the most runs first."""

    origin: str
    shares: list[Share]
    has_more: bool

    @property
    def says_anything(self) -> bool:
        return any(share.value for share in self.shares)


def break_down(team: Team, window: Window, origin: str, limit: int | None = None, skip: int = 0) -> Breakdown:
    """Returns up to `limit` shares. A run with several models is in the share of each. The tallies must be fresh."""
    rows = Tally.objects.filter(window.sums_filter(split_by=origin), team=team)
    sums = rows.values_list(origin).annotate(*map(Sum, COUNTS)).order_by("-runs__sum", origin)
    found = list(sums[skip : None if limit is None else skip + limit + 1])
    shares = []
    for value, *counts in found[:limit]:
        narrowed = window
        if value:
            narrowed = replace(window, origin=window.origin | {origin: value})
        shares.append(Share(value, Summary(team, narrowed, dict(zip(COUNTS, counts, strict=True)))))
    return Breakdown(origin, shares, len(found) > len(shares))
