import uuid

from django.conf import settings
from django.db import models


class Role(models.TextChoices):
    AGENT = "agent"
    AUDITOR = "auditor"
    LEAD = "lead"


def default_rerun_days() -> list[float]:
    return [0, 1, 14]


class Team(models.Model):
    slug = models.SlugField(max_length=64, unique=True)
    name = models.CharField(max_length=200)
    # Names the team's folder in the object store, which may outlive this database or serve several.
    folder = models.UUIDField(default=uuid.uuid4, unique=True, editable=False)
    created_at = models.DateTimeField(auto_now_add=True)

    rerun_days = models.JSONField(default=default_rerun_days, blank=True)
    sample_rate = models.FloatField(default=1.0)
    daily_budget = models.PositiveIntegerField(null=True, blank=True)

    mask_patterns = models.JSONField(default=list, blank=True, help_text="Regular expressions to mask in recordings.")

    def __str__(self) -> str:
        return self.slug


class Membership(models.Model):
    team = models.ForeignKey(Team, models.CASCADE, related_name="memberships")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="memberships")
    role = models.CharField(max_length=16, choices=Role)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "team"], name="one_role_per_team")]


class Token(models.Model):
    team = models.ForeignKey(Team, models.CASCADE, related_name="tokens")
    role = models.CharField(max_length=16, choices=Role)
    name = models.CharField(max_length=100, blank=True)
    digest = models.CharField(max_length=64, unique=True)
    created_at = models.DateTimeField(auto_now_add=True)
    revoked_at = models.DateTimeField(null=True, blank=True)

    # The minute of its last use, counted from 1970, and how many of that minute's requests were handed out.
    minute = models.BigIntegerField(default=0)
    granted = models.PositiveIntegerField(default=0)

    def __str__(self) -> str:
        return f"{self.role} token {self.name or self.digest[:8]}"
