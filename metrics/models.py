from django.db import models

from teams.models import Team


class Tally(models.Model):
    """What one block of a team's runs adds to one day. It can always be counted again; see `metrics.tallies`."""

    team = models.ForeignKey(Team, models.CASCADE, related_name="tallies", db_index=False)
    block = models.BigIntegerField()
    day = models.DateField()

    runs = models.IntegerField(default=0)
    covered = models.IntegerField(default=0)
    late = models.IntegerField(default=0)
    never_rerun = models.IntegerField(default=0)
    needs_reverification = models.IntegerField(default=0)
    artifacts = models.BigIntegerField(default=0)
    unmatched = models.BigIntegerField(default=0)
    reproduced = models.IntegerField(default=0)
    changed = models.IntegerField(default=0)
    failed = models.IntegerField(default=0)
    blocked = models.IntegerField(default=0)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["team", "block", "day"], name="one_tally")]
        indexes = [models.Index(fields=["team", "day"], name="tally_day")]
