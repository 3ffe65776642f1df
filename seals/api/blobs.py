"""The routes for blobs."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

from django.conf import settings
from django.http import StreamingHttpResponse
from django.template.defaultfilters import pluralize
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from sealcase.errors import FormatError
from sealcase.format.digest import parse_digest
from sealcase.store import pack
from sealcase_web.body import Body, json_object
from seals.api.serializers import MAX_FETCHED, DigestsSerializer, FetchSerializer, MissingSerializer, StoredSerializer
from seals.downloads import blob_response, refuse_purged, with_first_read
from seals.ingest import arrival
from seals.storage.reading import TeamBlobs
from seals.storage.writing import store_blob, store_packed
from teams.api import TeamView
from teams.models import Role

_BYTES = "application/octet-stream"
BINARY = {"type": "string", "format": "binary"}
POSTED_PACK = {pack.MEDIA_TYPE: BINARY}


class OneBlob(TeamView):
    @extend_schema(responses={(200, _BYTES): OpenApiTypes.BINARY})
    def get(self, request: Request, sha256: str) -> StreamingHttpResponse:
        """A blob's bytes, checked against their hash on the way out."""
        digest = parse_digest(sha256, "sha256")
        response = blob_response(self.team, digest)
        self.record_download(digest, "a file")
        return response

    @extend_schema(request={_BYTES: BINARY}, responses={201: StoredSerializer, 200: StoredSerializer})
    def put(self, request: Request, sha256: str) -> Response:
        """Store raw bytes under their hash. Sending them again repairs a lost or corrupt copy."""
        digest = parse_digest(sha256, "sha256")
        needed = store_blob(self.team, digest, Body(request, settings.MAX_BLOB_BYTES, "one stored file"))
        arrival.blobs_arrived(self.team, [digest])
        return Response({"stored": int(needed)}, status=201 if needed else 200)


class Missing(TeamView):
    # This and `Fetch` only read. They are POSTs for the sake of their long lists.
    writers = tuple(Role)

    @extend_schema(request=DigestsSerializer, responses=MissingSerializer)
    def post(self, request: Request) -> Response:
        """Which of these blobs the team lacks, counting those found lost or corrupt."""
        body = json_object(request)
        missing = TeamBlobs(self.team).missing(posted_digests(body, arrival.MAX_MISSING))
        if missing and "seal" in body:
            run = self.team.runs.filter(seal_id=parse_digest(body["seal"], "seal")).first()
            if run:
                refuse_purged(run)
                missing = [digest for digest in missing if digest not in run.given_up]
        return Response({"missing": missing})


class Batch(TeamView):
    @extend_schema(request=POSTED_PACK, responses=StoredSerializer)
    def post(self, request: Request) -> Response:
        """Store a pack of small blobs: all of them, or none."""
        stored = store_packed(self.team, posted_pack(request))
        arrival.blobs_arrived(self.team, stored)
        return Response({"stored": len(stored)})


class Fetch(TeamView):
    writers = tuple(Role)

    @extend_schema(request=FetchSerializer, responses={(200, pack.MEDIA_TYPE): OpenApiTypes.BINARY})
    def post(self, request: Request) -> StreamingHttpResponse:
        """A pack of those of these blobs that are held, sound and small. The others are left out."""
        digests = list(dict.fromkeys(posted_digests(json_object(request), MAX_FETCHED)))
        entries = TeamBlobs(self.team).sound_entries(digests)
        if digests:
            self.record_download(digests[0], f"a batch of {len(digests):,} file{pluralize(len(digests))}")
        return StreamingHttpResponse(chain([pack.HEADER], with_first_read(entries)), content_type=pack.MEDIA_TYPE)


def posted_digests(body: dict[str, Any], limit: int) -> list[str]:
    """Reads the list of hashes in a body."""
    digests = body.get("digests")
    if not isinstance(digests, list):
        code = "missing_field" if digests is None else "invalid_field"
        raise FormatError("expected a list of SHA-256 hashes", field="digests", code=code)
    if len(digests) > limit:
        raise FormatError(f"is past the limit of {limit:,} hashes a request", field="digests", code="too_large")
    return [parse_digest(digest, f"digests[{index}]") for index, digest in enumerate(digests)]


def posted_pack(request: Request) -> Iterator[pack.Packed]:
    """Yields the checked blobs of the pack in a body, as far as the limits allow."""
    expanded = 0
    for blob in pack.read_pack(Body(request, settings.MAX_BATCH_BYTES, "a batch").read):
        expanded += len(blob.data)
        if len(blob.data) > settings.MAX_BLOB_BYTES:
            problem = f"is past the limit of {settings.MAX_BLOB_BYTES:,} bytes for one stored file"
            raise FormatError(problem, field=blob.digest, code="too_large")
        if expanded > settings.MAX_BATCH_EXPANDED_BYTES:
            problem = f"the batch expands past the limit of {settings.MAX_BATCH_EXPANDED_BYTES:,} bytes"
            raise FormatError(problem, code="too_large")
        yield blob
