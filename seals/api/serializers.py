"""The bodies of the routes for seals and blobs. Most serve only to describe them in the OpenAPI document."""

from typing import Any

from rest_framework import serializers

from seals.conclusions import MAX_NOTE, RESOLUTIONS
from seals.ingest.arrival import MAX_MISSING
from seals.models import CLAIM_CHECKS, Run
from seals.search.runs import DigestField

MAX_FETCHED = 1000

# A row has an empty text where the API has null.
_OPTIONAL_TEXT = ("claim", "claim_reason", "hostname", "git_head", "last_verdict", "why_not_rerunnable")


class RunSerializer(serializers.ModelSerializer[Run]):
    id = serializers.CharField(source="seal_id")
    url = serializers.SerializerMethodField()
    trust = serializers.CharField()
    witness = serializers.CharField(
        source="witness_state",
        allow_null=True,
        help_text="Its latest witness's verdict; `qualified` if that took software from the seal; or `revoked`.",
    )
    snapshot_lacks = serializers.ListField(child=serializers.CharField())
    source = serializers.SerializerMethodField(help_text="`{repository, branch, pull_request}`.")  # type: ignore[assignment]
    session = serializers.SerializerMethodField(help_text="`{id, agent}`.")
    models = serializers.ListField(source="model_names", child=serializers.CharField())

    class Meta:
        model = Run
        fields = (
            *("id", "url", "kind", "claim", "command", "labels", "hostname", "git_head", "dirty", "exit_code"),
            *("outcome", "source", "session", "models"),
            *("conclusion", "flaky", "trust", "witness", "last_verdict", "snapshot_lacks", "why_not_rerunnable"),
            *("claim_check", "claim_reason"),
            *("day", "finished_at", "received_at", "complete_at", "next_rerun_at", "purged_at"),
        )
        extra_kwargs = {name: {"allow_null": True} for name in _OPTIONAL_TEXT}

    def get_url(self, run: Run) -> str:
        return str(self.context["request"].build_absolute_uri(run.get_absolute_url()))

    def get_source(self, run: Run) -> dict[str, Any] | None:
        return _known(repository=run.repository, branch=run.branch, pull_request=run.pull_request)

    def get_session(self, run: Run) -> dict[str, Any] | None:
        return _known(id=run.session, agent=run.agent)

    def to_representation(self, instance: Run) -> dict[str, Any]:
        return {name: None if value == "" else value for name, value in super().to_representation(instance).items()}


def _known(**fields: Any) -> dict[str, Any] | None:
    """Returns the fields with null for each empty one, or null if all are empty."""
    if not any(fields.values()):
        return None
    return {name: value or None for name, value in fields.items()}


class SealSerializer(serializers.Serializer[Any]):
    """The predicate, or the plain JSON as it was sent, and these fields."""

    id = serializers.CharField()
    conclusion = serializers.CharField()
    claim_check = serializers.ChoiceField(CLAIM_CHECKS)
    claim_reason = serializers.CharField(allow_null=True)
    trust = serializers.CharField()
    flaky = serializers.BooleanField()
    sealcase = RunSerializer(help_text="What the server knows of the run.")
    normalised = serializers.DictField(required=False, help_text="How a plain seal or receipt was read.")


class ResolutionSerializer(serializers.Serializer[Any]):
    conclusion = serializers.ChoiceField([conclusion.value for conclusion in RESOLUTIONS])
    note = serializers.CharField(max_length=MAX_NOTE)
    version = serializers.CharField(
        required=False,
        write_only=True,
        help_text="The run's `sealcase.version`. If that has changed, the answer is 409.",
    )
    resolved_by = serializers.CharField(read_only=True)
    resolved_at = serializers.DateTimeField(read_only=True)


class PostedSerializer(serializers.Serializer[Any]):
    id = serializers.CharField()
    url = serializers.CharField()
    missing = serializers.ListField(child=serializers.CharField(), max_length=MAX_MISSING)


class DigestsSerializer(serializers.Serializer[Any]):
    digests = serializers.ListField(child=DigestField(), max_length=MAX_MISSING)
    seal = DigestField(required=False, help_text="The seal that needs them. What was purged of it is not asked for.")


class FetchSerializer(serializers.Serializer[Any]):
    digests = serializers.ListField(child=DigestField(), max_length=MAX_FETCHED)


class MissingSerializer(serializers.Serializer[Any]):
    missing = serializers.ListField(child=serializers.CharField())


class StoredSerializer(serializers.Serializer[Any]):
    stored = serializers.IntegerField(help_text="How many of the blobs the team lacked.")


class UploadSerializer(MissingSerializer):
    upload = serializers.CharField(allow_null=True, help_text="Its id, or null if the team holds the blob already.")


class PushedSerializer(PostedSerializer, StoredSerializer):
    pass
