"""Keeps the list of a team's sessions, and finds a session's runs."""

from django.db.models import QuerySet

from sealcase_web.problems import not_found
from seals.models import AgentSession, Run
from seals.search.terms import fitted
from teams.models import Team


def note(run: Run) -> None:
    """Lists a run's session, within the transaction that stores the run."""
    if not run.session:
        return
    # The update changes nothing, but it locks the row, so that `forget_if_empty` waits for this run.
    AgentSession.objects.bulk_create(
        [AgentSession(team_id=run.team_id, name=run.session)],
        update_conflicts=True,
        unique_fields=["team", "name"],
        update_fields=["name"],
    )


def is_unlisted(run: Run) -> bool:
    return bool(run.session) and not AgentSession.objects.filter(team=run.team_id, name=run.session).exists()


def forget_if_empty(team: Team, name: str) -> None:
    """Drops a session whose last run was purged, within the transaction of that purge."""
    for session in AgentSession.objects.select_for_update().filter(team=team, name=name):
        if not runs_of(team, name).exists():
            session.delete()


def find_session(team: Team, name: str) -> AgentSession:
    """Returns the session with this id. An id may end in a slash, and so may an address."""
    if "\0" not in name:
        for candidate in (name, name.removesuffix("/")):
            session = AgentSession.objects.filter(team=team, name=fitted(candidate)).first()
            if session:
                return session
    raise not_found("session")


def in_sessions(team: Team) -> QuerySet[Run]:
    """Returns the runs that have a session, in the order in which they finished."""
    # The index leaves the other runs out, and is only used by a query that says so too.
    return team.runs.exclude(session="").order_by("finished_at", "pk")


def runs_of(team: Team, name: str) -> QuerySet[Run]:
    return in_sessions(team).filter(session=name)
