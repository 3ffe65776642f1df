"""Decides who may open a team's pages: every member reads them, and only a lead posts to them."""

from functools import wraps
from typing import Any

from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponseBase
from django.views.decorators.http import require_POST, require_safe

from sealcase_web.pages import View, private_page
from sealcase_web.problems import Problem
from teams import audit
from teams.models import Action, Membership, Role


def memberships(request: HttpRequest) -> QuerySet[Membership]:
    assert request.user.is_authenticated
    return Membership.objects.filter(user=request.user).select_related("team", "user").order_by("team__slug")


def team_page(view: View) -> View:
    """Makes a view a page that the team's members read. The `team` in its address reaches it as `member`."""
    return require_safe(for_members(view))


def team_action(view: View) -> View:
    """Makes a view an address that the team's leads post to. The view gets `member`, and calls `perform`."""
    return require_POST(for_members(view))


def record_download(request: HttpRequest, member: Membership, subject: str, what: str) -> None:
    """Adds a download to the audit trail, unless the request asked only for its headers."""
    if request.method == "GET":
        audit.record(member.team, member.user.username, Action.DOWNLOADED, subject, what)


def for_members(view: View) -> View:
    """Lets the members of the `team` in a view's address read it, and their leads post to it."""

    @private_page
    @wraps(view)
    def wrapper(request: HttpRequest, team: str, **address: Any) -> HttpResponseBase:
        member = memberships(request).filter(team__slug=team).first()
        if member is None:
            raise Problem(404, "not_found", "You are in no such team.")
        if request.method not in ("GET", "HEAD") and member.role != Role.LEAD:
            raise Problem(403, "forbidden", f"This needs the role lead, and you have the role {member.role}.")
        return view(request, member=member, **address)

    return wrapper
