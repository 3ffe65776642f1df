"""The steps of a sign-in: off to the provider, and back from it. One more connects an account that has a password."""

from typing import Any

from django import forms
from django.conf import settings
from django.contrib import auth, messages
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils import timezone
from django.views.decorators.http import require_GET

from archive.sign_on import accounts
from archive.sign_on.groups import SIGN_IN_LASTS
from sealcase_web.pages import is_own_path, public_page, server_url
from sealcase_web.problems import Problem
from teams.pages.login import ThrottledPasswordView

# Keys of the session.
_NEXT, _MAY_CONNECT_UNTIL, _IS_CONNECTING = "sign_on_next", "sign_on_may_connect_until", "sign_on_is_connecting"
_CONNECT_SECONDS = 600


@require_GET
@public_page
def start(request: HttpRequest) -> HttpResponse:
    _require_sign_on()
    # Authlib is slow to import, and most processes never sign anyone in.
    from archive.sign_on.provider import send_to_provider

    following = request.GET.get("next", "")
    request.session[_NEXT] = following if is_own_path(following) else "/"
    request.session[_IS_CONNECTING] = request.session.pop(_MAY_CONNECT_UNTIL, 0) > timezone.now().timestamp()
    return send_to_provider(request, server_url(request) + reverse("sign_on_callback"))


@require_GET
@public_page
def callback(request: HttpRequest) -> HttpResponse:
    _require_sign_on()
    from archive.sign_on.provider import person_returning

    person = person_returning(request)
    following = request.session.pop(_NEXT, "/")
    connecting = None
    if request.session.pop(_IS_CONNECTING, False) and isinstance(request.user, User):
        connecting = request.user
    user = accounts.sign_in(person, connecting)
    auth.login(request, user, backend=settings.SIGN_ON_BACKEND)
    # A moment, not a span: using the pages must not put the next sign-in off.
    request.session.set_expiry(timezone.now() + SIGN_IN_LASTS)
    if connecting:
        messages.success(request, "Your account is connected. From now on, sign in with SSO.")
    return redirect(following)


class ConnectForm(forms.Form):
    """Asks for the password, so that a browser that was left open can't give the account away."""

    password = forms.CharField(strip=False, widget=forms.PasswordInput({"autocomplete": "current-password"}))


class Connect(ThrottledPasswordView):
    """Lets a person who has a password move their account, with its roles, to SSO."""

    template_name = "connect.html"
    form_class = ConnectForm

    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        _require_sign_on()
        assert request.user.is_authenticated
        if not request.user.has_usable_password():
            return redirect("password")
        return super().dispatch(request, *args, **kwargs)

    def get(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        # The pages' policy lets no form lead to another host, so the last step is a link.
        if request.session.get(_MAY_CONNECT_UNTIL, 0) > timezone.now().timestamp():
            return render(request, self.template_name)
        return super().get(request, *args, **kwargs)

    def form_valid(self, form: ConnectForm) -> HttpResponse:
        if not self.request.user.check_password(form.cleaned_data["password"]):
            form.add_error("password", "That is not your password.")
            return self.form_invalid(form)
        self.request.session[_MAY_CONNECT_UNTIL] = timezone.now().timestamp() + _CONNECT_SECONDS
        return redirect(self.request.path)


def _require_sign_on() -> None:
    if not settings.OIDC_ISSUER:
        raise Problem(404, "not_found", "Single sign-on is not turned on.")
