"""The tallies behind the board, and the channels and deliveries of alerts."""

import uuid
from urllib.parse import urlsplit

from django.db import models
from django.db.models import Q

from seals.models import Run
from teams.models import Team

ALL_BLOCKS = -1
"""The block whose tallies are the sums of all the others."""


class Detail(models.IntegerChoices):
    """How finely a tally splits the runs. The first two levels each count all of them, so a sum takes only one."""

    NONE = 0
    ORIGIN = 1, "By repository, branch, agent and first model"
    LATER_MODEL = 2, "The same again, for each further model of a run"


class ScopedTally(models.Model):
    """Says which runs a row counts: some of one block's, on one day. `metrics.tallies` can count it again."""

    block = models.BigIntegerField()
    day = models.DateField()
    label = models.CharField(max_length=200, blank=True, help_text="Only runs with this label. Empty for all runs.")
    detail = models.SmallIntegerField(choices=Detail, default=Detail.NONE)
    repository = models.CharField(max_length=200, blank=True, default="")
    branch = models.CharField(max_length=200, blank=True, default="")
    agent = models.CharField(max_length=200, blank=True, default="")
    model = models.CharField(max_length=200, blank=True, default="")

    class Meta:
        abstract = True


class Tally(ScopedTally):
    """Holds the counts behind the four metrics."""

    team = models.ForeignKey(Team, models.CASCADE, related_name="tallies", db_index=False)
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
    claims_supported = models.IntegerField(default=0, db_default=0)
    claims_contradicted = models.IntegerField(default=0, db_default=0)
    claims_unsupported = models.IntegerField(default=0, db_default=0)

    class Meta:
        indexes = [
            models.Index(fields=["team", "block", "label", "detail", "day"], name="tally_in_block"),
            models.Index(fields=["team", "label", "detail", "day"], name="tally_on_day"),
            # The board ranks all of a person's teams. With the counts in the index, it need not fetch a row of theirs.
            models.Index(
                fields=[
                    *("team", "label", "day", "runs", "covered", "late", "never_rerun", "needs_reverification"),
                    *("artifacts", "unmatched", "reproduced", "changed", "failed", "blocked"),
                    *("claims_supported", "claims_contradicted", "claims_unsupported"),
                ],
                name="tally_on_board",
                condition=Q(block=ALL_BLOCKS, detail=Detail.NONE),
            ),
        ]


class CauseTally(ScopedTally):
    """Holds one count by its name: the reruns that a cause spoiled, the runs that have it, or the reruns of an age."""

    team = models.ForeignKey(Team, models.CASCADE, related_name="cause_tallies", db_index=False)
    cause = models.CharField(max_length=200)
    count = models.IntegerField()

    class Meta:
        indexes = [
            models.Index(fields=["team", "block", "label", "detail", "day"], name="cause_in_block"),
            models.Index(fields=["team", "label", "detail", "day"], name="cause_on_day"),
        ]


class Usage(models.Model):
    """Holds what a team stores, as it was last measured."""

    team = models.OneToOneField(Team, models.CASCADE, primary_key=True)
    size = models.BigIntegerField()


class Channel(models.Model):
    """Says where a team's alerts go."""

    class Kind(models.TextChoices):
        WEBHOOK = "webhook"
        EMAIL = "email", "E-mail"

    team = models.ForeignKey(Team, models.CASCADE, related_name="channels")
    kind = models.CharField(max_length=16, choices=Kind)
    name = models.CharField(max_length=100, blank=True, default="", db_default="")
    address = models.CharField(max_length=2000)
    secret = models.CharField(max_length=100, blank=True, help_text="Signs a webhook's messages.")
    of_metrics = models.BooleanField(default=True)
    of_conclusions = models.BooleanField(default=True)
    added_by = models.CharField(max_length=200, blank=True, default="", db_default="")

    def __str__(self) -> str:
        if self.kind == self.Kind.EMAIL:
            return f"{self.name} ({self.address})" if self.name else self.address
        # The path of a webhook is often all that protects it, so it is never shown.
        return f"webhook {self.name or self.pk} at {urlsplit(self.address).hostname}"


class Miss(models.Model):
    """Notes that alerts have called a metric off its target, and not yet back on it."""

    team = models.ForeignKey(Team, models.CASCADE, related_name="misses")
    metric = models.CharField(max_length=64)


class Delivery(models.Model):
    """Holds one alert on its way to one channel, and afterwards its line in the log."""

    class State(models.TextChoices):
        QUEUED = "queued"
        SENT = "sent"
        FAILED = "failed"

    uid = models.UUIDField(default=uuid.uuid4)
    team = models.ForeignKey(Team, models.CASCADE, related_name="deliveries", db_index=False)
    channel = models.ForeignKey(Channel, models.SET_NULL, null=True, related_name="deliveries")
    run = models.ForeignKey(Run, models.CASCADE, null=True, related_name="deliveries", help_text="That it quotes.")
    to = models.CharField(max_length=400)
    headline = models.TextField()
    detail = models.TextField()
    event = models.JSONField()
    created_at = models.DateTimeField()

    state = models.CharField(max_length=16, choices=State, default=State.QUEUED)
    due_at = models.DateTimeField()
    attempts = models.PositiveIntegerField(default=0)
    result = models.TextField(blank=True, help_text="Of the last attempt.")

    class Meta:
        indexes = [
            models.Index(fields=["team", "id"], name="delivery_newest"),
            models.Index(fields=["due_at"], name="delivery_due", condition=Q(state="queued")),
        ]
