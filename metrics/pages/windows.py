"""Reads the period and the filters of a page that shows metrics. `parts/periods.html` is their form."""

from collections.abc import Sequence
from typing import Any

from django import forms
from django.http import HttpRequest

from metrics.summary import MAX_DAYS, Window
from sealcase_web.forms import DayField, FilterField
from sealcase_web.problems import Problem
from sealcase_web.refusals import refused_form, valid
from seals.search.origins import ORIGINS
from seals.search.runs import MAX_LABEL, MAX_TEXT
from teams.models import Team


class WindowForm(forms.Form):
    """Reads a page's window from the same parameters as the API's `WindowQuery`."""

    def __init__(self, data: Any) -> None:
        super().__init__(data)
        # `from` can't name an attribute.
        self.fields = {
            "from": DayField(required=False),
            "to": DayField(required=False),
            "days": forms.IntegerField(required=False, min_value=1, max_value=MAX_DAYS),
            **{name: FilterField(max_length=MAX_TEXT) for name in ORIGINS},
            "label": FilterField(max_length=MAX_LABEL),
        }

    def clean(self) -> None:
        try:
            Window.of(self.cleaned_data)
        except Problem as problem:
            self.add_error(problem.field, f"This {problem.detail}.")


def window_of(request: HttpRequest, teams: Sequence[Team]) -> Window:
    """Returns the window that a page is asked for. After a slip it is the usual one, below the refused form."""
    # `parts/periods.html` shows it, as `refusal.form`.
    refused_form(request, WindowForm)
    return Window.of(valid(WindowForm(request.GET))).among(teams)
