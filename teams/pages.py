"""The gate of every page: a login, and a membership of the team in the address."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.contrib.auth.decorators import login_required
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render

from teams.models import Membership, Role
from teams.problems import Problem, as_problem

View = Callable[..., HttpResponseBase]


def memberships(request: HttpRequest) -> QuerySet[Membership]:
    assert request.user.is_authenticated
    return Membership.objects.filter(user=request.user).select_related("team", "user").order_by("team__slug")


def navigation(request: HttpRequest) -> dict[str, Any]:
    """What the header of every page shows. A request that was refused early has no user."""
    is_known = hasattr(request, "user") and request.user.is_authenticated
    return {"memberships": memberships(request) if is_known else ()}


def require_lead(member: Membership) -> None:
    if member.role != Role.LEAD:
        raise Problem(403, "forbidden", f"This needs the role lead, and you have the role {member.role}.")


def page(view: View) -> View:
    """Require a login, and show a `Problem` as a page. A `team` in the address reaches the view as its `member`."""

    @wraps(view)
    def guarded(request: HttpRequest, **address: Any) -> HttpResponseBase:
        try:
            if "team" in address:
                address["member"] = memberships(request).filter(team__slug=address.pop("team")).first()
                if address["member"] is None:
                    raise Problem(404, "not_found", "You are in no such team.")
            return view(request, **address)
        except Exception as error:
            if (problem := as_problem(error)) is None:
                raise
            return problem_page(request, problem)

    return login_required(guarded)


def problem_page(request: HttpRequest, problem: Problem) -> HttpResponse:
    return render(request, "problem.html", {"problem": problem}, status=problem.status)
