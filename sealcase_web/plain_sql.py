"""Runs the few statements that every posted seal needs, without the ORM.

The ORM takes longer to build these than PostgreSQL takes to run them. With it, `POST /api/v1/seals` and
`POST /api/v1/push` take more than twice the CPU time.
"""

import threading
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from itertools import chain, groupby
from typing import Any, TypeVar

from django.db import DEFAULT_DB_ALIAS, connection, connections
from django.db.models import BooleanField, CharField, ForeignKey, IntegerField, Model, TextField

from sealcase_web.batches import batches

M = TypeVar("M", bound=Model)
V = TypeVar("V", bound=str | int)

_ROWS_AT_ONCE = 500
_ROWS_COPIED_AT_ONCE = 10_000
_MAX_PREPARED_VALUES = 64
_PLAIN_FIELDS = (BooleanField, CharField, ForeignKey, IntegerField, TextField)


def exists(model: type[Model], **equal: str | int) -> bool:
    """Stands for `filter(**equal).exists()`."""
    return bool(_fetch(f"SELECT 1 FROM {model._meta.db_table} WHERE {_where(equal)} LIMIT 1", list(equal.values())))


def present(model: type[Model], column: str, values: Iterable[V], **equal: str | int) -> set[V]:
    """Returns those of `values` that some row of `filter(**equal)` has in `column`."""
    # One look into the index for each value. `IN` would fetch every row of a value that a million runs have, and
    # in a table without statistics yet, every row of the team.
    first_row = f'SELECT 1 FROM {model._meta.db_table} WHERE {_where(equal)} AND "{column}" = asked.value LIMIT 1'
    found: set[V] = set()
    for batch in batches(values):
        asked = ", ".join(["(%s)"] * len(batch))
        query = f"WITH asked(value) AS (VALUES {asked}) SELECT value FROM asked WHERE ({first_row}) IS NOT NULL"
        found.update(value for (value,) in _fetch(query, [*batch, *equal.values()]))
    return found


def first_with_team(model: type[M], **equal: str | int) -> M | None:
    """Stands for `filter(**equal).select_related("team").first()`."""
    database = connections[DEFAULT_DB_ALIAS]
    select, converters = _select_with_team(model, database.vendor)
    rows = _fetch(f"{select} WHERE {_where(equal)} LIMIT 1", list(equal.values()))
    if not rows:
        return None
    values = list(rows[0])
    for position, convert, column in converters:
        values[position] = convert(values[position], column, database)
    own_columns = len(model._meta.concrete_fields)
    row = model.from_db(DEFAULT_DB_ALIAS, [], values[:own_columns])
    relation: Any = model._meta.get_field("team")
    relation.set_cached_value(row, relation.related_model.from_db(DEFAULT_DB_ALIAS, [], values[own_columns:]))
    return row


def insert_one(row: Model) -> None:
    """Stands for `save()` of a new row, which learns its primary key."""
    statement, values = _insert_statement([row])
    ((row.pk,),) = _fetch(f"{statement} RETURNING id", values)
    row._state.adding = False
    row._state.db = DEFAULT_DB_ALIAS


def insert_all(rows: Iterable[Model]) -> None:
    """Stands for a `bulk_create` for each model, within a transaction. The rows don't learn their primary keys."""
    for batch in batches(rows, _ROWS_AT_ONCE):
        inserts = [_insert_statement(list(alike)) for _, alike in groupby(batch, type)]
        if connection.vendor == "postgresql":
            # A round trip costs more than a small insert, and one statement can be planned once for all.
            steps = ", ".join(f"step{number} AS ({statement})" for number, (statement, _) in enumerate(inserts))
            all_values = [value for _, values in inserts for value in values]
            # A seal's document may be among them, and may be large.
            _fetch(f"WITH {steps} SELECT 1", all_values, may_keep=False)
            continue
        with connection.cursor() as cursor:
            for insert in inserts:
                cursor.execute(*insert)


def insert_absent(rows: Iterable[Model]) -> int:
    """Stands for `bulk_create(ignore_conflicts=True)`, but also returns how many of the rows went in."""
    inserted = 0
    for batch in batches(rows, _ROWS_AT_ONCE):
        statement, values = _insert_statement(batch)
        inserted += len(_fetch(f"{statement} ON CONFLICT DO NOTHING RETURNING 1", values))
    return inserted


def insert_values(model: type[Model], columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Stands for `bulk_create`, without an object for each row. Values must be numbers, texts or dates."""
    table = model._meta.db_table
    names = ", ".join(f'"{column}"' for column in columns)
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            # psycopg takes longer to find the placeholders of a long INSERT than PostgreSQL takes to run it.
            for batch in batches(rows, _ROWS_COPIED_AT_ONCE):
                with connection.wrap_database_errors, cursor.copy(f"COPY {table} ({names}) FROM STDIN") as copy:
                    for row in batch:
                        copy.write_row(row)
            return
        for batch in batches(rows, _ROWS_AT_ONCE):
            placeholders = ", ".join([_placeholders(columns)] * len(batch))
            cursor.execute(f"INSERT INTO {table} ({names}) VALUES {placeholders}", list(chain(*batch)))


def _insert_statement(rows: Sequence[Model]) -> tuple[str, list[Any]]:
    database = connections[DEFAULT_DB_ALIAS]
    start, fields = _insert_start(type(rows[0]))
    values = [
        getattr(row, field.attname) if is_plain else field.get_db_prep_save(field.pre_save(row, True), database)
        for row in rows
        for field, is_plain in fields
    ]
    placeholders = ", ".join([_placeholders(fields)] * len(rows))
    return f"{start} VALUES {placeholders}", values


@cache
def _insert_start(model: type[Model]) -> tuple[str, list[tuple[Any, bool]]]:
    """Returns a model's INSERT up to its values, and for each field whether the database takes its value as it is."""
    meta = model._meta
    fields: list[Any] = [field for field in meta.concrete_fields if field is not meta.auto_field]
    columns = ", ".join(f'"{field.column}"' for field in fields)
    return f"INSERT INTO {meta.db_table} ({columns})", [(field, isinstance(field, _PLAIN_FIELDS)) for field in fields]


@cache
def _select_with_team(model: type[Model], vendor: str) -> tuple[str, list[tuple[int, Any, Any]]]:
    """Has the ORM build the SELECT once for each kind of database, with what turns its values into Python's."""
    compiler: Any = model._base_manager.select_related("team").query.get_compiler(DEFAULT_DB_ALIAS)
    select, _ = compiler.as_sql()
    by_position = compiler.get_converters([column for column, *_ in compiler.select])
    converters = [(position, step, column) for position, (steps, column) in by_position.items() for step in steps]
    return select, converters


def _fetch(statement: str, values: Sequence[Any], *, may_keep: bool = True) -> list[Any]:
    """`may_keep` lets the cursor stay for the next time, and with it the values."""
    database = connections[DEFAULT_DB_ALIAS]
    # A plan that was kept from when a table was small would be very slow for a long list.
    if database.vendor != "postgresql" or len(values) > _MAX_PREPARED_VALUES:
        with database.cursor() as cursor:
            cursor.execute(statement, values)
            return list(cursor.fetchall())
    database.close_if_health_check_failed()
    database.ensure_connection()
    open_cursor = _kept.cursor if may_keep else _preparing_cursor
    with database.wrap_database_errors:
        own_cursor, statement = open_cursor(database.connection, statement)
        database.make_cursor(own_cursor).execute(statement, values)
        return list(own_cursor.fetchall())


def _preparing_cursor(psycopg_connection: Any, statement: str) -> tuple[Any, str]:
    """Opens a cursor whose statement PostgreSQL plans once. Django's own spells the values into the text."""
    # psycopg is slow to import, and a server on SQLite never needs it.
    from psycopg import Cursor

    return Cursor(psycopg_connection), statement


class _KeptCursors(threading.local):
    """A cursor that is given the very same string again need not work out its values' types anew.

    Each thread keeps its own, since a cursor holds its connection open.
    """

    def __init__(self) -> None:
        self.cursor = lru_cache(maxsize=32)(_preparing_cursor)


_kept = _KeptCursors()


def _where(equal: Iterable[str]) -> str:
    return " AND ".join(f'"{column}" = %s' for column in equal)


def _placeholders(items: Sequence[object]) -> str:
    return f"({', '.join(['%s'] * len(items))})"
