"""The questions that every upload asks. They are plain SQL, since the ORM builds them slower than they run."""

from collections.abc import Iterable

from django.db import connection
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


def _first(what: str, model: type[Model], columns: dict[str, str | int]) -> int | None:
    where = " AND ".join(f'"{name}" = %s' for name in columns)
    with connection.cursor() as cursor:
        cursor.execute(f'SELECT {what} FROM "{model._meta.db_table}" WHERE {where} LIMIT 1', list(columns.values()))
        row = cursor.fetchone()
    return int(row[0]) if row else None
