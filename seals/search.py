"""Find a team's runs: one by its id, or many by the filters that the API and the run list share."""

import re
from typing import Any

from django.db.models import Q, QuerySet
from django.http import QueryDict
from rest_framework import serializers

from sealcase.errors import FormatError
from sealcase.format.digest import parse_digest
from seals import keys, lineage
from seals.models import Conclusion, Run
from teams.models import Team
from teams.problems import Problem, not_found


class DigestField(serializers.CharField):
    def to_internal_value(self, data: Any) -> str:
        try:
            return parse_digest(data)
        except FormatError as error:
            raise serializers.ValidationError(error.problem) from None


class RunQuery(serializers.Serializer[Any]):
    q = serializers.CharField(
        required=False, max_length=500, help_text="Text in the claim or command, the start of an id, or a file's hash."
    )
    conclusion = serializers.ChoiceField(Conclusion.choices, required=False)
    content = DigestField(required=False, help_text="Runs that left a workspace with this content digest.")
    git_head = serializers.CharField(required=False, max_length=64, help_text="Runs made on this commit.")
    made = DigestField(required=False, help_text="Runs that wrote a file with this SHA-256.")
    read = DigestField(required=False, help_text="Runs that read a file with this SHA-256.")


def find_run(team: Team, name: str) -> Run:
    """The run with this id, or with the only id that starts so."""
    prefix = _hex(name)
    found = list(team.runs.filter(_starting(prefix))[:2]) if prefix else []
    if not found:
        raise not_found("seal")
    if len(found) > 1:
        raise Problem(409, "ambiguous_id", f"Several seals start with {prefix}. Give more digits.", field="id")
    return found[0]


def find_runs(team: Team, parameters: QueryDict) -> QuerySet[Run]:
    query = RunQuery(data=parameters)
    query.is_valid(raise_exception=True)
    wanted, runs = query.validated_data, keys.with_key_standing(team.runs.all())
    runs = runs.filter(**{name: wanted[name] for name in ("content", "git_head") if wanted.get(name)})
    if conclusion := wanted.get("conclusion"):
        runs = runs.filter(conclusion=conclusion)
    if digest := wanted.get("made"):
        runs = runs.filter(pk__in=lineage.makers(team, digest))
    if digest := wanted.get("read"):
        runs = runs.filter(pk__in=lineage.readers(team, digest))
    if text := wanted.get("q"):
        prefix = _hex(text)
        if prefix and len(prefix) == 64:
            # A union uses each part's index, where OR would test every run.
            named = team.runs.filter(seal_id=prefix).values_list("pk", flat=True)
            return runs.filter(pk__in=named.union(lineage.makers(team, prefix), lineage.readers(team, prefix)))
        mentions = Q(claim__icontains=text) | Q(command__icontains=text)
        runs = runs.filter(mentions | _starting(prefix) if prefix else mentions)
    return runs


def _hex(text: str) -> str | None:
    match = re.fullmatch(r"(?:sha256:)?([0-9a-f]{4,64})", text.lower())
    return match[1] if match else None


def _starting(prefix: str) -> Q:
    # Unlike LIKE, a range uses the index under any collation.
    return Q(seal_id__range=(prefix.ljust(64, "0"), prefix.ljust(64, "f")))
