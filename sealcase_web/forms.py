"""Form fields that read text, dates and hashes as the API does, and the ways in which a page refuses input."""

from datetime import date
from typing import Any, TypeVar

from django import forms
from django.db.models import Model, QuerySet
from django.utils.dateparse import parse_date

from sealcase.errors import FormatError
from sealcase.format.digest import parse_digest
from sealcase.secrets.scanner import Scanner
from sealcase_web.problems import Problem, not_found

M = TypeVar("M", bound=Model)


class TextField(forms.CharField):
    """Takes text to keep. It refuses mere whitespace even where the field may be left empty."""

    def to_python(self, value: Any) -> str | None:
        # A browser sends each line break as CR LF.
        if isinstance(value, str):
            value = value.replace("\r\n", "\n")
        text = super().to_python(value)
        if value and not text:
            raise forms.ValidationError("This field may not be blank.")
        return text


class FilterField(forms.CharField):
    """Takes text that narrows a list. Left empty, or with mere whitespace, it narrows nothing."""

    def __init__(self, **options: Any) -> None:
        super().__init__(required=False, **options)


class ReasonField(TextField):
    """Takes a reason for the audit trail, and masks any key in it, since nothing can be removed from there."""

    def __init__(self, **options: Any) -> None:
        super().__init__(max_length=1000, **options)

    def clean(self, value: Any) -> str:
        return Scanner().mask_text(super().clean(value))


class DigestField(FilterField):
    """Takes a SHA-256 hash in either case, with or without `sha256:`."""

    def to_python(self, value: Any) -> str:
        text = super().to_python(value)
        if not text:
            return ""
        try:
            return parse_digest(text)
        except FormatError as error:
            raise forms.ValidationError(error.problem) from None


class DayField(forms.Field):
    """Takes a date in ISO 8601 alone. Django's own field would also read `01/02/2026`, as a day in January."""

    widget = forms.DateInput

    def to_python(self, value: Any) -> date | None:
        if not value:
            return None
        try:
            day = parse_date(value)
        except ValueError:
            day = None
        if day is None:
            raise forms.ValidationError("Date has wrong format. Use one of these formats instead: YYYY-MM-DD.")
        return day


def cleaned(form: forms.Form) -> dict[str, Any]:
    """Returns a form's values, or raises its first error as a `Problem`.

    This is for a query string that no field on a page stands for. A page's own form goes to `refusals.valid`.
    """
    for name, errors in form.errors.items():
        code = "invalid_field" if name in form.data else "missing_field"
        raise Problem(422, code, str(errors[0]), field=name)
    return form.cleaned_data


def find_row(rows: QuerySet[M], number: str, what: str) -> M:
    """Returns the row that a button names by its primary key, or raises a 404 that says there is no such `what`."""
    # Up to 18 digits fit a 64-bit column.
    if number.isdecimal() and len(number) < 19:
        row = rows.filter(pk=int(number)).first()
        if row is not None:
            return row
    raise not_found(what)
