"""Finds one of a person's teams by its name, for the switcher in every page's header."""

from collections.abc import Iterable

from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_safe

from sealcase_web.pages import private_page
from sealcase_web.words import fold
from teams.models import Team


def teams_of(request: HttpRequest) -> QuerySet[Team]:
    assert request.user.is_authenticated
    return Team.objects.filter(memberships__user=request.user).order_by("slug")


def named_so(teams: Iterable[Team], typed: str) -> list[Team]:
    """Keeps the teams whose name or slug holds each typed word, in the order of their names."""
    words = fold(typed).split()
    found = [team for team in teams if all(word in fold(f"{team.name} {team.slug}") for word in words)]
    return sorted(found, key=lambda team: fold(team.name))


@require_safe
@private_page
def team_list(request: HttpRequest) -> HttpResponse:
    """Lists the teams that match `q`. With `go`, as when Enter is pressed, it opens the only one or the one named."""
    typed = request.GET.get("q", "")
    found = named_so(teams_of(request), typed)
    if "go" in request.GET:
        meant = [team for team in found if fold(typed.strip()) in (fold(team.name), fold(team.slug))] or found
        if len(meant) == 1:
            return redirect("team", meant[0].slug)
    return render(request, "teams.html", {"teams": found, "typed": typed})
