"""Files each earlier scheduled rerun under the last day of its team's schedule that its run had reached."""

from datetime import timedelta
from typing import Any

from django.db import migrations
from django.db.models import F


def note_ages(apps: Any, editor: Any) -> None:
    reruns = apps.get_model("replays", "Rerun").objects.filter(scheduled=True, age_days=None)
    for team, rerun_days in list(apps.get_model("teams", "Team").objects.values_list("pk", "rerun_days")):
        for days in sorted(rerun_days, reverse=True):
            reached = F("run__complete_at") + timedelta(days=days)
            reruns.filter(team=team, created_at__gte=reached).update(age_days=days)


class Migration(migrations.Migration):
    dependencies = [("replays", "0004_ages")]
    operations = [migrations.RunPython(note_ages, migrations.RunPython.noop)]
