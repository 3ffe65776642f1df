"""Finds a team's runs: one by its id, or many by the filters that the API and the run list share."""

import re
from collections.abc import Callable, Iterator, Mapping
from functools import reduce
from itertools import product
from operator import or_
from typing import Any

from django.core.exceptions import ValidationError
from django.db.models import Q, QuerySet
from django.http import HttpRequest
from rest_framework import serializers

from sealcase.errors import FormatError
from sealcase.format.digest import parse_digest
from sealcase_web.hashes import SHORTEST, pasted_hash, span_of
from sealcase_web.paging import Page, page_of
from sealcase_web.problems import Problem, not_found
from sealcase_web.words import having_words
from seals import keys
from seals.models import CLAIM_CHECKS, Conclusion, Run
from seals.search import agent_texts, labels, lineage, origins, packages, terms
from teams.models import Team

TRUST_LEVELS = ("unsigned", "signed", "witnessed")

# The lengths of filters, for the API's serializer and for the pages' forms.
MAX_TEXT = 500
MAX_COMMIT = 64
MAX_PACKAGE = 400
MAX_LABEL = 2000

_LOOKUPS = {
    "conclusion": "conclusion",
    "claim_check": "claim_check",
    "content": "content",
    "git_head": "git_head",
    "from": "day__gte",
    "to": "day__lte",
}
_FEW = 2000


class DigestField(serializers.CharField):
    """Takes a SHA-256 hash in either case, with or without `sha256:`."""

    def to_internal_value(self, data: Any) -> str:
        try:
            return parse_digest(data)
        except FormatError as error:
            raise serializers.ValidationError(error.problem) from None


def file_hash(text: str) -> str:
    """Reads a file's hash or its start, as it is pasted. Raises `ValueError` for anything else."""
    digits = pasted_hash(text)
    if len(digits) < SHORTEST:
        raise ValueError(f"Give a SHA-256 hash of 64 hex digits, or at least its first {SHORTEST}.")
    return digits


def checked_by(read: Callable[[str], object]) -> list[Callable[[str], None]]:
    """Returns the validators of a field, in a form or a serializer, whose text `read` must be able to read."""

    def validate(text: str) -> None:
        try:
            read(text)
        except ValueError as error:
            raise ValidationError(str(error)) from None

    return [validate]


def origin_fields() -> dict[str, Any]:
    """Returns the API's fields for `ORIGINS`."""
    return {
        name: serializers.CharField(required=False, max_length=MAX_TEXT, help_text=f"Only runs with this {name}.")
        for name in origins.ORIGINS
    }


class RunQuery(serializers.Serializer[Any]):
    """Reads the API's filters. The run list reads the same ones with `RunSearchForm`."""

    q = serializers.CharField(
        required=False,
        max_length=MAX_TEXT,
        help_text="Words in a claim, task or command, or a hash or its start: of a seal, commit, file or stream.",
    )
    conclusion = serializers.ChoiceField(Conclusion.choices, required=False)
    claim_check = serializers.ChoiceField(CLAIM_CHECKS, required=False)
    content = DigestField(required=False, help_text="Runs that left a workspace with this content digest.")
    git_head = serializers.CharField(required=False, max_length=MAX_COMMIT, help_text="Runs made on this commit.")
    made = serializers.CharField(
        required=False, validators=checked_by(file_hash), help_text="Runs that wrote a file with this SHA-256."
    )
    read = serializers.CharField(
        required=False, validators=checked_by(file_hash), help_text="Runs that read a file with this SHA-256."
    )
    claim = serializers.CharField(required=False, max_length=MAX_TEXT, help_text="Words in the claim.")
    command = serializers.CharField(
        required=False, max_length=MAX_TEXT, help_text="Words in the command, or in one that the run's agent ran."
    )
    commit = serializers.CharField(required=False, max_length=MAX_COMMIT, help_text="A commit's hash, or its start.")
    host = serializers.CharField(required=False, max_length=MAX_TEXT, help_text="A whole host name.")
    package = serializers.CharField(
        required=False,
        max_length=MAX_PACKAGE,
        validators=checked_by(packages.PackageQuery.parse),
        help_text="`pandas`, or with versions as pip takes them: `pandas>=2,<3`.",
    )
    trust = serializers.ChoiceField(TRUST_LEVELS, required=False)
    pull_request = serializers.IntegerField(required=False, min_value=1, help_text="A pull request's number.")
    session = serializers.CharField(required=False, max_length=MAX_TEXT, help_text="A session's id.")

    def get_fields(self) -> dict[str, Any]:
        # `from` can't name an attribute, and a serializer has a `label` of its own.
        return {
            **super().get_fields(),
            **origin_fields(),
            "label": serializers.CharField(required=False, max_length=MAX_LABEL, help_text="`key=value`."),
            "from": serializers.DateField(required=False, help_text="The first UTC day."),
            "to": serializers.DateField(required=False, help_text="The last UTC day."),
        }


class RunSearch:
    """Finds the runs that meet some validated filters. A filter that is empty is left out."""

    def __init__(self, team: Team, filters: Mapping[str, Any]) -> None:
        filters = {name: value for name, value in filters.items() if value}
        filters |= origins.asked_in(filters)
        if "label" in filters:
            filters["label"] = labels.meant([team], filters["label"])
        self.warnings = labels.hints([team], filters.get("label", ""))
        self._runs = keys.with_key_state(team.runs.all()).filter(_meeting(team, filters))
        for kind, text in _terms_asked(filters):
            self._runs = _with_term(self._runs, team, kind, text)
        ways = product(_mentioning(team, filters.get("q", "")), _having_run(team, filters.get("command", "")))
        self._any_of = [mentioning & having_run for mentioning, having_run in ways]
        self._is_dated = "from" in filters or "to" in filters

    def all(self) -> QuerySet[Run]:
        return self._runs.filter(reduce(or_, self._any_of, Q()))

    def page(self, request: HttpRequest) -> Page[Run]:
        """Returns one page of the runs, the last to arrive first."""
        # A search by date lists the last day first, which its index gives without sorting.
        first_by = "day" if self._is_dated else ""
        return page_of(self._runs, request, first_by, any_of=self._any_of)


def find_run(team: Team, name: str) -> Run:
    """Returns the run with this id, or with the only id that starts so."""
    prefix = hash_prefix(name)
    if not prefix:
        raise not_found("seal")
    found = list(_starting_with(team, prefix)[:2])
    if not found:
        raise not_found("seal")
    if len(found) > 1:
        raise Problem(409, "ambiguous_id", f"Several seals start with {prefix}. Give more digits.", field="id")
    return found[0]


def hash_prefix(text: str) -> str:
    """Returns the digits of a hash or of its start, or an empty string if the text is neither."""
    match = re.fullmatch(r"(?:sha256:)?([0-9a-f]{4,64})", text.lower())
    return match[1] if match else ""


def _meeting(team: Team, filters: Mapping[str, Any]) -> Q:
    """Returns the condition that the filters make together, apart from `q`, `command` and those of a term."""
    condition = Q(**{lookup: filters[name] for name, lookup in _LOOKUPS.items() if name in filters})
    condition &= having_words(filters.get("claim", ""), "claim_words")
    if "content" in filters or "git_head" in filters:
        condition &= Q(purged_at=None)
    if "trust" in filters:
        condition &= keys.having_trust(team, filters["trust"])
    if "commit" in filters:
        condition &= among(terms.at_commit(team, filters["commit"].lower()))
    if "package" in filters:
        condition &= among(packages.with_package(team, filters["package"]))
    for name, having in (("made", _having_made), ("read", _having_read)):
        if name in filters:
            digests = lineage.whole_hashes(team, file_hash(filters[name]))
            condition &= reduce(or_, having(team, digests), Q(pk__in=[]))
    return condition


def _terms_asked(filters: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Yields the kind and the text of each term that a run must have."""
    for kind in (terms.LABEL, terms.PULL_REQUEST, terms.SESSION, *origins.ORIGINS):
        if kind in filters:
            yield kind, str(filters[kind])
    if "host" in filters:
        yield terms.HOST, filters["host"].lower()


def _with_term(runs: QuerySet[Run], team: Team, kind: str, text: str) -> QuerySet[Run]:
    few = _if_few(terms.having(team, kind, text))
    if few is not None:
        return runs.filter(pk__in=few)
    # A run has each term once, so a join repeats none. Unlike a subquery, it can give the newest first from its index.
    return runs.filter(terms__team=team, terms__kind=kind, terms__text=terms.fitted(text))


def _mentioning(team: Team, text: str) -> list[Q]:
    """Returns the ways in which a run may match the free text `q`. Any one of them will do."""
    if not text:
        return [Q()]
    ways = [having_words(text, "claim_words", "command_words")]
    ways.append(among(agent_texts.having(team, text, only_commands=False)))
    start = pasted_hash(text)
    if not start:
        return ways
    ways.append(among(_starting_with(team, start).values_list("pk", flat=True)))
    ways.append(among(terms.at_commit(team, start)))
    if len(start) >= SHORTEST:
        ways.append(among(team.runs.filter(content__range=span_of(start), purged_at=None).values_list("pk", flat=True)))
    digests = lineage.whole_hashes(team, start)
    ways += [among(terms.having(team, terms.PART, digest)) for digest in digests]
    return [*ways, *_having_made(team, digests), *_having_read(team, digests)]


def _having_run(team: Team, text: str) -> list[Q]:
    """Returns the ways in which a run may match `command`: by its own, or by one that its agent ran."""
    if not text:
        return [Q()]
    return [having_words(text, "command_words"), among(agent_texts.having(team, text, only_commands=True))]


def _having_made(team: Team, digests: list[str]) -> list[Q]:
    as_files = [among(lineage.makers(team, digest)) for digest in digests]
    return as_files + [among(terms.having(team, terms.OUTPUT, digest)) for digest in digests]


def _having_read(team: Team, digests: list[str]) -> list[Q]:
    as_files = [among(lineage.readers(team, digest)) for digest in digests]
    return as_files + [among(terms.having(team, terms.STDIN, digest)) for digest in digests]


def among(row_numbers: QuerySet[Any, int]) -> Q:
    """Returns the condition that a run has one of these row numbers."""
    few = _if_few(row_numbers)
    return Q(pk__in=row_numbers if few is None else few)


def _if_few(row_numbers: QuerySet[Any, int]) -> list[int] | None:
    # A planner can't tell a rare term from a common one, and would scan the runs for either. So few are spelt out.
    first = list(row_numbers[: _FEW + 1])
    return first if len(first) <= _FEW else None


def _starting_with(team: Team, prefix: str) -> QuerySet[Run]:
    return team.runs.filter(seal_id__range=span_of(prefix))
