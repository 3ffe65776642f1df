"""The statements that every upload needs, in plain SQL: the ORM takes longer to build them than they take to run."""

from collections.abc import Iterable
from typing import Any

from django.db import DEFAULT_DB_ALIAS, connection, connections
from django.db.models import Model

from seals.batches import batches


def present(model: type[Model], team_id: int, column: str, values: Iterable[str], where: str = "TRUE") -> set[str]:
    """Those of `values` that a row of this team has in `column`. `where` is SQL, so it must be a constant."""
    found: set[str] = set()
    select = f'SELECT DISTINCT "{column}" FROM "{model._meta.db_table}" WHERE team_id = %s AND {where} AND "{column}"'
    with connection.cursor() as cursor:
        for batch in batches(values):
            cursor.execute(f"{select} IN ({', '.join(['%s'] * len(batch))})", [team_id, *batch])
            found.update(value for (value,) in cursor.fetchall())
    return found


def holds(model: type[Model], **columns: str | int) -> bool:
    return _first("1", model, columns) is not None


def count(model: type[Model], **columns: str | int) -> int:
    return _first("COUNT(*)", model, columns) or 0


def insert(rows: Iterable[Model], *, ignore_conflicts: bool = False) -> None:
    """As `bulk_create` within a transaction, for new rows of one model that need not learn their numbers."""
    database = connections[DEFAULT_DB_ALIAS]
    for batch in batches(rows, 500):
        meta = batch[0]._meta
        fields: list[Any] = [field for field in meta.concrete_fields if field is not meta.auto_field]
        values = [field.get_db_prep_save(field.pre_save(row, True), database) for row in batch for field in fields]
        columns = ", ".join(f'"{field.column}"' for field in fields)
        places = ", ".join([f"({', '.join(['%s'] * len(fields))})"] * len(batch))
        ending = " ON CONFLICT DO NOTHING" * ignore_conflicts
        with database.cursor() as cursor:
            cursor.execute(f'INSERT INTO "{meta.db_table}" ({columns}) VALUES {places}{ending}', values)


def _first(what: str, model: type[Model], columns: dict[str, str | int]) -> int | None:
    where = " AND ".join(f'"{name}" = %s' for name in columns)
    with connection.cursor() as cursor:
        cursor.execute(f'SELECT {what} FROM "{model._meta.db_table}" WHERE {where} LIMIT 1', list(columns.values()))
        row = cursor.fetchone()
    return int(row[0]) if row else None
