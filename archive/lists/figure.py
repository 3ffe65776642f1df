"""The page that lists the runs, reruns or artifacts behind a figure of the board."""

import re
from collections.abc import Iterator
from typing import Any

from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import render

from archive.export import searches
from archive.lists.bulk import bulk_context
from archive.lists.rows import rows_of
from metrics.figures import FIGURES, Cursor, Listing, figure_of_cause, run_of
from metrics.pages.board import CAUSES_SHOWN
from metrics.pages.windows import window_of
from metrics.ranking import RankedCause, rank_causes
from sealcase.format.text import printable
from sealcase_web.problems import not_found
from sealcase_web.spreadsheet import csv_response
from teams import audit
from teams.models import Action, Membership
from teams.pages.access import team_page

_PAGE_SIZE = 50
# What the CSV has of each unit, before the columns of its run.
_OWN_COLUMNS = {"run": (), "rerun": ("verdict", "cause", "day"), "artifact": ("path", "digest")}


@team_page
def figure_list(request: HttpRequest, member: Membership, name: str) -> HttpResponseBase:
    """Lists the rows of the figure with this name, or for the name `cause`, of the cause in `?is=`."""
    team = member.team
    window = window_of(request, [team])
    cause = printable(request.GET.get("is", ""))
    if name == "cause" and cause:
        figure = figure_of_cause(cause)
    elif name in FIGURES:
        figure = FIGURES[name]
    else:
        raise not_found("figure")
    listing = Listing.of(team, window, figure)
    if "csv" in request.GET:
        audit.record(team, member.user.username, Action.DOWNLOADED, "runs", f"a table of {name} {cause} {window.query}")
        return csv_response(f"{team.slug}-{name}.csv", _table(listing))

    found = list(listing.rows(_cursor(request), _PAGE_SIZE + 1))
    if not found:
        # The rows of a later page may all have left the list.
        found = list(listing.rows(None, _PAGE_SIZE + 1))
    shown = found[:_PAGE_SIZE]
    context: dict[str, Any] = {
        "member": member,
        "window": window,
        "listing": listing,
        "cause": cause,
        "found": shown,
        **bulk_context(request, [run_of(row) for row in shown]),
    }
    if not figure.title:
        context["ranked"] = RankedCause(team, window, cause, listing.total)
    if figure.explained_by:
        context["causes"] = rank_causes([team], window, CAUSES_SHOWN, figure.explained_by)
    if figure.unit == "run":
        context["rows"] = rows_of(shown)
    if len(found) > _PAGE_SIZE:
        context["cursor"] = f"{run_of(shown[-1]).pk}-{shown[-1].pk}"
    return render(request, "figure.html", context)


def _cursor(request: HttpRequest) -> Cursor | None:
    match = re.fullmatch(r"([0-9]{1,18})-([0-9]{1,18})", request.GET.get("cursor", ""))
    if match is None:
        return None
    return Cursor(int(match[1]), int(match[2]))


def _table(listing: Listing) -> Iterator[tuple[object, ...]]:
    columns = _OWN_COLUMNS[listing.figure.unit]
    yield *columns, *searches.HEADER
    for row in listing.rows():
        yield *(getattr(row, name) for name in columns), *searches.cells(run_of(row))
