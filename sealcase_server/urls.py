from django.contrib.auth.views import LoginView, LogoutView
from django.urls import include, path
from django.views.generic import RedirectView

from metrics import api as metrics_api
from metrics import pages as metrics_pages
from replays import api as replays_api
from replays import pages, proof_api, recording_api, recording_pages
from sealcase_server import views
from seals import api, blob_api, log_api
from teams.pages import View

_API: dict[str, View] = {
    "api/v1/seals": api.Seals.as_view(),
    "api/v1/seals/<str:id>": api.OneSeal.as_view(),
    "api/v1/seals/<str:id>/document": api.SealDocument.as_view(),
    "api/v1/seals/<str:id>/resolutions": api.Resolutions.as_view(),
    "api/v1/seals/<str:id>/reruns": replays_api.Reruns.as_view(),
    "api/v1/seals/<str:id>/evidence": proof_api.SealEvidence.as_view(),
    "api/v1/seals/<str:id>/bundle": proof_api.SealBundle.as_view(),
    "api/v1/keys": log_api.Keys.as_view(),
    "api/v1/keys/<str:keyid>": log_api.OneKey.as_view(),
    "api/v1/log": log_api.Head.as_view(),
    "api/v1/log/entries": log_api.Entries.as_view(),
    "api/v1/log/inclusion": log_api.Inclusion.as_view(),
    "api/v1/log/consistency": log_api.Consistency.as_view(),
    "api/v1/reruns/<str:id>": replays_api.OneRerun.as_view(),
    "api/v1/recordings": recording_api.Recordings.as_view(),
    "api/v1/recordings/patterns": recording_api.Patterns.as_view(),
    "api/v1/blobs/missing": blob_api.Missing.as_view(),
    "api/v1/blobs/batch": blob_api.Batch.as_view(),
    "api/v1/blobs/fetch": blob_api.Fetch.as_view(),
    "api/v1/blobs/<str:sha256>": blob_api.OneBlob.as_view(),
    "api/v1/teams/<str:team>/metrics": metrics_api.Metrics.as_view(),
    "api/v1/teams/<str:team>/schedule": replays_api.Schedule.as_view(),
    "api/v1/schema": views.schema,
    "healthz": views.health,
}

_TEAM_PAGES = [
    path("", metrics_pages.team_detail, name="team"),
    path("runs/", pages.run_list, name="runs"),
    path("runs/<id>/", pages.run_detail, name="run"),
    path("runs/<id>/seal/", pages.download_seal, name="download_seal"),
    path("runs/<id>/resolve/", pages.resolve, name="resolve"),
    path("runs/<id>/reruns/", pages.ask_for_rerun, name="ask_for_rerun"),
    path("runs/<id>/reruns/<uid>/", pages.rerun_detail, name="rerun"),
    path("runs/<id>/recording/", recording_pages.recording_detail, name="recording"),
    path("runs/<id>/recording/<int:number>/", recording_pages.step_detail, name="recording_step"),
    path("files/<sha256>/", pages.download_file, name="download_file"),
]

urlpatterns = [
    *(path(route + slash, view) for route, view in _API.items() for slash in ("", "/")),
    path("", metrics_pages.board, name="board"),
    path("login/", LoginView.as_view(template_name="login.html"), name="login"),
    path("logout/", LogoutView.as_view(), name="logout"),
    path("teams/<slug:team>/", include(_TEAM_PAGES)),
    path("recordings/<id>/", recording_pages.short_link),
    path("recordings/<id>/<int:number>/", recording_pages.short_link),
    path("favicon.ico", RedirectView.as_view(url="/static/sealcase/icon.svg")),
]

handler400 = views.bad_request
handler404 = views.not_found
handler500 = views.server_error
