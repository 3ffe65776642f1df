"""Places the marks of the curve that shows how many reruns reproduce as their runs grow older."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from metrics.ages import Age

# The plot's edges, as shares of the picture. The rest is for the labels.
_LEFT, _RIGHT, _TOP, _BOTTOM = 0.2, 0.92, 0.05, 0.82
_MOST_DAY_LABELS = 7


@dataclass(frozen=True)
class Mark:
    """Holds a place, as SVG's percentages, and its words."""

    x: str
    y: str
    text: str
    is_small: bool = False


@dataclass(frozen=True)
class AgeCurve:
    """Holds all that `parts/ages.html` draws."""

    points: list[Mark]
    days: list[Mark]
    grid: list[Mark]
    target: Mark

    @property
    def lines(self) -> list[tuple[Mark, Mark]]:
        return list(pairwise(self.points))


def age_curve(ages: Sequence[Age], target: float) -> AgeCurve:
    """Spaces the schedule's days evenly, since 0 and 1 would otherwise run together beside 14."""
    readings = [age.replay_success_rate for age in ages]
    lowest = min([target, *(reading.value for reading in readings if reading.value is not None)])
    # As in a trend, at least 20 points are shown, so that noise looks like noise.
    floor = min(math.floor(lowest * 10) / 10, 0.8)

    def mark(place: int, rate: float, text: str, is_small: bool = False) -> Mark:
        x = _LEFT + (_RIGHT - _LEFT) * place / max(len(ages) - 1, 1)
        y = _BOTTOM - (_BOTTOM - _TOP) * (rate - floor) / (1 - floor)
        return Mark(f"{x:.1%}", f"{y:.1%}", text, is_small)

    points = [
        mark(place, reading.value, f"{reading.percent} {ages[place].title}", reading.is_small)
        for place, reading in enumerate(readings)
        if reading.value is not None
    ]
    days = [mark(place, floor, f"day {age.days:g}") for place, age in enumerate(ages)]
    step = len(days) // (_MOST_DAY_LABELS + 1) + 1
    grid = [mark(0, rate, f"{rate:.0%}") for rate in (floor, 1)]
    return AgeCurve(points, days[::step], grid, mark(0, target, f"The target is {target:.0%}."))
