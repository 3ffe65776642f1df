"""A team's own page: its part of the board, by age and by origin, above its latest runs."""

from urllib.parse import urlencode

from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import render

from archive.lists.rows import rows_of
from metrics import tallies
from metrics.age_curve import age_curve
from metrics.ages import by_age
from metrics.breakdowns import break_down
from metrics.gauges import scorecards_of
from metrics.pages.board import board_context, daily_table, with_days
from metrics.pages.windows import window_of
from sealcase_web import live
from sealcase_web.pages import server_url
from sealcase_web.spreadsheet import csv_response
from seals.search.origins import ORIGINS
from seals.search.runs import RunSearch
from teams.models import Membership
from teams.pages.access import team_page

_RUNS_SHOWN = 8
_SHARES_SHOWN = 5


@team_page
def team_overview(request: HttpRequest, member: Membership) -> HttpResponseBase:
    team = member.team
    window = window_of(request, [team])
    tallies.refresh([team])
    if "csv" in request.GET:
        return csv_response(f"{team.slug}-metrics.csv", daily_table([team], window))
    scorecards = with_days(scorecards_of([team], window), window)
    latest = list(RunSearch(team, window.filters).all().order_by("-pk")[:_RUNS_SHOWN])
    context = {"member": member, "scorecard": scorecards[0], **board_context(window, scorecards, scorecards)}
    if not latest and not team.runs.exists():
        live.watch(request, whole=True)
        return render(request, "first_seal.html", context | {"server_url": server_url(request)})
    ages = by_age([team], window)[team]
    breakdowns = [break_down(team, window, origin, _SHARES_SHOWN) for origin in ORIGINS if origin not in window.origin]
    context |= {
        "rows": rows_of(latest),
        "runs_query": urlencode(window.filters),
        "ages": ages,
        "curve": age_curve(ages, scorecards[0].gauges[0].target),
        "breakdowns": [breakdown for breakdown in breakdowns if breakdown.says_anything],
    }
    return render(request, "team.html", context)
