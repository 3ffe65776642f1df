"""The board: the four metrics of each of a person's teams, what to fix first, and the server's health."""

from collections.abc import Sequence
from dataclasses import replace
from operator import attrgetter
from typing import Any

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import render
from django.views.decorators.http import require_safe

from metrics import tallies
from metrics.ages import by_age
from metrics.definitions import COUNTS, METRICS
from metrics.gauges import Scorecard, scorecards_of, total_of
from metrics.pages.windows import window_of
from metrics.ranking import rank_causes
from metrics.summary import Window, daily_counts
from metrics.vitals import vitals
from replays import queue
from replays.health import health
from sealcase_web.pages import private_page
from sealcase_web.spreadsheet import Rows, csv_response
from seals.damage import damaged_among, known_damage
from seals.search import labels
from seals.search.origins import ORIGINS
from teams.models import Team
from teams.pages.switcher import named_so, teams_of

CAUSES_SHOWN = 6
_TEAMS_SHOWN = 8
"""Every team is added up and ranked, but each that is drawn takes several times as long."""
_NOTICES_SHOWN = 3


@require_safe
@private_page
def board(request: HttpRequest) -> HttpResponseBase:
    own_teams = list(teams_of(request))
    window = window_of(request, own_teams)
    tallies.refresh(own_teams)
    everyones = scorecards_of(own_teams, window)
    found = sorted(_filtered(everyones, request), key=attrgetter("badness"), reverse=True)
    if "csv" in request.GET:
        return csv_response("metrics.csv", daily_table([scorecard.team for scorecard in found], window))
    listed = Paginator(found, _TEAMS_SHOWN).get_page(request.GET.get("page"))
    shown = with_days(list(listed), window)
    ages = by_age([scorecard.team for scorecard in shown], window)
    context = {
        "team_count": len(own_teams),
        "off_target_count": sum(scorecard.missed > 0 for scorecard in everyones),
        "total": total_of(everyones),
        "listed": listed,
        "can_filter": len(own_teams) > _TEAMS_SHOWN or len(found) < len(own_teams),
        "standings": [(scorecard, ages[scorecard.team]) for scorecard in shown],
        "metrics": METRICS,
        "has_trends": any(gauge.has_trend for scorecard in shown for gauge in scorecard.gauges),
    }
    return render(request, "board.html", board_context(window, everyones, shown) | context)


def _filtered(scorecards: Sequence[Scorecard], request: HttpRequest) -> list[Scorecard]:
    """Keeps the teams whose names have the words in `teams`.

    `missing` keeps only those that miss a target, and `contradicted` only those with a contradicted claim.
    """
    teams = set(named_so([scorecard.team for scorecard in scorecards], request.GET.get("teams", "")))
    found = [scorecard for scorecard in scorecards if scorecard.team in teams]
    if request.GET.get("missing"):
        found = [scorecard for scorecard in found if scorecard.missed]
    if request.GET.get("contradicted"):
        found = [scorecard for scorecard in found if scorecard.summary.counts["claims_contradicted"]]
    return found


def with_days(scorecards: Sequence[Scorecard], window: Window) -> list[Scorecard]:
    """Adds each day's counts, which the trends need."""
    by_day = daily_counts([scorecard.team for scorecard in scorecards], window)
    return [replace(each, summary=replace(each.summary, by_day=by_day[each.team])) for each in scorecards]


def board_context(window: Window, scorecards: Sequence[Scorecard], shown: Sequence[Scorecard]) -> dict[str, Any]:
    """Returns what the board and a team's own page both show around the gauges.

    The causes are those of the teams that are `shown`. Health is that of all, since damage must not hide on page 2.
    """
    teams = [scorecard.team for scorecard in scorecards]
    shown_teams = [scorecard.team for scorecard in shown]
    return {
        "window": window,
        "labels": sorted(labels.recent(shown_teams, 100))[:100],
        "causes": rank_causes(shown_teams, window, CAUSES_SHOWN),
        "health": health(),
        "rerun_errors": queue.latest_errors(teams, _NOTICES_SHOWN),
        "vitals": vitals(teams),
        "never_rerun": sum(scorecard.summary.counts["never_rerun"] for scorecard in scorecards),
        "damage": [fault for team in damaged_among(teams) for fault in known_damage(team, 1)],
    }


def daily_table(teams: Sequence[Team], window: Window) -> Rows:
    """Yields a header, and then the rates and counts of each team on each day."""
    yield "team", "day", "label", *(metric.name for metric in METRICS), *COUNTS, *ORIGINS
    origin = [window.origin.get(name, "") for name in ORIGINS]
    for team, by_day in daily_counts(teams, window).items():
        for day, counts in by_day.items():
            rates = (metric.read(counts).value for metric in METRICS)
            yield team.slug, day, window.label, *rates, *(counts[name] for name in COUNTS), *origin
