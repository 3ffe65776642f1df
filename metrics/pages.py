"""The board, and each team's own page."""

import json
from dataclasses import dataclass
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.views.decorators.http import require_safe

from metrics.definitions import Reading
from metrics.summary import Summary, Window, summarise
from replays import schedule
from replays.health import health
from replays.models import State
from seals.models import Conclusion
from teams.models import Membership
from teams.pages import memberships, page

_PERIODS = (7, 30, 90)
_RUNS_SHOWN = 10


@dataclass(frozen=True)
class Card:
    reading: Reading
    trend: str
    """JSON for `trends.js`."""


@require_safe
@page
def board(request: HttpRequest) -> HttpResponse:
    window = Window.parse(request.GET)
    summaries = [summarise(member.team, window) for member in memberships(request)]
    teams = [(summary, _cards(summary)) for summary in summaries]
    return render(request, "board.html", _frame(window) | {"teams": teams})


@require_safe
@page
def team_detail(request: HttpRequest, member: Membership) -> HttpResponse:
    team, window = member.team, Window.parse(request.GET)
    summary = summarise(team, window)
    newest = team.runs.order_by("-pk")
    context = {
        "member": member,
        "summary": summary,
        "cards": _cards(summary),
        "doubtful": newest.filter(conclusion=Conclusion.NEEDS_REVERIFICATION)[:_RUNS_SHOWN],
        "recent": newest[:_RUNS_SHOWN],
        "queued": team.reruns.filter(state=State.QUEUED).count(),
        "spent": schedule.spent_today(team, timezone.now()) if team.daily_budget is not None else None,
        "server_url": request.build_absolute_uri("/").removesuffix("/"),
    }
    return render(request, "team.html", _frame(window) | context)


def _frame(window: Window) -> dict[str, Any]:
    ends_today = window.last == timezone.now().date()
    periods = [(days, ends_today and days == window.days) for days in _PERIODS]
    return {"window": window, "periods": periods, "health": health()}


def _cards(summary: Summary) -> list[Card]:
    cards = []
    for reading in summary.readings:
        daily = ((day, reading.metric.read(counts)) for day, counts in summary.by_day.items())
        points = [
            {"day": str(day), "value": each.value, "text": f"{each.percent}, {each.numerator} of {each.denominator}"}
            for day, each in daily
            if each.denominator
        ]
        trend = {"from": str(summary.window.first), "to": str(summary.window.last), "points": points}
        cards.append(Card(reading, json.dumps(trend)))
    return cards
