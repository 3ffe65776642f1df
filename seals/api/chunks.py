"""The routes by which a very large blob travels in chunks."""

import gc
from collections.abc import Iterator
from itertools import chain, count

import msgspec
from django.conf import settings
from django.http import HttpResponse, StreamingHttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from sealcase.format.digest import parse_digest
from sealcase.store import chunk_list, pack
from sealcase_web.body import Body, json_object
from sealcase_web.problems import not_found
from seals.api.blobs import BINARY, POSTED_PACK, posted_digests, posted_pack
from seals.api.serializers import MAX_FETCHED, FetchSerializer, StoredSerializer, UploadSerializer
from seals.downloads import with_first_read
from seals.ingest import arrival
from seals.models import ChunkList
from seals.storage import uploads
from seals.storage.chunks import TeamChunks, listed_in
from seals.storage.reading import TeamBlobs
from teams.api import TeamView
from teams.models import Role, Team

_JSON_LINES = "application/x-ndjson"
_BATCHES_BETWEEN_COLLECTIONS = 8

_batches_taken = count(1)


class ListOfChunks(TeamView):
    @extend_schema(responses={(200, chunk_list.MEDIA_TYPE): OpenApiTypes.BINARY})
    def get(self, request: Request, sha256: str) -> HttpResponse:
        """The list of a blob's chunks, if it is kept by the chunk."""
        found = _list_of(self.team, sha256)
        self.record_download(found.digest, "a file, by the chunk")
        return HttpResponse(bytes(found.body), content_type=chunk_list.MEDIA_TYPE)


class FetchChunks(TeamView):
    # This only reads. It is a POST for the sake of its long list.
    writers = tuple(Role)

    @extend_schema(request=FetchSerializer, responses={(200, pack.MEDIA_TYPE): OpenApiTypes.BINARY})
    def post(self, request: Request, sha256: str) -> StreamingHttpResponse:
        """A pack of those of these chunks that are this blob's, and sound. The others are left out."""
        found = _list_of(self.team, sha256)
        asked = set(posted_digests(json_object(request), MAX_FETCHED))
        digests = asked.intersection(chunk.digest for chunk in listed_in(found))
        entries = TeamChunks(self.team).sound_entries(digests)
        self.record_download(found.digest, f"{len(digests):,} chunks of a file")
        return StreamingHttpResponse(chain([pack.HEADER], with_first_read(entries)), content_type=pack.MEDIA_TYPE)


class Uploads(TeamView):
    @extend_schema(request={chunk_list.MEDIA_TYPE: BINARY}, responses=UploadSerializer)
    def post(self, request: Request, sha256: str) -> Response:
        """Begin or resume a blob's upload, given the list of its chunks. The answer names the chunks to send."""
        digest = parse_digest(sha256, "sha256")
        body = b"".join(Body(request, chunk_list.longest_list(settings.MAX_BLOB_BYTES), "a list of chunks"))
        if not TeamBlobs(self.team).missing([digest]):
            return Response({"upload": None, "missing": []})
        upload, missing = uploads.begin(self.team, digest, body)
        return Response({"upload": upload.key, "missing": missing})


class UploadChunks(TeamView):
    @extend_schema(request=POSTED_PACK, responses=StoredSerializer)
    def post(self, request: Request, id: str) -> Response:
        """Store a pack of an upload's chunks: all of them, or none."""
        upload = uploads.find_upload(self.team, id)
        # Answered requests wait for Python's collector, which counts objects and so overlooks their large buffers.
        if next(_batches_taken) % _BATCHES_BETWEEN_COLLECTIONS == 0:
            gc.collect()
        return Response({"stored": uploads.store_chunks(upload, posted_pack(request))})


class Finish(TeamView):
    @extend_schema(request=None, responses={(200, _JSON_LINES): OpenApiTypes.BINARY})
    def post(self, request: Request, id: str) -> StreamingHttpResponse:
        """Check that an upload's chunks make its blob, which is then held.

        Lines of `{"state", "checked"}` come as the check goes on. The state is `checking` in all but the last, where it
        is `held`, `incomplete` or `digest_mismatch`.
        """
        lines = _finishing(uploads.find_upload(self.team, id))
        # nginx would otherwise hold the lines back, and the client would time out.
        headers = {"X-Accel-Buffering": "no"}
        return StreamingHttpResponse(with_first_read(lines), content_type=_JSON_LINES, headers=headers)


def _finishing(upload: ChunkList) -> Iterator[bytes]:
    for check in uploads.finish(upload):
        if check.state == "held":
            arrival.blobs_arrived(upload.team, [upload.digest])
        yield msgspec.json.encode(check) + b"\n"


def _list_of(team: Team, sha256: str) -> ChunkList:
    for blob in TeamBlobs(team).find([parse_digest(sha256, "sha256")]):
        found = TeamChunks(team).list_of(blob)
        if found:
            return found
    raise not_found("list of chunks")
