"""The admins' pages: making teams, naming their leads, and the server's own audit trail.

An admin sees a team's name and its leads, and none of its evidence. One who names themselves its lead does so in that
team's own audit trail.
"""

from functools import wraps
from typing import Any

from django import forms
from django.conf import settings
from django.contrib import messages
from django.core.paginator import Paginator
from django.db import transaction
from django.db.models import Prefetch
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods, require_safe

from archive.members.forms import PersonForm
from archive.sign_on.groups import apply_to_members
from sealcase_web.forms import TextField
from sealcase_web.pages import View, private_page
from sealcase_web.problems import Problem
from teams import audit, people
from teams.models import Action, GroupRole, Membership, Role, Team
from teams.pages.audit_trail import render_trail
from teams.pages.switcher import named_so

_TEAMS_A_PAGE = 20


class LeadForm(PersonForm):
    """Names a team's lead: a person, a group of the provider's, or both."""

    group = TextField(max_length=200, required=False, label="Leads' group", help_text="As the provider sends it.")

    def __init__(self, data: Any) -> None:
        super().__init__(data)
        self.fields["name"].label = "Lead"
        self.fields["name"].help_text = "The name of their account."
        self.fields["name"].required = not settings.OIDC_ISSUER
        if not settings.OIDC_ISSUER:
            del self.fields["group"]

    def clean(self) -> None:
        super().clean()
        if not (self.errors or self.cleaned_data["name"] or self.cleaned_data.get("group")):
            self.add_error("name", "A team needs a lead. Name a person or a group.")


class TeamForm(LeadForm):
    """Makes a team, with its first lead."""

    slug = forms.SlugField(
        max_length=64,
        label="Short name",
        help_text="It stands in addresses, and can't be changed.",
        error_messages={"invalid": "Use only the letters a to z, digits, hyphens and underscores."},
    )
    title = TextField(max_length=200, required=False, label="Full name")
    field_order = ["slug", "title"]

    def clean_slug(self) -> str:
        slug: str = self.cleaned_data["slug"]
        if Team.objects.filter(slug__iexact=slug).exists():
            raise forms.ValidationError("There is such a team already.")
        return slug


def admin_page(view: View) -> View:
    @private_page
    @wraps(view)
    def wrapper(request: HttpRequest, **address: Any) -> HttpResponseBase:
        if not request.user.is_staff:
            raise Problem(403, "forbidden", "This needs an admin. The operator makes one with `create_user --admin`.")
        return view(request, **address)

    return wrapper


@require_http_methods(["GET", "HEAD", "POST"])
@admin_page
def all_teams(request: HttpRequest) -> HttpResponse:
    form = TeamForm(request.POST if request.method == "POST" else None)
    with transaction.atomic():
        if form.is_valid():
            slug = form.cleaned_data["slug"]
            team, is_new = Team.objects.get_or_create(slug=slug, defaults={"name": form.cleaned_data["title"] or slug})
            if not is_new:
                raise Problem(409, "exists", "Someone has just made this team.")
            _record(request, team, "teams", f"Made the team {slug}.")
            return _name_lead(request, team, form)
    typed = request.GET.get("q", "")
    listed = Paginator(named_so(_with_leads(), typed), _TEAMS_A_PAGE).get_page(request.GET.get("page"))
    context = {"form": form, "listed": listed, "typed": typed}
    return render(request, "admin/teams.html", context, status=422 if form.errors else 200)


@require_http_methods(["GET", "HEAD", "POST"])
@admin_page
def one_team(request: HttpRequest, team: str) -> HttpResponse:
    found = _with_leads().filter(slug=team).first()
    if found is None:
        raise Problem(404, "not_found", "There is no such team.")
    form = LeadForm(request.POST if request.method == "POST" else None)
    with transaction.atomic():
        if form.is_valid():
            return _name_lead(request, found.locked(), form)
    return render(request, "admin/team.html", {"form": form, "team": found}, status=422 if form.errors else 200)


@require_safe
@admin_page
def server_trail(request: HttpRequest) -> HttpResponseBase:
    return render_trail(request, None)


def _with_leads() -> Any:
    leads = Membership.objects.filter(role=Role.LEAD).select_related("user").order_by("user__username")
    groups = GroupRole.objects.filter(role=Role.LEAD).order_by("group")
    return Team.objects.order_by("slug").prefetch_related(
        Prefetch("memberships", leads, to_attr="leads"), Prefetch("group_roles", groups, to_attr="lead_groups")
    )


def _name_lead(request: HttpRequest, team: Team, form: LeadForm) -> HttpResponse:
    if form.cleaned_data["name"]:
        person = form.account()
        people.give_role(team, person, Role.LEAD)
        _record(request, team, "members", f"{person.username} is now lead of {team.slug}.")
    group = form.cleaned_data.get("group")
    if group:
        team.group_roles.update_or_create(group=group, defaults={"role": Role.LEAD})
        _record(request, team, "groups", f"Everyone in the group {group} is now lead of {team.slug}.")
        apply_to_members(team)
    return redirect("admin_teams")


def _record(request: HttpRequest, team: Team, subject: str, message: str) -> None:
    """Writes a line into the team's trail and into the server's, and shows it on the next page."""
    for trail in (team, None):
        audit.record(trail, f"{request.user.get_username()} (admin)", Action.CHANGED, subject, message)
    messages.success(request, message)
