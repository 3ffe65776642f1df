"""Finds the runs that made or read a hash, without a row for every file of every run.

A run points at a few groups, and a group at its members. A group is a Merkle folder, or a slice of a long list of
hashes, and is named by its content. So a team indexes it once, and a run that edits one file of 10,000 adds about a
hundred rows. A search climbs from the file to every group above it.

A traced run read what the trace saw. Any other run may have read its whole workspace, and is found by all of it.
"""

from collections.abc import Iterable
from itertools import groupby

from django.db import connection, transaction
from django.db.models import QuerySet
from django.db.models.expressions import RawSQL

from sealcase.format.digest import digest_of
from sealcase.format.seal import Seal
from sealcase.store.references import contents_of
from sealcase_web import plain_sql
from sealcase_web.hashes import SHORTEST, completions
from seals import lasting
from seals.models import DOUBTFUL, Artifact, FileGroupMember, Run, RunInput, Term
from seals.search import terms
from seals.storage.reading import TeamBlobs
from teams.models import Team

_MAX_MEMBERS = 64
_FEW_GROUPS = 200

# The ORM has no recursive queries.
_GROUPS_ABOVE = """
    WITH RECURSIVE above(digest) AS (
        SELECT CAST(%s AS varchar(64))
        UNION
        SELECT m."group" FROM seals_member m JOIN above ON m.digest = above.digest WHERE m.team_id = %s
    )
    SELECT digest FROM above
"""


def makers(team: Team, digest: str) -> QuerySet[Artifact, int]:
    """Returns the row numbers of the runs that wrote a file with this hash, for use as a subquery."""
    return Artifact.objects.filter(team=team, digest=digest).values_list("run", flat=True)


def readers(team: Team, digest: str) -> QuerySet[RunInput, int]:
    """Returns the row numbers of the runs that read a file with this hash, for use as a subquery."""
    # Spelt out, the groups let the planner see how many runs read each.
    groups = groups_above(team, digest, _FEW_GROUPS) or RawSQL(_GROUPS_ABOVE, [digest, team.pk])
    return RunInput.objects.filter(team=team, digest__in=groups).values_list("run", flat=True)


def groups_above(team: Team, digest: str, limit: int) -> list[str] | None:
    """Returns a hash and every group that holds it, or None if they are more than `limit`."""
    with connection.cursor() as cursor:
        cursor.execute(f"{_GROUPS_ABOVE} LIMIT {limit + 1}", [digest, team.pk])
        groups = [group for (group,) in cursor.fetchall()]
    return groups if len(groups) <= limit else None


def whole_hashes(team: Team, start: str) -> list[str]:
    """Returns the hashes of the team's files, streams, workspaces and recordings that start so."""
    if len(start) == 64:
        return [start]
    if len(start) < SHORTEST:
        return []
    found = set()
    for model in (Artifact, RunInput, FileGroupMember):
        found.update(completions(model.objects.filter(team=team), "digest", start))
    for kind in (terms.OUTPUT, terms.STDIN, terms.PART):
        found.update(completions(Term.objects.filter(team=team, kind=kind), "text", start))
    return sorted(found)


def artifacts_of(run: Run, seal: Seal) -> list[Artifact]:
    """Makes the unsaved rows for the files that a run wrote."""
    own = {"run_id": run.pk, "team_id": run.team_id, "doubtful": run.conclusion in DOUBTFUL}
    return [Artifact(digest=file.sha256 or "", path=file.path[-300:], **own) for file in seal.written]


def inputs_of(run: Run, seal: Seal) -> list[RunInput]:
    """Makes the unsaved rows for the inputs that the seal itself names, and saves the groups that they point at."""
    predicate = seal.predicate
    named = [*predicate.outside, *(seal.listed_files or ())]
    named += [source for artifact in predicate.artifact_seal for source in artifact.source_inputs or ()]
    groups: dict[str, list[str]] = {}
    inputs = grouped({file.sha256 for file in named if file.sha256} | _trees_read(seal), groups)
    _save(run.team, groups)
    return [RunInput(run_id=run.pk, team_id=run.team_id, digest=digest) for digest in inputs]


def index_folders(seal: Seal, source: TeamBlobs) -> None:
    """Indexes the folders that the run read. A folder is saved with all below it, so a known one need not be opened."""
    groups: dict[str, list[str]] = {}
    level = _trees_read(seal)
    while level := _unindexed(source.team, level - groups.keys()):
        below: set[str] = set()
        for digest, pieces in source.stream_many(level):
            contents = contents_of(digest, pieces)
            groups[digest] = grouped(contents.files | contents.folders, groups)
            below |= contents.folders
        level = below
    if groups:
        with transaction.atomic():
            _save(source.team, groups)


def _trees_read(seal: Seal) -> set[str]:
    """Returns the trees that the run read, or may have read."""
    predicate = seal.predicate
    trees = {file.sha256 for artifact in predicate.artifact_seal for file in artifact.source_inputs or () if file.tree}
    trees.add(predicate.files.inputs)
    if predicate.capture != "trace":
        trees.update((predicate.env_snapshot.workdir, predicate.files.state))
    return {tree for tree in trees if tree}


def grouped(digests: Iterable[str], groups: dict[str, list[str]], depth: int = 0) -> list[str]:
    """Replaces a long list by up to 16 `groups`, sliced by a hex digit so that one edit leaves the others the same."""
    members = sorted(digests)
    if len(members) <= _MAX_MEMBERS:
        return members
    slices = []
    for _, alike in groupby(members, key=lambda digest: digest[depth]):
        inner = grouped(alike, groups, depth + 1)
        name = digest_of(f"sealcase group {' '.join(inner)}".encode())
        groups[name] = inner
        slices.append(name)
    return slices


def _unindexed(team: Team, groups: Iterable[str]) -> set[str]:
    """Returns the groups that the team has not indexed yet."""
    unknown = set(groups)
    return unknown - lasting.present(FileGroupMember, team, "group", unknown)


def _save(team: Team, groups: dict[str, list[str]]) -> None:
    # Sorted, because writers that lock rows in one order can't deadlock.
    pairs = ((group, digest) for group in sorted(_unindexed(team, groups)) for digest in sorted(groups[group]))
    plain_sql.insert_absent(FileGroupMember(team_id=team.pk, group=group, digest=digest) for group, digest in pairs)
