"""Lists the sessions that earlier plain seals stated, and indexes the words of agents' commands."""

from typing import Any

from django.db import migrations
from django.db.models import Min

from sealcase_web.batches import batches
from sealcase_web.words import add_trigram_indexes


def list_sessions(apps: Any, editor: Any) -> None:
    session = apps.get_model("seals", "AgentSession")
    named = apps.get_model("seals", "Run").objects.exclude(session="").values_list("team", "session")
    for batch in batches(named.annotate(first=Min("pk")).order_by("first")):
        session.objects.bulk_create(session(team_id=team, name=name) for team, name, _ in batch)


def add_index(apps: Any, editor: Any) -> None:
    add_trigram_indexes(editor, "seals_agenttext", ["words"])


class Migration(migrations.Migration):
    dependencies = [("seals", "0022_sessions")]
    # PostgreSQL refuses a new index after rows were written in the same transaction.
    operations = [
        migrations.RunPython(add_index, migrations.RunPython.noop),
        migrations.RunPython(list_sessions, migrations.RunPython.noop),
    ]
