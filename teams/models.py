"""The tables of teams, their people and tokens, and the audit trail."""

import uuid
from collections.abc import Iterable
from datetime import UTC, datetime

from django.conf import settings
from django.db import models
from django.db.models.expressions import RawSQL
from django.utils import timezone


class Role(models.TextChoices):
    """What a person or a token may do in a team."""

    AGENT = "agent"
    AUDITOR = "auditor"
    LEAD = "lead"


def default_rerun_days() -> list[float]:
    return [0, 1, 14]


class Team(models.Model):
    """The owner of runs, files and a log, with its settings. No evidence is shared between teams."""

    slug = models.SlugField(max_length=64, unique=True)
    name = models.CharField(max_length=200)
    # Names the team's folder in the object store, which may outlive this database or serve several.
    folder = models.UUIDField(default=uuid.uuid4, unique=True, editable=False)
    created_at = models.DateTimeField(auto_now_add=True)

    rerun_days = models.JSONField(default=default_rerun_days, blank=True)
    sample_rate = models.FloatField(default=1.0)
    daily_budget = models.PositiveIntegerField(null=True, blank=True)
    witness_runs = models.BooleanField(default=True, db_default=True, help_text="A run that reproduces gets a witness.")

    mask_patterns = models.JSONField(default=list, blank=True, help_text="Regular expressions to mask in recordings.")

    targets = models.JSONField(default=dict, blank=True, help_text="By metric, where they differ from its default.")
    keep_days = models.PositiveIntegerField(null=True, blank=True)
    keep_recordings_days = models.PositiveIntegerField(null=True, blank=True)
    hold = models.TextField(blank=True, help_text="Why nothing of this team may be purged.")
    sweeps = models.BigIntegerField(default=0, help_text="How often blobs were removed. See `seals.retention.sweep`.")
    swept_up_to = models.BigIntegerField(default=0, db_default=0, help_text="The last blob judged for its age.")

    def __str__(self) -> str:
        return self.slug

    def locked(self) -> "Team":
        """Reads the row again, and locks it until the transaction ends. Runs and blobs can still be added."""
        return Team.objects.select_for_update(no_key=True).get(pk=self.pk)


def ids_of(teams: Iterable[Team]) -> RawSQL:
    """Stands for these teams in an `__in` filter.

    The ORM prepares a list value by value, and the board for 200 teams has a dozen such filters.
    """
    return RawSQL(", ".join(f"{team.pk:d}" for team in teams) or "NULL", [])


class TeamRow(models.Model):
    """The base of the tables whose rows belong to a team. Each has indexes of its own that start with the team."""

    team = models.ForeignKey(Team, models.PROTECT, related_name="+", db_index=False)

    class Meta:
        abstract = True


class Membership(models.Model):
    """A person's role in a team."""

    team = models.ForeignKey(Team, models.CASCADE, related_name="memberships")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="memberships")
    role = models.CharField(max_length=16, choices=Role)
    group = models.CharField(
        max_length=200, blank=True, default="", db_default="", help_text="That gives the role. Empty if a person did."
    )
    role_by_hand = models.CharField(
        max_length=16, choices=Role, blank=True, default="", db_default="", help_text="What is left without the group."
    )

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "team"], name="one_role_per_team")]


class GroupRole(models.Model):
    """The role that a team gives to everyone in one of the sign-on provider's groups."""

    team = models.ForeignKey(Team, models.CASCADE, related_name="group_roles")
    group = models.CharField(max_length=200)
    role = models.CharField(max_length=16, choices=Role)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["team", "group"], name="one_role_per_group")]


class Identity(models.Model):
    """Ties an account to a person at the sign-on provider, and holds what that last said of them."""

    user = models.OneToOneField(settings.AUTH_USER_MODEL, models.CASCADE, related_name="identity")
    key = models.CharField(max_length=64, unique=True, help_text="A hash of the issuer and the subject.")
    email = models.TextField(blank=True, help_text="Only if the provider has verified it.")
    groups = models.JSONField(default=list)
    signed_in_at = models.DateTimeField()


class Token(models.Model):
    """An API token. Only the hash of its text is kept."""

    team = models.ForeignKey(Team, models.CASCADE, related_name="tokens")
    role = models.CharField(max_length=16, choices=Role)
    name = models.CharField(max_length=100, blank=True)
    digest = models.CharField(max_length=64, unique=True)
    made_by = models.CharField(max_length=200, blank=True, default="", db_default="")
    created_at = models.DateTimeField(auto_now_add=True)
    revoked_at = models.DateTimeField(null=True, blank=True)
    expires_at = models.DateTimeField(null=True, blank=True)

    # The minute of its last use, counted from 1970, and how many of that minute's requests were handed out.
    minute = models.BigIntegerField(default=0)
    granted = models.PositiveIntegerField(default=0)

    def __str__(self) -> str:
        return f"{self.role} token {self.name or self.digest[:8]}"

    @property
    def last_used(self) -> datetime | None:
        return datetime.fromtimestamp(self.minute * 60, UTC) if self.minute else None

    @property
    def state(self) -> str:
        return grant_state(self.revoked_at, self.expires_at)


def grant_state(revoked_at: datetime | None, expires_at: datetime | None) -> str:
    """Returns the state of a token or a share link."""
    if revoked_at:
        return "revoked"
    if expires_at and expires_at <= timezone.now():
        return "expired"
    return "active"


class Action(models.TextChoices):
    """The kinds of line in the audit trail."""

    CHANGED = "changed"
    RESOLVED = "resolved"
    ASKED = "asked", "Asked for a rerun"
    OPENED = "opened"
    DOWNLOADED = "downloaded"
    SHARED = "shared"
    REVOKED = "revoked"
    PURGED = "purged"
    SIGNED_IN = "signed_in", "Signed in"


class AuditEvent(models.Model):
    """One line of a team's audit trail, or without a team, of the server's. Nothing edits or removes one."""

    team = models.ForeignKey(Team, models.PROTECT, null=True, related_name="events", db_index=False)
    at = models.DateTimeField()
    actor = models.CharField(max_length=200)
    action = models.CharField(max_length=16, choices=Action)
    subject = models.CharField(max_length=200, help_text="A seal's id, a file's hash, or the name of a setting.")
    detail = models.TextField(blank=True)
    # The actor, and the rest of the line, as `sealcase_web.words` folds them.
    actor_words = models.TextField(blank=True, default="", db_default="")
    words = models.TextField(blank=True, default="", db_default="")

    class Meta:
        db_table = "teams_event"
        indexes = [
            models.Index(fields=["team", "id"], name="event_newest"),
            *(models.Index(fields=["team", by, "id"], name=f"event_{by}") for by in ("actor", "action", "subject")),
        ]


class LoginAttempt(models.Model):
    """A login that failed, or is being checked. The name is hashed, since people type passwords into it."""

    name = models.CharField(max_length=64, db_index=True)
    address = models.CharField(max_length=64, db_index=True)
    at = models.DateTimeField(db_index=True)


class SentForm(models.Model):
    """Notes that a form was carried out, so that it isn't again. See `teams.pages.actions`."""

    key = models.CharField(max_length=64, unique=True)
    led_to = models.TextField(help_text="The address of the page that shows its result.")
    had_secret = models.BooleanField(help_text="Its answer showed a secret, which can't be shown again.")
    at = models.DateTimeField(auto_now_add=True, db_index=True)
