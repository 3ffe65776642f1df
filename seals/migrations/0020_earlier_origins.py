"""Notes the models of earlier runs, and any source or session that a plain seal or receipt stated."""

from contextlib import suppress
from typing import Any

from django.db import migrations
from django.db.models import Q

from sealcase.errors import FormatError
from sealcase.format.documents.parse import parse_seal
from seals.ingest.rows import origin_columns
from seals.search.terms import origin_terms

_AT_ONCE = 200


def note_origins(apps: Any, editor: Any) -> None:
    run_table = apps.get_model("seals", "Run")
    term = apps.get_model("seals", "Term")
    documents = apps.get_model("seals", "Document").objects.filter(~Q(run__kind="signed") | ~Q(run__recording=""))
    rows = documents.order_by("pk").values_list("pk", "run__team", "run__seal_id", "body")
    after = 0
    while batch := list(rows.filter(pk__gt=after)[:_AT_ONCE]):
        after = batch[-1][0]
        for pk, team, seal_id, body in batch:
            # A damaged seal says nothing, and `fsck` names it.
            with suppress(FormatError):
                seal = parse_seal(bytes(body), 1 << 30)
                columns = origin_columns(seal.predicate)
                if seal.id == seal_id and any(columns.values()):
                    run_table.objects.filter(pk=pk).update(**columns)
                    terms = origin_terms(run_table(**columns))
                    term.objects.bulk_create(term(run_id=pk, team_id=team, kind=k, text=text) for k, text in terms)


class Migration(migrations.Migration):
    dependencies = [("seals", "0019_origins")]
    operations = [migrations.RunPython(note_origins, migrations.RunPython.noop)]
