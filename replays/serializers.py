"""The bodies of the routes for reruns and their schedule."""

import math
from typing import Any

from rest_framework import serializers

from replays.models import Rerun
from replays.schedule import MAX_BUDGET, MAX_DAYS, MAX_RERUNS


def rerun_json(rerun: Rerun) -> dict[str, Any]:
    """Returns a rerun's report, with what the server knows of its job. `ReportSerializer` describes this."""
    known = {"scheduled": rerun.scheduled, "created_at": rerun.created_at, "finished_at": rerun.finished_at}
    return rerun.report().as_json() | known | {"asked_by": rerun.asked_by or None}


class CauseSerializer(serializers.Serializer[Any]):
    layer = serializers.CharField()
    subject = serializers.CharField()
    message = serializers.CharField()


class OutputSerializer(serializers.Serializer[Any]):
    path = serializers.CharField()
    status = serializers.CharField()
    sealed = serializers.CharField(allow_null=True)
    rerun = serializers.CharField(allow_null=True)
    diff = serializers.CharField(required=False)


class WitnessSerializer(serializers.Serializer[Any]):
    toolchain = serializers.CharField(allow_null=True, help_text="The id of the seal whose system it ran on.")
    from_seal = serializers.ListField(child=serializers.CharField(), help_text="Software that came from the seal.")
    needed_seen_paths = serializers.BooleanField(required=False, help_text="It needed ignored paths to exist.")


class ReportSerializer(serializers.Serializer[Any]):
    """A rerun's report. Until `state` is `done`, it has no verdict."""

    id = serializers.CharField()
    seal = serializers.CharField()
    state = serializers.CharField()
    attempt = serializers.IntegerField()
    verdict = serializers.CharField(allow_null=True)
    exit_code = serializers.IntegerField(allow_null=True)
    isolation = serializers.CharField(allow_null=True)
    system = serializers.CharField(allow_null=True, help_text="`sealed`, `host`, or for a witness `toolchain`.")
    clock = serializers.CharField(allow_null=True, help_text="`today` or `sealed`.")
    witness = WitnessSerializer(allow_null=True)
    stdout = serializers.CharField(allow_null=True)
    masked = serializers.ListField(child=serializers.CharField())
    outputs = OutputSerializer(many=True)
    outputs_left_out = serializers.DictField(child=serializers.IntegerField(), help_text="How many more, by status.")
    causes = CauseSerializer(many=True)
    scheduled = serializers.BooleanField()
    asked_by = serializers.CharField(allow_null=True)
    created_at = serializers.DateTimeField()
    finished_at = serializers.DateTimeField(allow_null=True)


class FiniteField(serializers.FloatField):
    """A number that is neither infinite nor NaN."""

    def to_internal_value(self, data: Any) -> float:
        value = super().to_internal_value(data)
        if not math.isfinite(value):
            self.fail("invalid")
        return value


class ScheduleSerializer(serializers.Serializer[Any]):
    rerun_days = serializers.ListField(
        child=FiniteField(min_value=0, max_value=MAX_DAYS),
        max_length=MAX_RERUNS,
        required=False,
        help_text="Days after a run's files have all arrived. 0 is on arrival; an empty list is never.",
    )
    sample_rate = FiniteField(min_value=0, max_value=1, required=False, help_text="The share of runs that are rerun.")
    daily_budget = serializers.IntegerField(
        min_value=0, max_value=MAX_BUDGET, allow_null=True, required=False, help_text="Scheduled reruns in a UTC day."
    )
    witness_runs = serializers.BooleanField(required=False, help_text="Whether a run that reproduces gets a witness.")

    def validate_rerun_days(self, days: list[float]) -> list[float]:
        return sorted(set(days))

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        # A misspelt name would otherwise answer 200 and change nothing.
        if unknown := self.initial_data.keys() - self.fields.keys():
            raise serializers.ValidationError({unknown.pop()[:100]: f"is none of {', '.join(self.fields)}"})
        return attrs
