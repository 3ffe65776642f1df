"""A run, its seal's document, and what has been concluded of it."""

import random

from django.db import models
from django.db.models import Q
from django.urls import reverse

from sealcase.errors import FormatError
from sealcase.format.claims import results
from sealcase.format.documents.parse import parse_seal
from sealcase.format.seal import Seal
from seals.models.keys import TeamKey
from teams.models import Team, TeamRow

# A stored seal stays readable when the operator lowers the limit for new ones.
_ANY_DEPTH = 1 << 30


class Conclusion(models.TextChoices):
    """What the team makes of a run. `seals.conclusions` moves it."""

    UNVERIFIED = "unverified"
    VERIFIED = "verified"
    NEEDS_REVERIFICATION = "needs_reverification", "Needs re-verification"
    ACCEPTED = "accepted"
    WITHDRAWN = "withdrawn"
    SUPERSEDED = "superseded"


DOUBTFUL = (Conclusion.NEEDS_REVERIFICATION, Conclusion.WITHDRAWN)
CLAIM_CHECKS = [(result, result.capitalize()) for result in results.RESULTS]


class WitnessState(models.TextChoices):
    """How a run's latest witness came out."""

    REPRODUCED = "reproduced"
    QUALIFIED = "qualified", "Reproduced, but with software from the seal"
    CHANGED = "changed"
    FAILED = "failed"
    BLOCKED = "blocked"


REVOKED = "revoked"
"""Stands for any `WitnessState` once the toolchain that it was reached on is no longer trusted."""


def draw_lot() -> float:
    """Draws the number that decides whether a run is in its team's sample of reruns."""
    return random.random()


class _WithoutWords(models.Manager["Run"]):
    """Leaves out the columns that are only searched, which may be as long as a seal."""

    def get_queryset(self) -> models.QuerySet["Run"]:
        return super().get_queryset().defer("claim_words", "command_words")


class Run(models.Model):
    """One seal of one team: what lists, searches and counts need of it, and what has become of it since."""

    team = models.ForeignKey(Team, models.PROTECT, related_name="runs", db_index=False)
    seal_id = models.CharField(max_length=64)
    kind = models.CharField(max_length=16)
    signer = models.CharField(max_length=64, blank=True, help_text="The id of the key that signed it.")
    posted_by = models.CharField(max_length=200, blank=True)
    received_at = models.DateTimeField()

    claim = models.TextField(blank=True)
    command = models.TextField()
    # The whole of both, as `sealcase_web.words` folds them.
    claim_words = models.TextField(blank=True, default="", db_default="")
    command_words = models.TextField(blank=True, default="", db_default="")
    labels = models.JSONField(default=dict)
    hostname = models.TextField(blank=True)
    git_head = models.TextField(blank=True)
    dirty = models.BooleanField(null=True, help_text="The workspace had uncommitted changes. Null if that is unknown.")
    # Filters and tallies match these too, so they are cut as `seals.search.terms.fitted` cuts a term.
    repository = models.CharField(max_length=200, blank=True, default="", db_default="")
    branch = models.CharField(max_length=200, blank=True, default="", db_default="")
    pull_request = models.IntegerField(null=True)
    session = models.CharField(max_length=200, blank=True, default="", db_default="")
    agent = models.CharField(max_length=200, blank=True, default="", db_default="")
    model_names = models.JSONField(default=list, db_default=[], blank=True)
    workdir = models.CharField(max_length=64, blank=True)
    content = models.CharField(max_length=64, blank=True, help_text="The workspace as the run left it.")
    parent = models.CharField(max_length=64, blank=True, help_text="The id of the seal that it is a fork of.")
    exit_code = models.BigIntegerField(null=True)
    outcome = models.TextField()
    finished_at = models.DateTimeField(help_text="When it arrived, if the seal gives no time or one in the future.")

    day = models.DateField()
    late = models.BooleanField(help_text="It arrived on a later day than it finished.")
    counted = models.BooleanField(help_text="False for a fork, which counts in no metric.")
    lacks = models.CharField(max_length=100, blank=True, help_text="What its snapshot lacks, joined by commas.")

    complete_at = models.DateTimeField(null=True, help_text="When the last of its files arrived.")
    why_not_rerunnable = models.TextField(blank=True)
    # Drawn here, so that an agent can't shape a seal to fall outside the sample.
    lot = models.FloatField(default=draw_lot)
    scheduled_at = models.DateTimeField(null=True, help_text="When the schedule last queued a rerun.")
    next_rerun_at = models.DateTimeField(null=True)

    conclusion = models.CharField(max_length=32, choices=Conclusion, default=Conclusion.UNVERIFIED)
    claim_check = models.CharField(
        max_length=16, choices=CLAIM_CHECKS, default=results.UNCHECKED, db_default=results.UNCHECKED
    )
    claim_reason = models.TextField(blank=True, default="", db_default="", help_text="Completes “The claim …”.")
    claim_queued = models.BooleanField(
        default=False, db_default=False, help_text="Its claim is doubted, and no lead has resolved it."
    )
    flaky = models.BooleanField(default=False)
    last_verdict = models.CharField(max_length=16, blank=True, help_text="Of the latest rerun that was no error.")
    has_reproduced = models.BooleanField(default=False)
    difference = models.CharField(max_length=64, blank=True, help_text="A digest of how its last mismatch differed.")
    witness = models.CharField(max_length=16, choices=WitnessState, blank=True, default="", db_default="")
    toolchain = models.CharField(
        max_length=64, blank=True, default="", db_default="", help_text="The id of the seal on whose system that ran."
    )

    recording = models.CharField(max_length=64, blank=True, help_text="The digest of its recording.")
    hold = models.TextField(blank=True, help_text="Why it may not be purged.")
    purged_at = models.DateTimeField(null=True, help_text="Since then, this row is only a tombstone.")
    recording_purged_at = models.DateTimeField(null=True)
    is_indexed = models.BooleanField(default=False, db_default=False, help_text="See `seals.retention.needs`.")

    objects = _WithoutWords()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["team", "seal_id"], name="one_run_per_seal")]
        indexes = [
            models.Index(fields=["team", "id"], name="run_newest"),
            models.Index(fields=["team", "day", "id"], name="run_day"),
            models.Index(fields=["team", "received_at"], name="run_kept", condition=Q(purged_at=None)),
            models.Index(
                fields=["team", "received_at"],
                name="run_recorded",
                condition=Q(recording_purged_at=None, purged_at=None) & ~Q(recording=""),
            ),
            models.Index(fields=["team", "id"], name="run_signed", condition=~Q(signer="")),
            models.Index(fields=["team", "id"], name="run_held", condition=~Q(hold="")),
            models.Index(fields=["team", "id"], name="run_unindexed", condition=Q(is_indexed=False)),
            models.Index(fields=["team", "content"], name="run_content"),
            models.Index(fields=["team", "git_head"], name="run_commit"),
            models.Index(fields=["team", "conclusion", "id"], name="run_conclusion"),
            models.Index(fields=["team", "claim_check", "id"], name="run_claim_check"),
            models.Index(fields=["team", "id"], name="run_claim_queued", condition=Q(claim_queued=True)),
            models.Index(fields=["team", "next_rerun_at"], name="run_due", condition=Q(next_rerun_at__isnull=False)),
            models.Index(fields=["received_at"], name="run_incomplete", condition=Q(complete_at=None)),
            models.Index(fields=["team", "parent"], name="run_forks", condition=Q(counted=False)),
            models.Index(fields=["team", "session", "finished_at", "id"], name="run_session", condition=~Q(session="")),
        ]

    def get_absolute_url(self) -> str:
        return reverse("run", args=[self.team.slug, self.seal_id])

    @property
    def key_state(self) -> str:
        """Returns `registered`, `revoked` or `unknown` for the seal's key, or `none` if it has no key."""
        if not self.signer:
            return "none"
        # A list has asked for all of its runs' keys at once. See `seals.keys.with_key_state`.
        if hasattr(self, "listed_key_state"):
            return str(self.listed_key_state or "unknown")
        key = TeamKey.objects.filter(team_id=self.team_id, keyid=self.signer).first()
        return key.state if key else "unknown"

    @property
    def is_turn(self) -> bool:
        """Tells whether this is the record of an agent's turn, which ran nothing."""
        return self.outcome == "turn" and not self.counted

    @property
    def given_up(self) -> set[str]:
        """The blobs that its seal names and that it no longer needs: its recording, once that is purged."""
        return {self.recording} if self.recording_purged_at else set()

    @property
    def is_claim_doubted(self) -> bool:
        return self.claim_check in results.DOUBTED

    @property
    def holds(self) -> bool:
        return self.conclusion == Conclusion.VERIFIED and self.last_verdict == "reproduced"

    @property
    def witness_state(self) -> str:
        """Returns a `WitnessState`, `REVOKED`, or nothing if the run has had no witness."""
        if self.toolchain and not self.team.toolchains.filter(run__seal_id=self.toolchain).exists():
            return REVOKED
        return self.witness

    @property
    def trust(self) -> str:
        """Returns `unsigned`, `signed` or `witnessed`. `seals.keys.having_trust` has the same rule as a filter."""
        # Read once, since it may cost a query.
        key_state = self.key_state
        if key_state in ("none", "revoked"):
            return "unsigned"
        if self.holds and self.witness_state == WitnessState.REPRODUCED:
            return "witnessed"
        if key_state == "registered":
            return "signed"
        # A signature from a key that the team doesn't know proves no more than the token did.
        return "unsigned"

    @property
    def snapshot_lacks(self) -> list[str]:
        return self.lacks.split(",") if self.lacks else []

    def seal(self) -> Seal:
        """Reads and checks the stored seal. Raises `FormatError` if it is no longer the one that was posted."""
        if self.purged_at:
            raise FormatError("it was purged", code="purged")
        if not hasattr(self, "document"):
            raise FormatError("its document is gone", code="lost")
        seal = parse_seal(bytes(self.document.body), _ANY_DEPTH)
        if seal.id != self.seal_id:
            raise FormatError(f"the stored document is not that of seal {self.seal_id}", code="altered")
        return seal

    def locked(self) -> "Run":
        """Reads the row again, and locks it until the transaction ends. Rows that refer to it can still be added."""
        return Run.objects.select_for_update(no_key=True).get(pk=self.pk)


class Document(models.Model):
    """A seal's bytes as they were sent. They lie apart so that lists never load them."""

    run = models.OneToOneField(Run, models.CASCADE, primary_key=True, related_name="document")
    body = models.BinaryField()


class Resolution(models.Model):
    """A lead's decision on a run's conclusion."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="resolutions")
    conclusion = models.CharField(max_length=32, choices=Conclusion)
    note = models.TextField()
    resolved_by = models.CharField(max_length=200)
    resolved_at = models.DateTimeField(auto_now_add=True)


class ConclusionChange(models.Model):
    """A change of a run's conclusion that has not been announced in an alert yet."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="+")
    before = models.CharField(max_length=32, choices=Conclusion)
    after = models.CharField(max_length=32, choices=Conclusion)
    why = models.TextField()

    class Meta:
        db_table = "seals_turn"


class UnannouncedClaim(models.Model):
    """A run with a doubted claim that has not been announced in an alert yet."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="+")


class PendingRecount(TeamRow):
    """A note that the counts of a block of runs are out of date. See `seals.changes`."""

    block = models.BigIntegerField()

    class Meta:
        db_table = "seals_change"
        indexes = [models.Index(fields=["team", "block"], name="change_block")]
