"""Adds the content security policy to every answer, lets probes call by any name, and reads forms as UTF-8."""

import re
from collections.abc import Callable

from django.conf import settings
from django.http import HttpRequest, HttpResponse

_POLICY = (
    "default-src 'self'; img-src 'self' data:; object-src 'none'; base-uri 'none'; form-action 'self'; "
    "frame-ancestors 'none'"
)

_Handler = Callable[[HttpRequest], HttpResponse]


def content_security_policy(respond: _Handler) -> _Handler:
    def with_policy(request: HttpRequest) -> HttpResponse:
        response = respond(request)
        response.headers.setdefault("Content-Security-Policy", _POLICY)
        return response

    return with_policy


def any_host_for_probes(respond: _Handler) -> _Handler:
    """Probes and scrapers call a machine by its address, which is in no list of hosts.

    That list guards cookies and the links that we write, and these routes use neither.
    """

    def with_allowed_host(request: HttpRequest) -> HttpResponse:
        if re.match(settings.PROBE_PATHS, request.path_info.removeprefix("/")):
            request.META["HTTP_HOST"] = "localhost"
        return respond(request)

    return with_allowed_host


def forms_in_utf8(respond: _Handler) -> _Handler:
    """Django reads a form and a query string in any charset that the request names.

    Some, such as UTF-7, can give half a surrogate pair, which no database or page can hold. Our pages are in UTF-8, so
    browsers send nothing else.
    """

    def in_utf8(request: HttpRequest) -> HttpResponse:
        request.encoding = "utf-8"
        return respond(request)

    return in_utf8
