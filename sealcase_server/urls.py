"""The routes of the API. Each app lists its own pages in its `urls.py`."""

from django.urls import include, path
from django.views.generic import RedirectView

from archive.export import api as proof_api
from archive.recording import api as recording_api
from archive.sessions import api as session_api
from metrics import api as metrics_api
from metrics import prometheus
from replays import api as replays_api
from sealcase_server import views
from sealcase_web.pages import View
from seals.api import blobs as blob_api
from seals.api import chunks as chunk_api
from seals.api import keys as key_api
from seals.api import log as log_api
from seals.api import seals as api

_API: dict[str, View] = {
    "api/v1/seals": api.Seals.as_view(),
    "api/v1/push": api.Push.as_view(),
    "api/v1/seals/<str:id>": api.OneSeal.as_view(),
    "api/v1/seals/<str:id>/document": api.SealDocument.as_view(),
    "api/v1/seals/<str:id>/resolutions": api.Resolutions.as_view(),
    "api/v1/seals/<str:id>/reruns": replays_api.Reruns.as_view(),
    "api/v1/seals/<str:id>/witnesses": replays_api.Witnesses.as_view(),
    "api/v1/seals/<str:id>/evidence": proof_api.SealEvidence.as_view(),
    "api/v1/seals/<str:id>/bundle": proof_api.SealBundle.as_view(),
    "api/v1/sessions/<path:id>": session_api.OneSession.as_view(),
    "api/v1/keys": key_api.Keys.as_view(),
    "api/v1/keys/<str:keyid>": key_api.OneKey.as_view(),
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
    "api/v1/blobs/<str:sha256>/chunks": chunk_api.ListOfChunks.as_view(),
    "api/v1/blobs/<str:sha256>/chunks/fetch": chunk_api.FetchChunks.as_view(),
    "api/v1/blobs/<str:sha256>/uploads": chunk_api.Uploads.as_view(),
    "api/v1/uploads/<str:id>/chunks": chunk_api.UploadChunks.as_view(),
    "api/v1/uploads/<str:id>/finish": chunk_api.Finish.as_view(),
    "api/v1/teams/<str:team>/metrics": metrics_api.Metrics.as_view(),
    "api/v1/teams/<str:team>/schedule": replays_api.Schedule.as_view(),
    "api/v1/shared/bundle": proof_api.SharedBundle.as_view(),
    "api/v1/schema": views.schema,
    "healthz": views.health,
    "metrics": prometheus.Prometheus.as_view(),
}

urlpatterns = [
    # Each route of the API also answers with a trailing slash.
    *(path(route + slash, view) for route, view in _API.items() for slash in ("", "/")),
    path("", include("archive.urls")),
    path("", include("metrics.urls")),
    path("", include("replays.urls")),
    path("", include("seals.urls")),
    path("", include("teams.urls")),
    path("favicon.ico", RedirectView.as_view(url="/static/sealcase/icon.svg")),
]

handler400 = views.bad_request
handler404 = views.not_found
handler500 = views.server_error
