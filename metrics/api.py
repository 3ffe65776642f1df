"""The route for a team's metrics."""

from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from metrics.ages import by_age
from metrics.breakdowns import break_down
from metrics.definitions import COUNTS, METRICS
from metrics.gauges import target_of
from metrics.ranking import rank_causes
from metrics.summary import DEFAULT_DAYS, MAX_DAYS, Summary, Window, summarise
from sealcase_web.body import validated
from sealcase_web.schema import warnings_field
from seals.search.origins import ORIGINS
from seals.search.runs import MAX_LABEL, origin_fields
from teams.api import TeamView

_SHARES = 1000


class WindowQuery(serializers.Serializer[Any]):
    """Reads a window from the API's parameters."""

    def get_fields(self) -> dict[str, Any]:
        # `from` can't name an attribute.
        return {
            "from": serializers.DateField(required=False, help_text="The first UTC day that counts."),
            "to": serializers.DateField(required=False, help_text="The last UTC day that counts. Default: today."),
            "days": serializers.IntegerField(
                default=DEFAULT_DAYS, min_value=1, max_value=MAX_DAYS, help_text="The window's length, without `from`."
            ),
            "label": serializers.CharField(
                default="", max_length=MAX_LABEL, help_text="Only runs with this `key=value`."
            ),
            **origin_fields(),
        }


class BreakdownQuery(serializers.Serializer[Any]):
    by = serializers.ChoiceField(ORIGINS, required=False, help_text="What `breakdown` splits the runs by.")


class ReadingSerializer(serializers.Serializer[Any]):
    value = serializers.FloatField(allow_null=True, help_text="Null when there is nothing to count.")
    numerator = serializers.IntegerField()
    denominator = serializers.IntegerField()


class RankedSerializer(serializers.Serializer[Any]):
    cause = serializers.CharField()
    count = serializers.IntegerField()
    headline = serializers.CharField()
    fix = serializers.CharField()


class AgeSerializer(serializers.Serializer[Any]):
    days = serializers.FloatField(help_text="A day of the team's schedule.")
    replay_success_rate = ReadingSerializer()
    rerun_delta_rate = ReadingSerializer()
    counts = serializers.DictField(child=serializers.IntegerField(), help_text="The reruns of each verdict.")


class ShareSerializer(serializers.Serializer[Any]):
    def get_fields(self) -> dict[str, Any]:
        return {
            "value": serializers.CharField(allow_null=True, help_text="Null for the runs whose seals don't say."),
            **{metric.name: ReadingSerializer() for metric in METRICS},
            "counts": serializers.DictField(child=serializers.IntegerField()),
        }


class MetricsSerializer(serializers.Serializer[Any]):
    def get_fields(self) -> dict[str, Any]:
        return {
            **{metric.name: ReadingSerializer(help_text=f"{metric.title}.") for metric in METRICS},
            "from": serializers.DateField(),
            "to": serializers.DateField(),
            "counts": serializers.DictField(child=serializers.IntegerField(), help_text=", ".join(COUNTS)),
            "targets": serializers.DictField(child=serializers.FloatField()),
            "causes": RankedSerializer(many=True, help_text="The most frequent first."),
            "by_age": AgeSerializer(many=True, help_text="One entry for each day of the team's schedule."),
            "breakdown": ShareSerializer(many=True, required=False, help_text=f"With `by`: the {_SHARES:,} largest."),
            "warnings": warnings_field(),
        }


class Metrics(TeamView):
    queries = (WindowQuery, BreakdownQuery)

    @extend_schema(parameters=[WindowQuery, BreakdownQuery], responses=MetricsSerializer)
    def get(self, request: Request, team: str) -> Response:
        """The four metrics over whole UTC days, both ends included."""
        asked = validated(WindowQuery, request.GET) | validated(BreakdownQuery, request.GET)
        window = Window.of(asked).among([self.team])
        summary = summarise(self.team, window)
        answer = _figures_of(summary) | {"from": window.first, "to": window.last}
        answer["targets"] = {metric.name: target_of(self.team, metric) for metric in METRICS}
        answer["causes"] = rank_causes([self.team], window, 50, by_part=True)
        answer["by_age"] = by_age([self.team], window)[self.team]
        if asked.get("by"):
            shares = break_down(self.team, window, asked["by"], _SHARES).shares
            answer["breakdown"] = [_figures_of(share.summary) | {"value": share.value or None} for share in shares]
        answer["warnings"] = window.warnings
        return Response(MetricsSerializer(answer).data)


def _figures_of(summary: Summary) -> dict[str, Any]:
    return {**{reading.metric.name: reading for reading in summary.readings}, "counts": summary.counts}
