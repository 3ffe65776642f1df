"""The index of stored bytes."""

from django.db import models
from django.db.models import Exists, OuterRef, Q

from seals.models.runs import Run
from teams.models import Team, TeamRow


class Stored(TeamRow):
    """Where a team's bytes lie: a whole object, or `length` bytes of a pack from `offset` on."""

    class State(models.TextChoices):
        HELD = "held"
        LOST = "lost"
        CORRUPT = "corrupt"

    digest = models.CharField(max_length=64)
    size = models.BigIntegerField()
    key = models.CharField(max_length=200)
    offset = models.BigIntegerField(null=True)
    length = models.IntegerField(null=True)
    state = models.CharField(max_length=16, choices=State, default=State.HELD)

    class Meta:
        abstract = True

    @property
    def extent(self) -> range:
        """Returns the positions of a packed blob's bytes in its pack."""
        assert self.offset is not None
        assert self.length is not None
        return range(self.offset, self.offset + self.length)


class Blob(Stored):
    """A file, stream or folder. If it is kept by the chunk, `key` is that of its `ChunkList` and `length` is 0."""

    stored_at = models.DateTimeField(auto_now_add=True)
    released = models.BooleanField(default=False, help_text="A purged run named it, and no sweep has judged it since.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["team", "digest"], name="one_blob_per_team")]
        indexes = [
            models.Index(fields=["key"], name="blob_object"),
            models.Index(fields=["team"], name="blob_released", condition=Q(released=True)),
            models.Index(fields=["team", "id"], name="blob_damaged", condition=~Q(state="held")),
        ]

    @classmethod
    def is_held(cls) -> Exists:
        """Returns the condition, for a query of rows with a `team` and a `digest`, that the team holds that blob."""
        return Exists(cls.objects.filter(team=OuterRef("team"), digest=OuterRef("digest"), state=cls.State.HELD))


class Chunk(Stored):
    """A piece of very large blobs, in a pack. It stays for as long as a `ChunkUse` names it."""

    class Meta:
        constraints = [models.UniqueConstraint(fields=["team", "digest"], name="one_chunk_per_team")]
        indexes = [models.Index(fields=["key"], name="chunk_object")]


class ChunkList(TeamRow):
    """The chunks that are said to make the blob `digest`. Until a `Blob` has its key, it is only an upload."""

    key = models.CharField(max_length=200, unique=True)
    digest = models.CharField(max_length=64)
    is_finished = models.BooleanField(default=False, help_text="Its upload has ended, and takes no more chunks.")
    active_at = models.DateTimeField(help_text="When its upload last made progress.")
    body_digest = models.CharField(max_length=64)
    body = models.BinaryField(help_text="In the format of `sealcase.store.chunk_list`.")

    class Meta:
        indexes = [models.Index(fields=["team", "digest"], name="chunk_list_digest")]


class ChunkUse(TeamRow):
    """Says that a list names the chunk `digest`, which may not have arrived yet."""

    chunk_list = models.ForeignKey(ChunkList, models.CASCADE, related_name="uses")
    digest = models.CharField(max_length=64)

    class Meta:
        indexes = [models.Index(fields=["team", "digest"], name="chunk_use_digest")]


class AwaitedBlob(TeamRow):
    """A blob that a run needs, and that has not been uploaded yet."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="awaited", db_index=False)
    digest = models.CharField(max_length=64)

    class Meta:
        db_table = "seals_awaited"
        constraints = [models.UniqueConstraint(fields=["run", "digest"], name="awaited_once")]
        indexes = [models.Index(fields=["team", "digest"], name="awaited_digest")]


class PendingRepack(models.Model):
    """An object that holds bytes which no blob points at, and so must be rewritten or deleted."""

    team = models.ForeignKey(Team, models.PROTECT, related_name="+")
    key = models.CharField(max_length=200)
    misreads = models.IntegerField(db_default=0, help_text="Tries at which one of its blobs did not read sound.")

    class Meta:
        db_table = "seals_spent"
