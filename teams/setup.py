"""What an operator's first commands need: tables, and a team."""

import fcntl

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.management import CommandError, call_command
from django.db import OperationalError, connection
from django.db.migrations.executor import MigrationExecutor

from teams.models import Team

_MIGRATION_LOCK = int.from_bytes(b"sealcase")


class Unanswered(CommandError):
    """A service is down, or is still starting."""


def migrate() -> None:
    """Bring the tables up to date. Processes that start together take turns, on one machine or on several."""
    with (settings.DATA_DIR / "migrate.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        try:
            connection.ensure_connection()
        except OperationalError as error:
            raise Unanswered(f"The database did not answer: {error}\nCheck SEALCASE_DATABASE_URL.") from None
        _advisory("lock")
        try:
            executor = MigrationExecutor(connection)
            loader = executor.loader
            # An older release would write rows that the newer tables misread.
            for app, name in loader.applied_migrations.keys() - loader.disk_migrations.keys():
                advice = "Upgrade Sealcase, or restore a backup from before the upgrade."
                raise CommandError(f"The database is of a later release: it has migration {app}.{name}.\n{advice}")
            if executor.migration_plan(loader.graph.leaf_nodes()):
                call_command("migrate", interactive=False, verbosity=0)
        finally:
            _advisory("unlock")


def team_named(slug: str) -> Team:
    """Find or make a team."""
    try:
        Team(slug=slug, name=slug).clean_fields()
    except ValidationError:
        raise CommandError(f"{slug!r} can't name a team. Use up to 64 letters, digits, '-' and '_'.") from None
    return Team.objects.get_or_create(slug=slug, defaults={"name": slug})[0]


def _advisory(action: str) -> None:
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute(f"SELECT pg_advisory_{action}(%s)", [_MIGRATION_LOCK])
