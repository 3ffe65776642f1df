"""The routes of the pages for logging in, and for a team's tokens and audit trail."""

from django.contrib.auth.views import LogoutView
from django.urls import path

from teams.pages import audit_trail, login, switcher, tokens

urlpatterns = [
    path("login/", login.Login.as_view(), name="login"),
    path("logout/", LogoutView.as_view(), name="logout"),
    path("password/", login.ChangePassword.as_view(), name="password"),
    path("teams/", switcher.team_list, name="teams"),
    path("teams/<slug:team>/audit/", audit_trail.audit_trail, name="audit"),
    path("teams/<slug:team>/settings/tokens/", tokens.Tokens.as_view(), name="tokens"),
]
