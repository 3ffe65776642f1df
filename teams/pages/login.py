"""The pages for logging in and changing one's password, with a limit on failures for each name and each address."""

from datetime import timedelta
from typing import Any

from django.conf import settings
from django.contrib.auth.models import User
from django.contrib.auth.views import LoginView, PasswordChangeView
from django.contrib.messages.views import SuccessMessageMixin
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.utils.crypto import salted_hmac
from django.views.generic import FormView

from sealcase_web.pages import render_problem
from sealcase_web.problems import Problem
from teams import audit
from teams.models import Action, LoginAttempt

WINDOW = timedelta(minutes=15)
MAX_FAILURES_FOR_A_NAME = 10
MAX_FAILURES_FOR_AN_ADDRESS = 100


class ThrottledPasswordView(FormView):  # type: ignore[type-arg]
    """Refuses to check a password once too many tries have failed."""

    def username(self) -> str:
        """Returns the name whose password the form tries."""
        return self.request.user.get_username()

    def post(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        name = salted_hmac("login", self.username(), algorithm="sha256").hexdigest()
        address = _caller_address(request)
        # It is counted before it is checked, so guesses that are sent together can't pass the limit.
        attempt = LoginAttempt.objects.create(name=name, address=address, at=timezone.now())
        recent = LoginAttempt.objects.filter(at__gt=attempt.at - WINDOW)
        if (
            recent.filter(name=name).count() > MAX_FAILURES_FOR_A_NAME
            or recent.filter(address=address).count() > MAX_FAILURES_FOR_AN_ADDRESS
        ):
            attempt.delete()
            detail = f"Too many tries have failed. Try again in {WINDOW.seconds // 60} minutes."
            refusal = render_problem(request, Problem(429, "rate_limited", detail))
            refusal["Retry-After"] = str(WINDOW.seconds)
            return refusal
        response = super().post(request, *args, **kwargs)
        # Django's views redirect only if the form was valid, and so the password right.
        if response.status_code == 302:
            recent.filter(name=name, address=address).delete()
        return response


class Login(ThrottledPasswordView, LoginView):
    """Logs a person in."""

    template_name = "login.html"

    def post(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        if settings.SSO_ONLY:
            return render_problem(request, Problem(403, "forbidden", "Passwords are switched off. Sign in with SSO."))
        return super().post(request, *args, **kwargs)

    def form_valid(self, form: Any) -> HttpResponse:
        audit.record(None, form.get_user().username, Action.SIGNED_IN, "accounts", "with a password")
        return super().form_valid(form)

    def username(self) -> str:
        return User.normalize_username(self.request.POST.get("username", "").strip())


class ChangePassword(SuccessMessageMixin, ThrottledPasswordView, PasswordChangeView):  # type: ignore[type-arg]
    """Changes a person's password, and says so in the audit trail of each of their teams."""

    template_name = "password.html"
    success_url = "/"
    success_message = "Your password is changed."

    def form_valid(self, form: Any) -> HttpResponse:
        audit.record_everywhere(form.user, form.user.username, "their own password")
        return super().form_valid(form)


def ways_in(request: HttpRequest) -> dict[str, bool]:
    """Tells every template how people log in on this server."""
    return {"has_sign_on": bool(settings.OIDC_ISSUER), "has_passwords": not settings.SSO_ONLY}


def forget_old_attempts() -> None:
    LoginAttempt.objects.filter(at__lt=timezone.now() - WINDOW).delete()


def _caller_address(request: HttpRequest) -> str:
    forwarded = ""
    if settings.SECURE_PROXY_SSL_HEADER:
        # The proxy appends the address that it saw. Whatever stands before that came from the caller.
        forwarded = request.headers.get("X-Forwarded-For", "").rpartition(",")[2].strip()
    return (forwarded or str(request.META.get("REMOTE_ADDR", "")))[:64]
