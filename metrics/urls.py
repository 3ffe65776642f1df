"""The routes of the board, and of the settings pages for targets and alerts."""

from django.urls import path

from metrics.pages import alerts, board, breakdown, targets

urlpatterns = [
    path("", board.board, name="board"),
    path("teams/<slug:team>/by/<slug:origin>/", breakdown.breakdown_list, name="breakdown"),
    path("teams/<slug:team>/settings/targets/", targets.Targets.as_view(), name="targets"),
    path("teams/<slug:team>/settings/alerts/", alerts.Alerts.as_view(), name="alerts"),
]
