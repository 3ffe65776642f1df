"""Names where a run comes from: its repository, branch, agent and models. Runs are found and counted by these."""

from collections.abc import Mapping
from typing import Any

from sealcase.format.source import repository_name

ORIGINS = ("repository", "branch", "agent", "model")
"""Each is a filter of the runs and of the metrics, and a kind of term."""


def asked_in(filters: Mapping[str, Any]) -> dict[str, str]:
    """Picks these filters from validated ones. A repository may be pasted as an address."""
    asked = {name: filters[name] for name in ORIGINS if filters.get(name)}
    if "repository" in asked:
        asked["repository"] = repository_name(asked["repository"]) or asked["repository"]
    return asked
