"""A team's counts over a window of whole UTC days."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from functools import cached_property
from typing import Any
from urllib.parse import urlencode

from django.db.models import Q, QuerySet, Sum
from django.utils import timezone

from metrics import tallies
from metrics.definitions import COUNTS, METRICS, Reading
from metrics.models import ALL_BLOCKS, Detail, Tally
from sealcase_web.problems import Problem
from seals.search import labels, origins, terms
from teams.models import Team, ids_of

DEFAULT_DAYS = 30
MAX_DAYS = 36500


@dataclass(frozen=True)
class Window:
    """Picks whole days, both ends included, and with a label or an origin, only the runs that have it."""

    first: date
    last: date
    label: str = ""
    origin: dict[str, str] = field(default_factory=dict)
    """The value that is asked for, of some of `ORIGINS`."""
    warnings: tuple[str, ...] = field(default=(), compare=False)

    @classmethod
    def of(cls, asked: Mapping[str, Any]) -> "Window":
        """Returns the window for a validated `from`, `to`, `days` and filters. Without any, it is the board's own."""
        last = asked.get("to") or timezone.now().date()
        span = timedelta(days=(asked.get("days") or DEFAULT_DAYS) - 1)
        # It can't begin before the calendar does.
        first = asked.get("from") or last - min(span, last - date.min)
        if first > last:
            raise Problem(422, "invalid_field", f"is after the window's last day, {last}", field="from")
        return cls(first, last, asked.get("label", ""), origins.asked_in(asked))

    def among(self, teams: Sequence[Team]) -> "Window":
        """Returns the window with its label as these teams' runs spell it, or with a warning that none has it."""
        label = labels.meant(teams, self.label)
        return replace(self, label=label, warnings=tuple(labels.hints(teams, label)))

    @property
    def days(self) -> int:
        return (self.last - self.first).days + 1

    @property
    def usual_lengths(self) -> list[tuple[int, bool]]:
        """The lengths that pages offer up to today, each with whether it is this window."""
        return [(days, self.last == timezone.now().date() and days == self.days) for days in (7, 30, 90)]

    @property
    def before(self) -> "Window | None":
        """The window of the same length that ends the day before this one, if the calendar has room for it."""
        if (self.first - date.min).days < self.days:
            return None
        return replace(self, first=self.first - timedelta(days=self.days), last=self.first - timedelta(days=1))

    @property
    def filters(self) -> dict[str, str]:
        """What a run must have, by the names of the parameters, which are also those of its terms."""
        if self.label:
            return {terms.LABEL: self.label, **self.origin}
        return self.origin

    @property
    def origin_fields(self) -> list[tuple[str, str]]:
        """Each of `ORIGINS` with its value, if it has one, for a form."""
        return [(name, self.origin.get(name, "")) for name in origins.ORIGINS]

    @property
    def removable_filters(self) -> list[tuple[str, str, str]]:
        """Each filter's name and value, and the query string without it."""
        return [(name, value, self._query(without=name)) for name, value in self.filters.items()]

    @cached_property
    def query(self) -> str:
        """The window as a query string. Its days are spelt out, so that a link lists the same tomorrow."""
        return self._query()

    def _query(self, without: str = "") -> str:
        parameters = {"from": self.first, "to": self.last, **self.filters}
        parameters.pop(without, None)
        return urlencode(parameters)

    def tally_filter(self, split_by: str = "") -> Q:
        """Picks the window's tallies in every block, at the least detail that can be split by one of `ORIGINS`."""
        details = [Detail.NONE]
        if split_by or self.origin:
            details = [Detail.ORIGIN]
        if "model" in (split_by, *self.origin):
            details.append(Detail.LATER_MODEL)
        origin = {name: terms.fitted(value) for name, value in self.origin.items()}
        return Q(day__range=(self.first, self.last), label=terms.fitted(self.label), detail__in=details, **origin)

    def sums_filter(self, split_by: str = "") -> Q:
        """Picks those tallies' sums over all blocks."""
        return self.tally_filter(split_by) & Q(block=ALL_BLOCKS)


@dataclass(frozen=True)
class Summary:
    """Holds a team's counts in a window, in all and by day."""

    team: Team
    window: Window
    counts: dict[str, int]
    by_day: dict[date, dict[str, int]] = field(default_factory=dict)
    """Only the days on which something was counted."""

    @property
    def readings(self) -> list[Reading]:
        return [metric.read(self.counts) for metric in METRICS]


def summarise(team: Team, window: Window) -> Summary:
    """Brings the team's tallies up to date, and adds up those in the window."""
    tallies.refresh([team])
    by_day = daily_counts([team], window)[team]
    return Summary(team, window, added_up(by_day.values()), by_day)


def added_up(parts: Collection[Mapping[str, int]], names: Sequence[str] = COUNTS) -> dict[str, int]:
    return {name: sum(part[name] for part in parts) for name in names}


def total_counts(
    teams: Sequence[Team], window: Window | None, names: Sequence[str] = COUNTS
) -> dict[Team, dict[str, int]]:
    """Returns each team's counts. The tallies must be fresh."""
    found = {}
    if window:
        found = {team_id: counts for team_id, *counts in _sums(teams, window, names, "team")}
    nothing = [0] * len(names)
    return {team: dict(zip(names, found.get(team.pk, nothing), strict=True)) for team in teams}


def daily_counts(teams: Sequence[Team], window: Window) -> dict[Team, dict[date, dict[str, int]]]:
    """Returns each team's counts on each day that has any. The tallies must be fresh."""
    found: dict[int, dict[date, dict[str, int]]] = {team.pk: {} for team in teams}
    for team_id, day, *counts in _sums(teams, window, COUNTS, "team", "day").order_by("day"):
        found[team_id][day] = dict(zip(COUNTS, counts, strict=True))
    return {team: found[team.pk] for team in teams}


def _sums(teams: Sequence[Team], window: Window, names: Sequence[str], *grouped_by: str) -> QuerySet[Tally, Any]:
    rows = Tally.objects.filter(window.sums_filter(), team__in=ids_of(teams))
    return rows.values_list(*grouped_by).annotate(*map(Sum, names))
