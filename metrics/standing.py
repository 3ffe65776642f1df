"""How a team stands: each metric against its target and against the period before."""

import json
from dataclasses import dataclass, replace
from functools import cached_property

from django.urls import reverse

from metrics.definitions import Metric, Reading
from metrics.summary import Summary, Window, summarise
from teams.models import Team


def target_of(team: Team, metric: Metric) -> float:
    return float(team.targets.get(metric.name, metric.target))


@dataclass(frozen=True)
class Gauge:
    summary: Summary
    reading: Reading
    before: Reading | None = None

    @property
    def metric(self) -> Metric:
        return self.reading.metric

    @property
    def target(self) -> float:
        return target_of(self.summary.team, self.metric)

    @property
    def target_text(self) -> str:
        return f"{'≥' if self.metric.higher_is_better else '≤'} {self.target * 100:g}%"

    @property
    def shortfall(self) -> float:
        return 0.0 if self.reading.value is None else self._short_of_target(self.reading.value)

    @property
    def sure_shortfall(self) -> float:
        """What is left of it when the sample is read as kindly as its size allows."""
        return min(map(self._short_of_target, self.reading.interval))

    @property
    def change(self) -> float | None:
        """In percentage points."""
        if self.before is None or self.before.value is None or self.reading.value is None:
            return None
        return round((self.reading.value - self.before.value) * 100, 1)

    @property
    def change_text(self) -> str:
        return f"{'▲' if self.change > 0 else '▼'} {abs(self.change):g} pts" if self.change else "no change"

    @property
    def direction(self) -> str:
        return (
            "level" if not self.change else "better" if (self.change > 0) == self.metric.higher_is_better else "worse"
        )

    @property
    def faults_url(self) -> str:
        """What went wrong or, if nothing did, all that was counted."""
        reading = self.reading
        is_faultless = reading.numerator == (reading.denominator if self.metric.higher_is_better else 0)
        return self.whole_url if is_faultless else self._url(self.metric.faults)

    @property
    def numerator_url(self) -> str:
        return self._url(self.metric.numerator)

    @property
    def whole_url(self) -> str:
        return self._url(self.metric.whole)

    @property
    def reach_text(self) -> str:
        return "A sample of this size fits any rate from {:.0%} to {:.0%}.".format(*self.reading.interval)

    @property
    def places(self) -> dict[str, str]:
        low, high = self.reading.interval
        shares = {"low": low, "high": high, "value": self.reading.value or 0, "target": self.target}
        return {name: f"{share:.1%}" for name, share in shares.items()}

    @property
    def has_trend(self) -> bool:
        return sum(bool(self.metric.read(counts).denominator) for counts in self.summary.by_day.values()) > 2

    @property
    def trend(self) -> str:
        """JSON for `trends.js`. It holds no text of a user's."""
        window = self.summary.window
        daily = ((day, self.metric.read(counts)) for day, counts in self.summary.by_day.items())
        points = [
            {
                "day": str(day),
                "value": each.value,
                "small": each.is_small,
                "text": f"{each.percent}, {each.numerator:,} of {each.denominator:,}",
            }
            for day, each in daily
            if each.denominator
        ]
        frame = {"from": str(window.first), "to": str(window.last), "target": self.target, "url": self.whole_url}
        return json.dumps(frame | {"points": points})

    def _short_of_target(self, value: float) -> float:
        return max(round(self.target - value if self.metric.higher_is_better else value - self.target, 12), 0.0)

    def _url(self, figure: str) -> str:
        return f"{reverse('figure', args=[self.summary.team.slug, figure])}?{self.summary.window.query}"


@dataclass(frozen=True)
class Standing:
    summary: Summary

    @classmethod
    def of(cls, team: Team, window: Window) -> "Standing":
        return cls(summarise(team, window))

    @cached_property
    def gauges(self) -> list[Gauge]:
        summary = self.summary
        gauges = [Gauge(summary, reading) for reading in summary.readings]
        if earlier := summary.window.before:
            before = summarise(summary.team, earlier).readings
            return [replace(gauge, before=reading) for gauge, reading in zip(gauges, before, strict=True)]
        return gauges

    @property
    def missed(self) -> int:
        return sum(gauge.shortfall > 0 for gauge in self.gauges)

    @property
    def has_data(self) -> bool:
        return any(gauge.reading.denominator for gauge in self.gauges)

    @property
    def badness(self) -> tuple[float, float, float, bool]:
        """A miss that a large sample proves comes before one that may be chance, and that before a mere fall."""
        fall = sum(abs(gauge.change or 0) for gauge in self.gauges if gauge.direction == "worse")
        sure, seen = (sum(getattr(gauge, name) for gauge in self.gauges) for name in ("sure_shortfall", "shortfall"))
        return sure, seen, fall, self.has_data
