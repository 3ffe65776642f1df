"""What kept runs need, and what is left of a run that was purged by hand. See `seals.retention`."""

from django.db import models

from seals.models.runs import Run
from teams.models import TeamRow


class Need(TeamRow):
    """Says that a run, a folder or a slice needs a blob, a folder or a slice. See `seals.retention.needs`."""

    holder = models.CharField(max_length=64)
    needed = models.CharField(max_length=64)

    class Meta:
        indexes = [
            models.Index(fields=["team", "holder"], name="need_holder"),
            models.Index(fields=["team", "needed"], name="need_needed"),
        ]


class Remains(models.Model):
    """The hashes of a purged run's own files, or of its purged recording, for as long as other runs keep any."""

    run = models.OneToOneField(Run, models.CASCADE, primary_key=True, related_name="remains")
    made = models.JSONField(help_text="Its artifacts, output and recording.")
    had = models.JSONField(help_text="Its workspace and its other inputs.")
    checked_at = models.DateTimeField(null=True, help_text="When a sweep last looked for their keepers.")
    keeper_count = models.PositiveIntegerField(default=0)
    has_more_keepers = models.BooleanField(default=False, db_default=False, help_text="Counting them stopped short.")


class Keeper(models.Model):
    """A kept run that needs some file of a purged one."""

    remains = models.ForeignKey(Remains, models.CASCADE, related_name="keepers")
    run = models.ForeignKey(Run, models.CASCADE, related_name="+")
    of_made = models.BooleanField(help_text="It needs a file that the purged run made.")
