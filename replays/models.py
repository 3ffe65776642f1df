"""The tables of reruns and of the workers that carry them out."""

import uuid

import msgspec
from django.db import models
from django.db.models import Q, QuerySet
from django.urls import reverse

from sealcase.format.report import Cause, Report, Verdict
from sealcase.format.times import format_time
from sealcase_web.problems import not_found
from seals.models import Run
from teams.models import Team


class State(models.TextChoices):
    """Where a rerun's job is in the queue."""

    QUEUED = "queued"
    RUNNING = "running"
    DONE = "done"


class Rerun(models.Model):
    """A job in the queue, and afterwards its result."""

    uid = models.UUIDField(default=uuid.uuid4, unique=True)
    run = models.ForeignKey(Run, models.CASCADE, related_name="reruns")
    team = models.ForeignKey(Team, models.PROTECT, related_name="reruns", db_index=False)
    scheduled = models.BooleanField(help_text="False if someone asked for it, and it then counts in no rate.")
    witness = models.BooleanField(default=False, db_default=False, help_text="See `replays.witness`. Never scheduled.")
    age_days = models.FloatField(null=True, help_text="The day of the team's schedule that it was queued for.")
    asked_by = models.CharField(max_length=200, blank=True)
    created_at = models.DateTimeField()

    state = models.CharField(max_length=16, choices=State, default=State.QUEUED)
    due_at = models.DateTimeField()
    attempt = models.PositiveIntegerField(default=0, help_text="How often it was claimed. It fences out a lost worker.")
    errors = models.PositiveIntegerField(default=0)
    worker = models.CharField(max_length=200, blank=True)
    started_at = models.DateTimeField(null=True)
    lease_until = models.DateTimeField(null=True)

    finished_at = models.DateTimeField(null=True)
    day = models.DateField(null=True, help_text="The UTC day on which it finished.")
    verdict = models.CharField(max_length=16, blank=True)
    cause = models.CharField(max_length=200, blank=True, help_text="What it is ranked under. See `replays.causes`.")
    # Bytes, because a JSON column refuses a NUL in a diff and would not keep the report exactly as it was written.
    body = models.BinaryField(null=True, help_text="The report, or while it waits, that of its last error.")

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["run"], condition=Q(scheduled=True) & ~Q(state="done"), name="one_open_scheduled_rerun"
            )
        ]
        indexes = [
            models.Index(fields=["team", "scheduled", "due_at"], name="rerun_queue", condition=Q(state="queued")),
            models.Index(fields=["lease_until"], name="rerun_lease", condition=Q(state="running")),
            models.Index(fields=["team", "started_at"], name="rerun_started"),
            models.Index(fields=["team", "created_at"], name="rerun_created"),
            models.Index(fields=["team", "day"], name="rerun_day"),
        ]

    def get_absolute_url(self) -> str:
        return reverse("rerun", args=[self.team.slug, self.run.seal_id, self.uid])

    def record(self) -> bytes:
        """Returns the bytes whose digest the log holds, once the rerun is done."""
        finished = format_time(self.finished_at) if self.finished_at else ""
        # The report goes in as it was stored, byte for byte.
        report = msgspec.Raw(bytes(self.body or b"null"))
        return msgspec.json.encode({"scheduled": self.scheduled, "finished_utc": finished, "report": report})

    @property
    def may_quote_purged(self) -> bool:
        """Tells whether the report may quote a recording that was purged."""
        # A mismatch quotes the recording, and so does a command that prints why its call was refused.
        return self.run.recording_purged_at is not None and self.verdict != Verdict.REPRODUCED

    def report(self) -> Report:
        """Returns the report to show. Until the rerun is done, it has no verdict, and the causes of the last error."""
        stored = msgspec.json.decode(bytes(self.body), type=Report) if self.body else None
        if stored and self.state == State.DONE:
            return _without_quotes(stored) if self.may_quote_purged else stored
        attempt = self.attempt
        if self.state == State.QUEUED:
            # It shows the number of the attempt that it waits for.
            attempt += 1
        report = Report(id=str(self.uid), seal=self.run.seal_id, state=self.state, attempt=attempt)
        # A purge leaves a finished rerun its verdict alone.
        return msgspec.structs.replace(report, verdict=self.verdict or None, causes=stored.causes if stored else ())


def find_rerun(reruns: QuerySet[Rerun], uid: str) -> Rerun:
    try:
        return reruns.get(uid=uuid.UUID(uid))
    except (ValueError, Rerun.DoesNotExist):
        raise not_found("rerun") from None


def _without_quotes(report: Report) -> Report:
    """Returns a report without what it quotes."""
    # The stored report stays as it is: the log holds its digest, and `fsck` works the conclusion out from it.
    withheld = "Withheld, since the recording was purged."
    return msgspec.structs.replace(
        report,
        causes=tuple(Cause(cause.layer, cause.subject, withheld) for cause in report.causes),
        outputs=tuple(msgspec.structs.replace(output, diff=None) for output in report.outputs),
        stdout_diff=None,
        stderr_tail=None,
        notes=(),
    )


class Worker(models.Model):
    """A process that takes reruns, as it last reported. See `replays.health`."""

    name = models.CharField(max_length=200, unique=True)
    seen_at = models.DateTimeField()
    sandbox_problem = models.TextField(blank=True)
    takes_reruns = models.BooleanField(help_text="It has a sandbox, or the operator lets it work without one.")
