"""Holds what the OpenAPI document says of every route.

The document quotes the docstrings of API methods, views and serializers, so those are written for the API's users.
"""

from functools import cache
from typing import Any

from drf_spectacular.extensions import OpenApiAuthenticationExtension
from drf_spectacular.openapi import AutoSchema
from drf_spectacular.utils import inline_serializer
from rest_framework import serializers

from sealcase_web import problems


class BearerTokenScheme(OpenApiAuthenticationExtension):  # type: ignore[no-untyped-call]
    """Describes `teams.api.BearerToken`. drf-spectacular finds this class by itself."""

    target_class = "teams.api.BearerToken"
    name = "token"

    def get_security_definition(self, auto_schema: AutoSchema) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer"}


class SchemaWithProblems(AutoSchema):
    """Adds the problem document to the answers of every route."""

    def _get_response_bodies(self, direction: Any = "response") -> Any:
        schema = self.resolve_serializer(problems.ProblemSerializer, direction).ref
        problem = {"description": "An RFC 9457 problem document.", "content": {problems.MEDIA_TYPE: {"schema": schema}}}
        return {**super()._get_response_bodies(direction), "default": problem}


def warnings_field() -> serializers.ListField:
    help_text = "Names each parameter that was ignored, and a label that no run has."
    return serializers.ListField(child=serializers.CharField(), required=False, help_text=help_text)


@cache
def page_serializer(item: type[serializers.Serializer[Any]]) -> serializers.Serializer[Any]:
    """Describes a page of `item`s. That of `RunSerializer` is named `RunPage`."""
    name = item.__name__.removesuffix("Serializer")
    return inline_serializer(
        f"{name}Page",
        {"results": item(many=True), "next": serializers.CharField(allow_null=True), "warnings": warnings_field()},
    )


def without_trailing_slashes(endpoints: list[tuple[Any, ...]]) -> list[tuple[Any, ...]]:
    """Lists each route once, though it also answers with a trailing slash."""
    return [endpoint for endpoint in endpoints if not endpoint[0].endswith("/")]
