"""What every page shares, whichever team it is of: the login, problems shown as pages, and secrets shown once."""

from collections.abc import Callable
from functools import wraps
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.contrib.auth.decorators import login_required
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render
from django.utils.http import url_has_allowed_host_and_scheme

from sealcase_web.live import Unchanged
from sealcase_web.problems import Problem, as_problem
from sealcase_web.refusals import Refusal, Slip, show_again

View = Callable[..., HttpResponseBase]

_HEADINGS: dict[str | int, str] = {
    "sign_on_failed": "The sign-in failed",
    400: "This request can't be read",
    403: "This is not allowed",
    404: "Not found",
    409: "This can't be done",
    410: "This was purged",
    413: "This is too much at once",
    422: "This needs another try",
    429: "Too many attempts",
    502: "Another service failed",
}


def public_page(view: View) -> View:
    """Makes a view show a `Problem` as a page, and keeps its answers out of every cache, the browser's too."""

    @wraps(view)
    def wrapper(request: HttpRequest, **address: Any) -> HttpResponseBase:
        try:
            response = view(request, **address)
        except Unchanged:
            response = HttpResponse(status=204)
        except Slip as slip:
            response = render_refusal(request, _without_filters(request, slip), Refusal.of(slip))
        except Exception as error:
            problem = as_problem(error)
            if problem is None:
                raise
            response = render_problem(request, problem)
        # With `no-cache` alone, the Back button would show a page to someone who may no longer read it.
        response["Cache-Control"] = "no-store"
        return response

    return wrapper


def private_page(view: View) -> View:
    """Does what `public_page` does, and requires a login."""
    after_login = login_required(public_page(view))

    @wraps(view)
    def wrapper(request: HttpRequest, **address: Any) -> HttpResponseBase:
        # The address of a form shows nothing, so a login that ran out leads back to the page that held the form.
        if request.method == "POST" and not request.user.is_authenticated:
            return redirect_to_login(referring_path(request) or "/")
        return after_login(request, **address)

    return wrapper


def render_problem(request: HttpRequest, problem: Problem) -> HttpResponse:
    heading = _HEADINGS.get(problem.code) or _HEADINGS.get(problem.status, problem.title)
    context = {"heading": heading, "problem": problem, "back": referring_path(request)}
    return render(request, "problem.html", context, status=problem.status)


def render_refusal(request: HttpRequest, page: str, refusal: Refusal) -> HttpResponse:
    """Shows a refusal on the page with this address, or on one of its own if that page can't be shown."""
    return show_again(request, page, refusal) or render_problem(request, refusal.problem)


def render_secret(request: HttpRequest, **context: Any) -> HttpResponse:
    """Shows a `secret` this once, under a `title`, with a line `about` it, its `usage` and a way `back`."""
    return render(request, "secret.html", context)


def server_url(request: HttpRequest) -> str:
    return settings.PUBLIC_URL or request.build_absolute_uri("/").removesuffix("/")


def is_own_path(path: str) -> bool:
    """Tells whether a link to `path` stays on this server. One to `//elsewhere` would not."""
    return path.startswith("/") and url_has_allowed_host_and_scheme(path, None)


def referring_path(request: HttpRequest) -> str:
    """Returns the page of ours that led here, or an empty string."""
    referer = request.headers.get("Referer", "")
    if not url_has_allowed_host_and_scheme(referer, request.headers.get("Host", "")):
        return ""
    path = urlsplit(referer)._replace(scheme="", netloc="").geturl()
    return path if is_own_path(path) else ""


def _without_filters(request: HttpRequest, slip: Slip) -> str:
    """Returns the address of the page whose filters hold a slip, as it is without them."""
    query = request.GET.copy()
    for name in (*slip.form.fields, "csv", "cursor"):
        query.pop(name, None)
    return f"{request.path}?{query.urlencode()}"
