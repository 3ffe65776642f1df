"""Names the runs that keep files of a purged run alive, so that its page can say why those bytes stay.

It follows a sweep, and only for runs that someone purged by hand.
"""

from collections.abc import Iterable
from contextlib import suppress

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from sealcase.errors import BlobError, FormatError
from sealcase.format.digest import EMPTY
from sealcase.format.seal import Seal
from sealcase.store.references import contents_of, referenced
from seals.models import Keeper, Remains, Run
from seals.retention import needs
from seals.storage.reading import TeamBlobs
from teams.models import Team

MAX_KEEPERS = 50


def files_of(run: Run, seal: Seal) -> tuple[set[str], set[str]]:
    """Returns the files that a run made, and the others that it had. Its system's programs are not its own."""
    predicate = seal.predicate
    made = {artifact.sha256 for artifact in seal.written} | {predicate.streams.stdout, predicate.streams.stderr}
    had = {file.sha256 for file in seal.listed_files or ()} | {predicate.streams.stdin}
    trees = [tree for tree in (predicate.env_snapshot.workdir, predicate.files.state) if tree]
    had |= _files_below(TeamBlobs(run.team), trees)
    return _real(made | {run.recording}), _real(had - made)


def note(run: Run, made: Iterable[str], had: Iterable[str] = ()) -> None:
    """Puts the files of a run that is being purged down for `name_keepers`."""
    Remains.objects.update_or_create(run=run, defaults={"made": sorted(made), "had": sorted(had), "checked_at": None})


def forget_keeper(run: Run) -> None:
    """Has the remains that a run kept looked at again, now that it is being purged itself."""
    Remains.objects.filter(keepers__run=run).update(checked_at=None)


def name_keepers(team: Team, unchecked: list[Remains]) -> None:
    """Finds which kept runs need the files that the sweep has left of purged ones."""
    source = TeamBlobs(team)
    files = {digest for remains in unchecked for digest in (*remains.had, *remains.made)}
    all_left = files.difference(source.missing(files))
    unindexed = _needs_of_unindexed(source, all_left)
    for remains in unchecked:
        keepers: dict[int, bool] = {}
        remains.has_more_keepers = False
        # What the run made comes last, so that it stands for a keeper that holds both kinds.
        for is_made, digests in ((False, remains.had), (True, remains.made)):
            left = all_left.intersection(digests)
            runs, is_cut = needs.runs_needing(team, left)
            runs.update(run for run, needed in unindexed.items() if not needed.isdisjoint(left))
            keepers |= dict.fromkeys(runs, is_made)
            remains.has_more_keepers |= is_cut
        _store(remains, keepers)


def _needs_of_unindexed(source: TeamBlobs, digests: set[str]) -> dict[int, set[str]]:
    """Returns which of these blobs each run needs, by row number, for the few runs that the index lacks."""
    if not digests:
        return {}
    found = {}
    for run in source.team.runs.filter(is_indexed=False, purged_at=None).select_related("document").iterator(20):
        with suppress(FormatError):
            found[run.pk] = (referenced(run.seal(), source) & digests) - run.given_up
    return found


def _files_below(source: TeamBlobs, trees: Iterable[str]) -> set[str]:
    """Returns the files in the readable folders of these trees."""
    files: set[str] = set()
    opened: set[str] = set()
    level = set(trees)
    while level := level - opened:
        opened |= level
        below: set[str] = set()
        for blob, pieces in source.open(source.find(level)):
            with suppress(BlobError, FormatError):
                contents = contents_of(blob.digest, pieces, settings.MAX_FILES)
                files |= contents.files
                below |= contents.folders
        level = below
    return files


@transaction.atomic
def _store(remains: Remains, keepers: dict[int, bool]) -> None:
    """Keeps the first `MAX_KEEPERS`: those that hold what the run made, and then the newest."""
    # Purges take this lock too. After one of this run or of a keeper, the next sweep looks again.
    team = remains.run.team.locked()
    if not Remains.objects.filter(pk=remains.pk, made=remains.made, had=remains.had).exists():
        return
    named = sorted(keepers, key=lambda run: (keepers[run], run), reverse=True)[:MAX_KEEPERS]
    if team.runs.filter(pk__in=named).exclude(purged_at=None).exists():
        return
    remains.keepers.all().delete()
    Keeper.objects.bulk_create(Keeper(remains=remains, run_id=run, of_made=keepers[run]) for run in named)
    remains.keeper_count = len(keepers)
    remains.checked_at = timezone.now()
    if not keepers:
        remains.made = remains.had = []
    remains.save()


def _real(digests: Iterable[str | None]) -> set[str]:
    """Leaves out the empty file, which gives nothing away."""
    return {digest for digest in digests if digest and digest != EMPTY}
