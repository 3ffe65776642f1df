"""Trigram indexes for the search of claims and commands. SQLite, and a PostgreSQL without `pg_trgm`, scan instead."""

import logging

from django.apps.registry import Apps
from django.db import DatabaseError, migrations, transaction
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

COLUMNS = ("claim", "command")


def add_indexes(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    if editor.connection.vendor != "postgresql":
        return
    try:
        with transaction.atomic():
            editor.execute("CREATE EXTENSION IF NOT EXISTS pg_trgm")
    except DatabaseError as error:
        logging.getLogger(__name__).warning("Text search has no index, since pg_trgm can't be added: %s", error)
        return
    for column in COLUMNS:
        # The expression is the one that Django's icontains compares. Every search reads all that is pending.
        editor.execute(
            f"CREATE INDEX run_{column}_text ON seals_run USING gin (UPPER({column}) gin_trgm_ops) "
            "WITH (gin_pending_list_limit = 256)"
        )


def drop_indexes(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    for column in COLUMNS:
        editor.execute(f"DROP INDEX IF EXISTS run_{column}_text")


class Migration(migrations.Migration):
    dependencies = [("seals", "0004_pages")]
    operations = [migrations.RunPython(add_indexes, drop_indexes)]
