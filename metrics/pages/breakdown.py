"""The page that lists a team's metrics for each of its repositories, branches, agents or models."""

from django import forms
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import render

from metrics import tallies
from metrics.breakdowns import Breakdown, break_down
from metrics.definitions import COUNTS, METRICS
from metrics.pages.windows import window_of
from sealcase_web.forms import cleaned
from sealcase_web.problems import not_found
from sealcase_web.spreadsheet import Rows, csv_response
from seals.search.origins import ORIGINS
from teams.models import Membership
from teams.pages.access import team_page

_PAGE_SIZE = 25


class _PageForm(forms.Form):
    cursor = forms.IntegerField(required=False, min_value=0, max_value=10**9)


@team_page
def breakdown_list(request: HttpRequest, member: Membership, origin: str) -> HttpResponseBase:
    if origin not in ORIGINS:
        raise not_found("breakdown")
    team = member.team
    window = window_of(request, [team])
    tallies.refresh([team])
    if "csv" in request.GET:
        return csv_response(f"{team.slug}-by-{origin}.csv", _table(break_down(team, window, origin)))
    skip = cleaned(_PageForm(request.GET))["cursor"] or 0
    breakdown = break_down(team, window, origin, _PAGE_SIZE, skip)
    context = {
        "member": member,
        "window": window,
        "origins": ORIGINS,
        "breakdown": breakdown,
        "following": skip + _PAGE_SIZE,
    }
    return render(request, "breakdown.html", context)


def _table(breakdown: Breakdown) -> Rows:
    yield breakdown.origin, *(metric.name for metric in METRICS), *COUNTS
    for share in breakdown.shares:
        rates = (reading.value for reading in share.summary.readings)
        yield share.value, *rates, *share.summary.counts.values()
