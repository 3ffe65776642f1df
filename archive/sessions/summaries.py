"""Sums sessions up from their runs, and searches them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

from django.db.models import Count, OuterRef, QuerySet, Subquery
from django.urls import reverse

from sealcase_web.words import having_words
from seals.models import AgentSession, AgentText, Run
from seals.search import agent_texts, sessions, terms
from seals.search.runs import among
from teams.models import Team

RUNS_SEARCHED = 500


@dataclass(frozen=True)
class Summary:
    name: str
    url: str
    task: str
    """The first that it was given, or nothing if no turn has one."""
    run_count: int
    """Without the records of its turns."""
    first: Run
    last: Run
    claimed: Run | None
    """The latest run or turn that has a claim."""

    @property
    def agent(self) -> str:
        return self.last.agent or self.first.agent

    @property
    def repository(self) -> str:
        return self.last.repository or self.first.repository


def session_url(team: Team, name: str, run: str = "") -> str:
    """Returns the address of a session's page, at one of its runs if that is given."""
    query = {"run": run} if run else {}
    # Browsers and proxies rewrite dots and slashes in a path, so an unusual id goes into the query.
    if not re.fullmatch(r"[\w-][\w.:@-]*", name, re.ASCII):
        query["id"] = name
        name = "-"
    address = reverse("session", args=[team.slug, name])
    if query:
        address += f"?{urlencode(query)}"
    if run:
        address += f"#run-{run[:12]}"
    return address


def summaries_of(team: Team, listed: Sequence[AgentSession]) -> list[Summary]:
    """Sums up some of a team's sessions, in two queries. One that was purged meanwhile is left out."""
    runs = sessions.in_sessions(team).filter(session=OuterRef("name"))
    tasks = runs.filter(outcome="turn", agent_texts__kind=AgentText.Kind.TASK)
    counts = runs.exclude(outcome="turn").order_by().values("session").annotate(count=Count("pk"))
    facts: Any = AgentSession.objects.filter(pk__in=[session.pk for session in listed]).annotate(
        task=Subquery(tasks.values("agent_texts__text")[:1]),
        run_count=Subquery(counts.values("count")),
        first=Subquery(runs.values("pk")[:1]),
        last=Subquery(runs.reverse().values("pk")[:1]),
        claimed=Subquery(runs.exclude(claim="").reverse().values("pk")[:1]),
    )
    found = [row for row in facts.order_by("-pk") if row.first]
    named = team.runs.in_bulk({pk for row in found for pk in (row.first, row.last, row.claimed) if pk})
    return [
        Summary(
            name=row.name,
            url=session_url(team, row.name),
            task=row.task or "",
            run_count=row.run_count or 0,
            first=named[row.first],
            last=named[row.last],
            claimed=named.get(row.claimed),
        )
        for row in found
    ]


def search(team: Team, query: str) -> tuple[QuerySet[AgentSession], bool]:
    """Returns the sessions with these words in a task, claim or command, or with this id, agent or repository.

    Each of those ways looks at its latest `RUNS_SEARCHED` runs. Also returns whether that left any out.
    """
    ways = [
        having_words(query, "claim_words", "command_words"),
        among(agent_texts.having(team, query, only_commands=False)),
        among(terms.having(team, "agent", query)),
        among(terms.having(team, "repository", query)),
    ]
    names = {terms.fitted(query)}
    is_cut = False
    for way in ways:
        runs = sessions.in_sessions(team).filter(way).order_by("-pk")
        found = list(runs.values_list("session", flat=True)[: RUNS_SEARCHED + 1])
        names.update(found)
        is_cut |= len(found) > RUNS_SEARCHED
    return AgentSession.objects.filter(team=team, name__in=names), is_cut
