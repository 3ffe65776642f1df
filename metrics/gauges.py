"""Holds each of a team's metrics against its target, and against the period before."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property, lru_cache

from django.urls import reverse

from metrics.definitions import METRICS, RATE_COUNTS, Metric, Reading
from metrics.summary import Summary, Window, added_up, total_counts
from teams.models import Team


def target_of(team: Team, metric: Metric) -> float:
    return float(team.targets.get(metric.name, metric.target))


@dataclass(frozen=True)
class Comparison:
    """Shows one metric's reading beside that of the period before."""

    reading: Reading
    before: Reading | None = None

    @property
    def metric(self) -> Metric:
        return self.reading.metric

    @property
    def change(self) -> float | None:
        """The change since the period before, in percentage points."""
        now = self.reading.value
        before = self.before.value if self.before else None
        if now is None or before is None:
            return None
        return round((now - before) * 100, 1)

    @property
    def fall(self) -> float:
        """By how many percentage points it got worse. It is 0 if it didn't."""
        change = self.change or 0.0
        return max(-change if self.metric.higher_is_better else change, 0.0)

    @property
    def change_text(self) -> str:
        if not self.change:
            return "no change"
        if self.change > 0:
            return f"▲ {self.change:g} pts"
        return f"▼ {-self.change:g} pts"

    @property
    def direction(self) -> str:
        if not self.change:
            return "level"
        return "worse" if self.fall else "better"


@dataclass(frozen=True, kw_only=True)
class Gauge(Comparison):
    """Shows one metric of one team."""

    summary: Summary

    @property
    def target(self) -> float:
        return target_of(self.summary.team, self.metric)

    @property
    def target_text(self) -> str:
        return f"{'≥' if self.metric.higher_is_better else '≤'} {self.target * 100:g}%"

    @cached_property
    def shortfall(self) -> float:
        """How far the rate misses its target. It is 0 if it meets it, or nothing was counted."""
        if self.reading.value is None:
            return 0.0
        return self._short_of_target(self.reading.value)

    @property
    def sure_shortfall(self) -> float:
        """What is left of the shortfall when the sample is read as kindly as its size allows."""
        if not self.shortfall:
            return 0.0
        return min(map(self._short_of_target, self.reading.interval))

    @property
    def faults_url(self) -> str:
        """The list of what went wrong or, if nothing did, of all that was counted."""
        faults = self.reading.numerator
        if self.metric.higher_is_better:
            faults = self.reading.denominator - self.reading.numerator
        if faults:
            return self._url(self.metric.faults_figure)
        return self.denominator_url

    @property
    def misses(self) -> list[tuple[int, str, str]]:
        """Splits the reruns that didn't reproduce into the team's work and the operator's: a count, a word, a link."""
        if self.metric.faults_figure != "unreproduced":
            return []
        counts = self.summary.counts
        parts = {"differed": counts["changed"] + counts["failed"], "blocked": counts["blocked"]}
        return [(count, figure, self._url(figure)) for figure, count in parts.items() if count]

    @property
    def numerator_url(self) -> str:
        return self._url(self.metric.numerator)

    @property
    def denominator_url(self) -> str:
        return self._url(self.metric.denominator_figure)

    @property
    def interval_text(self) -> str:
        return "A sample of this size fits any rate from {:.0%} to {:.0%}.".format(*self.reading.interval)

    @property
    def bullet_positions(self) -> dict[str, str]:
        """Where the marks lie on the bar that stands in for a trend."""
        low, high = self.reading.interval
        shares = {"low": low, "high": high, "value": self.reading.value or 0, "target": self.target}
        return {name: f"{share:.1%}" for name, share in shares.items()}

    @property
    def has_trend(self) -> bool:
        return len(self._daily_readings) > 2

    @property
    def trend_json(self) -> str:
        """JSON for `trends.js`. It holds no text of a user's."""
        window = self.summary.window
        points = [
            {
                "day": str(day),
                "value": reading.value,
                "small": reading.is_small,
                "text": f"{reading.percent}, {reading.numerator:,} of {reading.denominator:,}",
            }
            for day, reading in self._daily_readings.items()
        ]
        frame = {"from": str(window.first), "to": str(window.last), "target": self.target, "url": self.denominator_url}
        return json.dumps(frame | {"points": points})

    @cached_property
    def _daily_readings(self) -> dict[date, Reading]:
        """Returns the reading of each day on which this metric counted something."""
        readings = {day: self.metric.read(counts) for day, counts in self.summary.by_day.items()}
        return {day: reading for day, reading in readings.items() if reading.denominator}

    def _short_of_target(self, value: float) -> float:
        # Rounded, so that a rate on its target doesn't miss it by a float's error.
        excess = round(value - self.target, 12)
        if self.metric.higher_is_better:
            return max(0.0, -excess)
        return max(0.0, excess)

    def _url(self, figure: str) -> str:
        return f"{_figure_path(self.summary.team.slug, figure)}?{self.summary.window.query}"


# A board has hundreds of these links, and working one out takes longer than the query behind it.
@lru_cache(maxsize=4096)
def _figure_path(slug: str, figure: str) -> str:
    return reverse("figure", args=[slug, figure])


@dataclass(frozen=True)
class Scorecard:
    """Holds a team's four gauges."""

    summary: Summary
    counts_before: dict[str, int]
    """Those of the period before that the four rates need."""

    @property
    def team(self) -> Team:
        return self.summary.team

    @cached_property
    def gauges(self) -> list[Gauge]:
        summary = self.summary
        return [Gauge(now, now.metric.read(self.counts_before), summary=summary) for now in summary.readings]

    @cached_property
    def missed(self) -> int:
        return sum(gauge.shortfall > 0 for gauge in self.gauges)

    @property
    def has_data(self) -> bool:
        return any(gauge.reading.denominator for gauge in self.gauges)

    @property
    def badness(self) -> tuple[float, float, int, float, bool]:
        """The board's order: a miss that a large sample proves, one that may be chance, a false claim, a mere fall."""
        return (
            sum(gauge.sure_shortfall for gauge in self.gauges),
            sum(gauge.shortfall for gauge in self.gauges),
            self.summary.counts["claims_contradicted"],
            sum(gauge.fall for gauge in self.gauges),
            self.has_data,
        )


@dataclass(frozen=True)
class Total:
    """Holds the counts of several teams together. Each team has targets of its own, so this has none."""

    counts: dict[str, int]
    comparisons: list[Comparison]

    @property
    def has_data(self) -> bool:
        return any(comparison.reading.denominator for comparison in self.comparisons)


def scorecards_of(teams: Sequence[Team], window: Window) -> list[Scorecard]:
    """Returns a scorecard for each team, without the counts of single days. The tallies must be fresh."""
    now = total_counts(teams, window)
    before = total_counts(teams, window.before, RATE_COUNTS)
    return [Scorecard(Summary(team, window, now[team]), before[team]) for team in teams]


def total_of(scorecards: Sequence[Scorecard]) -> Total:
    now = added_up([scorecard.summary.counts for scorecard in scorecards])
    before = added_up([scorecard.counts_before for scorecard in scorecards], RATE_COUNTS)
    return Total(now, [Comparison(metric.read(now), metric.read(before)) for metric in METRICS])
