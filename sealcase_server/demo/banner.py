"""Marks a data folder as the demo's, so that every page served from it says which dates are not real."""

from django.conf import settings
from django.http import HttpRequest

_MARK = "is-demo"


def mark_data_folder() -> None:
    (settings.DATA_DIR / _MARK).touch()


def demo_context(request: HttpRequest) -> dict[str, bool]:
    return {"is_demo": (settings.DATA_DIR / _MARK).exists()}
