"""A whole search as one download: a table, or an archive of bundles with an index. Both are streamed."""

import hashlib
import io
import zipfile
from collections.abc import Generator, Iterator
from typing import Any

from django.conf import settings
from django.db.models import QuerySet
from django.http import StreamingHttpResponse
from django.template.defaultfilters import pluralize

from archive.export import proofs
from sealcase.errors import BlobError, FormatError
from sealcase_web.attachments import attachment
from sealcase_web.problems import Problem
from sealcase_web.spreadsheet import Rows, csv_lines
from seals.damage import known_damage
from seals.log import entries
from seals.models import Run
from teams import audit
from teams.models import Action, Team

_COLUMNS = (
    *("seal_id", "claim", "command", "exit_code", "conclusion", "trust", "last_verdict", "lacks", "hostname"),
    *("git_head", "finished_at", "received_at", "purged_at"),
)
_LATER_COLUMNS = ("claim_check", "claim_reason", "repository", "branch", "pull_request", "session", "agent")
HEADER = (*_COLUMNS, "labels", "uncommitted_changes", *_LATER_COLUMNS, "models")
_README = """\
index.csv lists every run that the search found, with its bundle's SHA-256, or the reason that it has none.
Check the whole archive, or one bundle, offline with:

    sealcase verify ARCHIVE.zip --log-key {key}
    sealcase verify bundles/SEAL.sealcase --log-key {key}

That key came with this archive. To rely on it, compare it with one that you got from the team in another way.
"""


def cells(run: Run) -> list[object]:
    """Returns a run's row below `HEADER`."""
    labels = " ".join(f"{name}={value}" for name, value in sorted(run.labels.items()))
    later = [getattr(run, name) for name in _LATER_COLUMNS]
    return [*(getattr(run, name) for name in _COLUMNS), labels, run.dirty, *later, " ".join(run.model_names)]


def table(runs: QuerySet[Run]) -> Rows:
    """Yields the header, and then a row for each run, the newest first."""
    yield HEADER
    remaining = runs
    while batch := list(remaining.order_by("-pk")[:2000]):
        yield from map(cells, batch)
        remaining = runs.filter(pk__lt=batch[-1].pk)


def left_out(team: Team, runs: QuerySet[Run]) -> list[str]:
    """Says which of these runs an archive would hold no bundle of, as far as that is known without reading them."""
    kept = runs.filter(purged_at=None)
    counts = {
        "{} still await{} files.": kept.filter(complete_at=None, recording_purged_at=None).count(),
        "{} lack{} a recording that was purged.": kept.exclude(recording_purged_at=None).count(),
        "{} leave{} only a tombstone after a purge.": runs.exclude(purged_at=None).count(),
    }
    reasons = [
        reason.format(f"{count:,} run{pluralize(count)}", pluralize(count, "s,"))
        for reason, count in counts.items()
        if count
    ]
    if known_damage(team, 1):
        reasons.append("Some of the team's stored evidence is damaged, and a run that needs it has no bundle.")
    return reasons


def require_within_limit(runs: QuerySet[Run]) -> list[int]:
    """Returns the row numbers of the runs, the newest first, unless they are too many for one archive."""
    limit = settings.MAX_EXPORT_RUNS
    found = list(runs.order_by("-pk").values_list("pk", flat=True)[: limit + 1])
    if len(found) > limit:
        detail = f"This search is past the limit of {limit:,} runs for one archive. Narrow it by date."
        raise Problem(413, "too_large", detail)
    return found


def archive_response(team: Team, runs: QuerySet[Run], actor: str) -> StreamingHttpResponse:
    """Streams a zip of the runs' bundles. Its index says why any run has none."""
    found = require_within_limit(runs)
    pieces = _archive((team.runs.get(pk=pk) for pk in found), str(entries.head(team).key), actor)
    headers = attachment(f"{team.slug}-evidence.zip")
    return StreamingHttpResponse(filter(None, pieces), content_type="application/zip", headers=headers)


class _Buffer(io.RawIOBase):
    """Keeps what a `ZipFile` writes until it is sent."""

    def __init__(self) -> None:
        self._held = bytearray()

    def write(self, data: Any) -> int:
        self._held += data
        return len(data)

    def drain(self) -> bytes:
        held = bytes(self._held)
        self._held.clear()
        return held


def _archive(runs: Iterator[Run], log_key: str, actor: str) -> Iterator[bytes]:
    buffer = _Buffer()
    index: list[tuple[object, ...]] = [(*HEADER, "bundle", "bundle_sha256", "problem")]
    with zipfile.ZipFile(buffer, "w") as archive:
        for run in runs:
            name = f"bundles/{run.seal_id}.sealcase"
            try:
                digest = yield from _add_bundle(archive, buffer, name, proofs.bundle_of(run))
                index.append((*cells(run), name, digest, ""))
                audit.record(run.team, actor, Action.DOWNLOADED, run.seal_id, "the bundle, in an archive")
            except (Problem, BlobError, FormatError) as error:
                index.append((*cells(run), "", "", str(error)))
        archive.writestr("index.csv", b"".join(csv_lines(index)))
        archive.writestr("README.txt", _README.format(key=log_key))
    yield buffer.drain()


def _add_bundle(
    archive: zipfile.ZipFile, buffer: _Buffer, name: str, pieces: Iterator[bytes]
) -> Generator[bytes, None, str]:
    """Yields the archive's bytes while a bundle is written into it, and returns the bundle's SHA-256."""
    hasher = hashlib.sha256()
    with archive.open(name, "w", force_zip64=True) as member:
        for piece in pieces:
            hasher.update(piece)
            member.write(piece)
            yield buffer.drain()
    return hasher.hexdigest()
