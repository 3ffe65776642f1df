"""Remembers the rows that nothing ever deletes, so that a team's next seal need not ask the database for them."""

import threading
from collections.abc import Set

from cachetools import TTLCache
from django.db import transaction
from django.db.models import Model

from sealcase_web import plain_sql
from sealcase_web.plain_sql import V
from teams.models import Team

# Not for long, since an operator may put an earlier database back.
_seen: TTLCache[tuple[object, type[Model], object], bool] = TTLCache(20_000, ttl=10)
_lock = threading.Lock()


def present(model: type[Model], team: Team, column: str, values: Set[V]) -> set[V]:
    """Returns those of the values that one of the team's rows has in this column."""
    with _lock:
        known = {value for value in values if (team.folder, model, value) in _seen}
    found = plain_sql.present(model, column, values - known, team_id=team.pk)

    def remember() -> None:
        with _lock:
            _seen.update({(team.folder, model, value): True for value in found})

    # A transaction may have found its own rows, and may yet be rolled back.
    transaction.on_commit(remember)
    return known | found
