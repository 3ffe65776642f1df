"""The page that searches a team's runs, and the downloads of a whole search."""

from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render
from django.urls import reverse

from archive.export import searches
from archive.lists.rows import rows_of
from sealcase_web.confirming import Question, Unconfirmed, confirm, render_question
from sealcase_web.forms import DayField, DigestField, FilterField, cleaned
from sealcase_web.hashes import pasted_hash
from sealcase_web.paging import Page
from sealcase_web.parameters import ignored_parameters
from sealcase_web.refusals import refused_form, valid
from sealcase_web.spreadsheet import csv_response
from seals.models import CLAIM_CHECKS, Conclusion
from seals.search import lineage
from seals.search.packages import PackageQuery
from seals.search.runs import (
    MAX_COMMIT,
    MAX_LABEL,
    MAX_PACKAGE,
    MAX_TEXT,
    TRUST_LEVELS,
    RunSearch,
    checked_by,
    file_hash,
)
from teams.models import Membership
from teams.pages.access import record_download, team_page

_FOLDED_FIELDS = (
    *("repository", "branch", "pull_request", "commit", "agent", "model", "session"),
    *("claim", "command", "host", "label", "package", "made", "read", "from", "to"),
)


class RunSearchForm(forms.Form):
    """Reads the filters of the API's `RunQuery`. The page shows all of them but `content` and `git_head`."""

    q = FilterField(max_length=MAX_TEXT)
    conclusion = forms.ChoiceField(choices=Conclusion.choices)
    claim_check = forms.ChoiceField(choices=CLAIM_CHECKS)
    content = DigestField()
    git_head = FilterField(max_length=MAX_COMMIT)
    made = FilterField(validators=checked_by(file_hash), label="Wrote a file", help_text="SHA-256")
    read = FilterField(validators=checked_by(file_hash), label="Read a file", help_text="SHA-256")
    claim = FilterField(max_length=MAX_TEXT)
    command = FilterField(max_length=MAX_TEXT, help_text="an agent's too")
    commit = FilterField(max_length=MAX_COMMIT, help_text="a hash, or its start")
    host = FilterField(max_length=MAX_TEXT)
    package = FilterField(max_length=MAX_PACKAGE, validators=checked_by(PackageQuery.parse), help_text="pandas>=2,<3")
    trust = forms.ChoiceField(choices={level: level.capitalize() for level in TRUST_LEVELS})
    label = FilterField(max_length=MAX_LABEL, help_text="key=value")
    repository = FilterField(max_length=MAX_TEXT, help_text="host/owner/name")
    branch = FilterField(max_length=MAX_TEXT)
    pull_request = forms.IntegerField(min_value=1, help_text="its number")
    agent = FilterField(max_length=MAX_TEXT)
    model = FilterField(max_length=MAX_TEXT)
    session = FilterField(max_length=MAX_TEXT, help_text="its id")

    def __init__(self, data: Any) -> None:
        super().__init__(data)
        # `from` can't name an attribute.
        self.fields |= {"from": DayField(), "to": DayField()}
        for field in self.fields.values():
            field.required = False

    def clean(self) -> None:
        first, last = self.cleaned_data.get("from"), self.cleaned_data.get("to")
        if first and last and first > last:
            self.add_error("from", f"This is after the last day, {last}.")


@team_page
def run_list(request: HttpRequest, member: Membership) -> HttpResponse:
    form = RunSearchForm(request.GET)
    filters = valid(form)
    search = RunSearch(member.team, filters)
    page = search.page(request)
    searched_hash = pasted_hash(filters["q"]) or pasted_hash(filters["read"] or filters["made"])
    refused = refused_form(request, RunSearchForm)
    if refused:
        # All runs would pass for what the search found.
        form, page = refused, Page([], None)
    context = {
        "member": member,
        "page": page,
        "rows": rows_of(page.rows, lineage.whole_hashes(member.team, searched_hash), filters["q"], filters["command"]),
        "warnings": [*ignored_parameters(request.GET, [*form.fields, "cursor", "limit"]), *search.warnings],
        "form": form,
        "folded_fields": [form[name] for name in _FOLDED_FIELDS],
        "is_unfolded": any(form[name].value() for name in _FOLDED_FIELDS),
    }
    return render(request, "runs.html", context)


@team_page
def runs_csv(request: HttpRequest, member: Membership) -> HttpResponseBase:
    runs = RunSearch(member.team, cleaned(RunSearchForm(request.GET))).all()
    record_download(request, member, "runs", f"a table of the search {request.GET.urlencode()}")
    return csv_response(f"{member.team.slug}-runs.csv", searches.table(runs))


@team_page
def runs_evidence(request: HttpRequest, member: Membership) -> HttpResponseBase:
    runs = RunSearch(member.team, cleaned(RunSearchForm(request.GET))).all()
    searches.require_within_limit(runs)
    reasons = searches.left_out(member.team, runs)
    if reasons:
        reasons.append("The archive has no bundle for such a run. Its `index.csv` names each, with the reason.")
        try:
            confirm(request, Question("The archive will be incomplete", reasons, "Download it anyway"))
        except Unconfirmed as unconfirmed:
            search = f"{reverse('runs', args=[member.team.slug])}?{request.GET.urlencode()}"
            return render_question(request, unconfirmed.question, search, member=member)
    response = searches.archive_response(member.team, runs, member.user.username)
    record_download(request, member, "runs", f"the evidence of the search {request.GET.urlencode()}")
    return response
