"""The page of a team's audit trail, or of the server's."""

from itertools import chain

from django import forms
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import render

from sealcase_web.forms import FilterField
from sealcase_web.hashes import completions, pasted_hash
from sealcase_web.paging import page_of
from sealcase_web.refusals import refused_form, valid
from sealcase_web.spreadsheet import csv_response
from sealcase_web.words import fold, having_words
from teams import audit
from teams.models import Action, AuditEvent, Membership
from teams.pages.access import team_page


class EventFilterForm(forms.Form):
    """Narrows the trail to the events that match each field that is filled in."""

    actor = FilterField(max_length=200, widget=forms.TextInput({"placeholder": "Who", "aria-label": "Who"}))
    action = forms.ChoiceField(
        choices=[("", "Any action"), *Action.choices, (audit.HOLDS, "Placed or lifted a hold")],
        required=False,
        widget=forms.Select({"aria-label": "Action"}),
    )
    subject = FilterField(
        max_length=200,
        widget=forms.TextInput({"placeholder": "Hash, its start, or words", "aria-label": "Subject"}),
    )


@team_page
def audit_trail(request: HttpRequest, member: Membership) -> HttpResponseBase:
    return render_trail(request, member)


def render_trail(request: HttpRequest, member: Membership | None) -> HttpResponseBase:
    """Shows the trail of the member's team, or without one, the server's."""
    team = member.team if member else None
    form = EventFilterForm(request.GET, auto_id=False)
    events = _matching(AuditEvent.objects.filter(team=team), **valid(form))
    if "csv" in request.GET:
        if request.method == "GET":
            audit.record(team, request.user.get_username(), Action.DOWNLOADED, "audit trail")
        columns = ("at", "actor", "action", "subject", "detail")
        rows = events.order_by("-pk").values_list(*columns).iterator()
        return csv_response(f"{team or 'server'}-audit.csv", chain([columns], rows))
    form = refused_form(request, EventFilterForm) or form
    return render(request, "audit.html", {"member": member, "form": form, "page": page_of(events, request)})


def _matching(events: QuerySet[AuditEvent], actor: str, action: str, subject: str) -> QuerySet[AuditEvent]:
    # A whole name finds that person alone, in any case, and not everyone whose name holds it.
    found = events.filter(having_words(actor, "actor_words"))
    if actor and found.filter(actor_words=fold(actor)).exists():
        found = found.filter(actor_words=fold(actor))
    if action == audit.HOLDS:
        found = found.filter(action=Action.CHANGED, words__endswith=audit.HOLDS)
    elif action:
        found = found.filter(action=action)
    about = having_words(subject, "words")
    if subject:
        start = pasted_hash(subject)
        about |= Q(subject__in=completions(events, "subject", start) if start else [subject])
    return found.filter(about)
