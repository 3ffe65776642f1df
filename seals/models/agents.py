"""The indexes of what agents did: their sessions, and the tasks and commands inside a seal."""

from django.db import models

from seals.models.runs import Run
from teams.models import TeamRow


class AgentSession(TeamRow):
    """A session that has a run. All else about it is read from its runs. See `seals.search.sessions`."""

    name = models.CharField(max_length=200, help_text="Its id, as `Run.session` has it.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["team", "name"], name="one_session")]
        indexes = [models.Index(fields=["team", "id"], name="session_newest")]


class AgentText(TeamRow):
    """A task that an agent was given, or a command that it ran and that has no seal of its own."""

    class Kind(models.TextChoices):
        TASK = "task"
        COMMAND = "command"

    run = models.ForeignKey(Run, models.CASCADE, related_name="agent_texts")
    kind = models.CharField(max_length=16, choices=Kind)
    text = models.TextField(help_text="Its start, for lists.")
    words = models.TextField(help_text="The whole of it, as `sealcase_web.words` folds it.")
