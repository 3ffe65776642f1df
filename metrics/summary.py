"""A team's counts over a window of whole UTC days."""

from collections import Counter
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

from django.db.models import Sum
from django.http import QueryDict
from django.utils import timezone
from rest_framework import serializers

from metrics import tallies
from metrics.definitions import COUNTS, METRICS, Reading
from metrics.models import Tally
from teams.models import Team
from teams.problems import Problem

DEFAULT_DAYS = 30


class WindowQuery(serializers.Serializer[Any]):
    def get_fields(self) -> dict[str, Any]:
        # `from` can't name an attribute.
        return {
            "from": serializers.DateField(required=False, help_text="The first UTC day that counts."),
            "to": serializers.DateField(required=False, help_text="The last UTC day that counts. Default: today."),
            "days": serializers.IntegerField(
                default=DEFAULT_DAYS, min_value=1, max_value=36500, help_text="The window's length, without `from`."
            ),
        }


@dataclass(frozen=True)
class Window:
    first: date
    last: date

    @classmethod
    def parse(cls, parameters: QueryDict) -> "Window":
        query = WindowQuery(data=parameters)
        query.is_valid(raise_exception=True)
        asked = query.validated_data
        last = asked.get("to") or timezone.now().date()
        first = asked.get("from") or last - min(timedelta(days=asked["days"] - 1), last - date.min)
        if first > last:
            raise Problem(422, "invalid_field", f"is after the window's last day, {last}", field="from")
        return cls(first, last)

    @property
    def days(self) -> int:
        return (self.last - self.first).days + 1


@dataclass(frozen=True)
class Summary:
    team: Team
    window: Window
    by_day: dict[date, dict[str, int]]
    """Only the days on which something was counted."""
    counts: Counter[str]

    @property
    def readings(self) -> list[Reading]:
        return [metric.read(self.counts) for metric in METRICS]


def summarise(team: Team, window: Window) -> Summary:
    tallies.refresh(team)
    rows = Tally.objects.filter(team=team, day__range=(window.first, window.last)).values("day").order_by("day")
    sums = rows.annotate(**{f"sum_{name}": Sum(name) for name in COUNTS})
    by_day = {row["day"]: {name: int(row[f"sum_{name}"]) for name in COUNTS} for row in sums}
    counts = Counter({name: sum(day[name] for day in by_day.values()) for name in COUNTS})
    return Summary(team, window, by_day, counts)
