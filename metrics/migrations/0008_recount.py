"""Has every block counted again, now that tallies are also kept by origin and age, and summed over all blocks."""

from typing import Any

from django.db import migrations


def recount(apps: Any, schema_editor: Any) -> None:
    tallies = apps.get_model("metrics", "Tally").objects
    note = apps.get_model("seals", "PendingRecount")
    blocks = tallies.filter(block__gte=0).values_list("team", "block").distinct()
    note.objects.bulk_create([note(team_id=team, block=block) for team, block in blocks], batch_size=500)
    # Only rows that change are added to the sums, so all must be new.
    tallies.all().delete()
    apps.get_model("metrics", "CauseTally").objects.all().delete()


class Migration(migrations.Migration):
    dependencies = [("metrics", "0007_origins"), ("replays", "0005_earlier_ages"), ("seals", "0020_earlier_origins")]
    operations = [migrations.RunPython(recount, recount)]
