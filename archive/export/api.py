"""The routes that hand a run's evidence to an outsider."""

from django.http import HttpResponse, StreamingHttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.views import APIView

from archive.export import proofs
from sealcase.store import bundle
from seals import sharing
from seals.search.runs import find_run
from teams import audit
from teams.api import TeamView
from teams.models import Action


class SealEvidence(TeamView):
    @extend_schema(responses=OpenApiTypes.OBJECT)
    def get(self, request: Request, id: str) -> HttpResponse:
        """The seal's log entries, each with its record and its inclusion proof, in an envelope signed by the log."""
        run = find_run(self.team, id)
        document = proofs.evidence_of(run).document
        self.record_download(run.seal_id, "the log proof")
        return HttpResponse(document, content_type="application/json")


class SealBundle(TeamView):
    @extend_schema(responses={(200, bundle.MEDIA_TYPE): OpenApiTypes.BINARY})
    def get(self, request: Request, id: str) -> StreamingHttpResponse:
        """The seal, its files and its evidence in one file, which `sealcase verify` checks offline."""
        run = find_run(self.team, id)
        response = proofs.bundle_response(run)
        self.record_download(run.seal_id, "the bundle")
        return response


class SharedBundle(APIView):
    @extend_schema(
        auth=[{"token": []}],  # type: ignore[list-item]  # It goes into the document as it is.
        responses={(200, bundle.MEDIA_TYPE): OpenApiTypes.BINARY},
    )
    def get(self, request: Request) -> StreamingHttpResponse:
        """The bundle of a shared run. The link's secret takes the place of the token."""
        link = sharing.find(request.headers.get("Authorization", "").removeprefix("Bearer "))
        response = proofs.bundle_response(link.run, with_notes=link.with_notes)
        audit.record(link.team, str(link), Action.DOWNLOADED, link.run.seal_id, "the bundle")
        return response
