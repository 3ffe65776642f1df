"""The routes that hand a run's evidence to an outsider."""

from django.http import HttpResponse, StreamingHttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request

from replays import proofs
from sealcase.store import bundle
from seals.search import find_run
from teams.api import TeamView


class SealEvidence(TeamView):
    @extend_schema(responses=OpenApiTypes.OBJECT)
    def get(self, request: Request, id: str) -> HttpResponse:
        """The seal's log entries, each with its record and its inclusion proof, in an envelope signed by the log."""
        return HttpResponse(proofs.evidence_of(find_run(self.team, id)).document, content_type="application/json")


class SealBundle(TeamView):
    @extend_schema(responses={(200, bundle.MEDIA_TYPE): OpenApiTypes.BINARY})
    def get(self, request: Request, id: str) -> StreamingHttpResponse:
        """The seal, its files and its evidence in one file, which `sealcase verify` checks offline."""
        return proofs.bundle_response(find_run(self.team, id))
