"""Keeps an index of what kept runs need, so that a sweep can judge a blob without reading every seal.

A row says that a *holder* needs something. A holder is a run, a folder, or a slice of a long list (see
`seals.search.lineage.grouped`). Folders and slices are named by their content, so a team indexes each once.

The rule: a folder or a slice has rows only while some row needs it, and then so has everything below it. So a blob is
needed by an indexed run exactly if a row names it. Rows are changed only under the team's lock.

Ingest doesn't wait for any of this. A run has `is_indexed` off until its rows are right, also after a purge, and until
then the sweep reads its seal.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet

from sealcase.errors import BlobError, FormatError
from sealcase.format.digest import digest_of
from sealcase.format.seal import Seal
from sealcase.store.references import Contents, contents_of, named_blobs, named_trees
from sealcase_web import plain_sql
from sealcase_web.batches import batches
from seals.models import Blob, Need, Run
from seals.search.lineage import grouped
from seals.storage.reading import TeamBlobs
from teams.models import Team

_RUN = "run "
_RUNS_AT_ONCE = 100
_WIDEST_CLIMB = 1000

Rows = dict[str, list[str]]
"""What each holder needs."""


def index_all() -> None:
    for team in Team.objects.filter(Exists(_due().filter(team=OuterRef("pk")))):
        index(team)


def index(team: Team) -> None:
    """Brings the rows of the team's new and purged runs up to date. A run with a damaged part stays as it is."""
    last = 0
    due = _due().filter(team=team).order_by("pk")
    while runs := list(due.filter(pk__gt=last).select_related("document")[:_RUNS_AT_ONCE]):
        last = runs[-1].pk
        # The store is read before the lock is taken, since leads and the schedule wait for that.
        reader = _Reader(team)
        wanted = {}
        for run in runs:
            with suppress(BlobError, FormatError):
                wanted[run] = reader.needs_of(run)
        _write(team, wanted, reader)


def blobs_of(run: Run, seal: Seal) -> set[str]:
    """Returns the blobs, other than trees, that a kept run's seal names and that the run still needs."""
    return named_blobs(seal) - run.given_up


def named_by(digest: str, pieces: Iterator[bytes]) -> Contents:
    """Returns a folder's files and folders. Sound bytes that are no folder name nothing."""
    try:
        return contents_of(digest, pieces)
    except FormatError:
        return Contents(set(), set())


def needed_among(team: Team, names: Iterable[str]) -> set[str]:
    """Returns those of these blobs, folders or slices that some indexed run needs."""
    return _having_rows(team, "needed", names)


def runs_needing(team: Team, digests: Iterable[str]) -> tuple[set[int], bool]:
    """Returns the row numbers of indexed runs that need any of these blobs, and whether there may be more."""
    runs: set[int] = set()
    is_cut = False
    level = set(digests)
    while level:
        holders: list[str] = []
        for batch in batches(level):
            rows = Need.objects.filter(team=team, needed__in=batch).values_list("holder", flat=True)
            found = list(rows[:_WIDEST_CLIMB])
            is_cut = is_cut or len(found) == _WIDEST_CLIMB
            holders += found
        runs.update(int(holder.removeprefix(_RUN)) for holder in holders if holder.startswith(_RUN))
        above = sorted({holder for holder in holders if not holder.startswith(_RUN)})
        is_cut = is_cut or len(above) > _WIDEST_CLIMB
        level = set(above[:_WIDEST_CLIMB])
    return runs, is_cut


def _due() -> QuerySet[Run]:
    # A signed seal that awaits files may lack folders, and then nobody knows yet what lies below them.
    return Run.objects.filter(is_indexed=False).exclude(kind="signed", complete_at=None)


def run_holder(run: Run) -> str:
    return f"{_RUN}{run.pk}"


def folder_holder(digest: str) -> str:
    # Not the digest itself: a file may have the same bytes as a folder, and needs nothing of what they list.
    return digest_of(f"sealcase folder {digest}".encode())


def needs_of_seal(run: Run, seal: Seal, slices: Rows) -> list[str]:
    """Returns what a kept run needs itself. If that is a long list, its `slices` stand for it."""
    return grouped(blobs_of(run, seal) | set(map(folder_holder, named_trees(seal))), slices)


def needs_of_folder(digest: str, contents: Contents, slices: Rows) -> list[str]:
    return grouped({digest, *contents.files, *map(folder_holder, contents.folders)}, slices)


class _Reader:
    """Works out the rows that some runs need, and opens only the folders that the index lacks."""

    def __init__(self, team: Team) -> None:
        self.rows: Rows = {}
        self.relied_on: set[str] = set()
        """The folders that were not opened, because the index had them."""
        self._team = team
        self._source = TeamBlobs(team)

    def needs_of(self, run: Run) -> list[str]:
        """Returns what a run needs itself, and adds all below that to `rows`. It adds nothing if it raises."""
        if run.purged_at:
            return []
        seal = run.seal()
        new: Rows = {}
        needs = needs_of_seal(run, seal, new)
        level = named_trees(seal)
        while level := self._unknown(level, new):
            below: set[str] = set()
            for digest, pieces in self._source.stream_many(level):
                contents = named_by(digest, pieces)
                new[folder_holder(digest)] = needs_of_folder(digest, contents, new)
                below |= contents.folders
            level = below
        self.rows |= new
        return needs

    def _unknown(self, folders: set[str], new: Rows) -> set[str]:
        holders = {folder_holder(digest): digest for digest in folders}
        unread = {each for each in holders if each not in new and each not in self.rows and each not in self.relied_on}
        indexed = _having_rows(self._team, "holder", unread)
        self.relied_on |= indexed
        return {holders[holder] for holder in unread - indexed}


@transaction.atomic
def _write(team: Team, wanted: dict[Run, list[str]], reader: _Reader) -> None:
    team.locked()
    # Another process may have dropped a folder, or purged a run, since the reading. The next call reads again.
    if _having_rows(team, "holder", reader.relied_on) != reader.relied_on:
        return
    runs = Run.objects.filter(pk__in=[run.pk for run in wanted], is_indexed=False)
    states = set(runs.values_list("pk", "purged_at", "recording_purged_at"))
    unchanged = [run for run in wanted if (run.pk, run.purged_at, run.recording_purged_at) in states]
    own_rows = {run_holder(run): wanted[run] for run in unchanged}
    earlier = _delete(team, own_rows)
    _insert(team, own_rows)
    # From the top down, so that nothing gets rows unless a run that was just written needs it.
    level = {name for needs in own_rows.values() for name in needs}
    while level := level & reader.rows.keys():
        lacking = level - _having_rows(team, "holder", level)
        _insert(team, {holder: reader.rows[holder] for holder in lacking})
        level = {name for holder in lacking for name in reader.rows[holder]}
    _drop_unneeded(team, earlier)
    runs.filter(pk__in=[run.pk for run in unchanged]).update(is_indexed=True)


def _drop_unneeded(team: Team, names: set[str]) -> None:
    """Takes out of the index whatever of these nothing needs any more, and releases such blobs for the next sweep."""
    while names := names - needed_among(team, names):
        for batch in batches(sorted(names)):
            Blob.objects.filter(team=team, digest__in=batch, released=False).update(released=True)
        names = _delete(team, names)


def _insert(team: Team, rows: Rows) -> None:
    values = ((team.pk, holder, name) for holder, needs in rows.items() for name in needs)
    plain_sql.insert_values(Need, ("team_id", "holder", "needed"), values)


def _delete(team: Team, holders: Iterable[str]) -> set[str]:
    """Deletes these holders' rows, and returns what they needed."""
    needed: set[str] = set()
    for batch in batches(holders):
        rows = Need.objects.filter(team=team, holder__in=batch)
        needed.update(rows.values_list("needed", flat=True))
        rows.delete()
    return needed


def _having_rows(team: Team, column: str, values: Iterable[str]) -> set[str]:
    """Returns those of the values that some row has in this column."""
    return plain_sql.present(Need, column, values, team_id=team.pk)
