"""The route for one session."""

from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from archive.sessions.summaries import summaries_of
from sealcase_web.body import validated
from sealcase_web.paging import PageQuery
from sealcase_web.problems import not_found
from seals import keys
from seals.api.serializers import RunSerializer
from seals.models import CLAIM_CHECKS
from seals.search import sessions
from teams.api import TeamView


class SessionQuery(PageQuery):
    id = serializers.CharField(
        required=False, trim_whitespace=False, help_text="Takes the place of an id that a path can't hold."
    )
    limit = serializers.IntegerField(default=500, min_value=1, max_value=500)


class SessionSerializer(serializers.Serializer[Any]):
    id = serializers.CharField()
    url = serializers.CharField()
    agent = serializers.CharField(allow_null=True)
    repository = serializers.CharField(allow_null=True)
    task = serializers.CharField(allow_null=True, help_text="The start of its first task.")
    claim_check = serializers.ChoiceField(CLAIM_CHECKS, allow_null=True, help_text="Of its latest claim.")
    runs = RunSerializer(many=True, help_text="The first to finish first. A turn's record has the `outcome` `turn`.")
    next = serializers.CharField(allow_null=True, help_text="The address of the later runs.")


class OneSession(TeamView):
    queries = (SessionQuery,)

    @extend_schema(parameters=[SessionQuery], responses=SessionSerializer)
    def get(self, request: Request, id: str) -> Response:
        """One session, with its runs in order."""
        asked = validated(SessionQuery, request.GET)
        session = sessions.find_session(self.team, asked.get("id", id))
        summary = next(iter(summaries_of(self.team, [session])), None)
        if summary is None:
            raise not_found("session")
        runs = keys.with_key_state(sessions.runs_of(self.team, session.name))
        last_seen = self.team.runs.filter(pk=asked.get("cursor", 0)).first()
        if last_seen:
            runs = runs.filter(finished_at__gte=last_seen.finished_at)
            runs = runs.exclude(finished_at=last_seen.finished_at, pk__lte=last_seen.pk)
        limit = asked["limit"]
        found = list(runs[: limit + 1])
        later = None
        if len(found) > limit:
            following = request.GET.copy()
            following["cursor"] = str(found[limit - 1].pk)
            later = request.build_absolute_uri(f"?{following.urlencode()}")
        answer = {
            "id": summary.name,
            "url": request.build_absolute_uri(summary.url),
            "agent": summary.agent or None,
            "repository": summary.repository or None,
            "task": summary.task or None,
            "claim_check": summary.claimed.claim_check if summary.claimed else None,
            "runs": found[:limit],
            "next": later,
        }
        return Response(SessionSerializer(answer, context={"request": request}).data)
