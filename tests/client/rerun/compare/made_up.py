"""Results that no command made, for comparing in tables. The sealed run took 10 s on two cores, and the rerun 80 s."""

from datetime import UTC, datetime, timedelta

from msgspec.structs import replace

from sealcase.format.digest import digest_of
from sealcase.format.places import Places
from sealcase.format.predicate import Artifact, Comparison
from sealcase.rerun.compare.results import Comparer, Scope
from sealcase.rerun.result import Result
from sealcase.rerun.sealed_run import PLAIN_CONTEXT

SEALED = datetime(2026, 3, 1, 10, tzinfo=UTC)
RERUN = datetime(2026, 3, 15, 8, tzinfo=UTC)


def result(files=None, stdout="", stderr="", exit_code=0, uncut=()):
    def as_bytes(content):
        return content.encode() if isinstance(content, str) else content

    contents = {name: as_bytes(content) for name, content in (files or {}).items()}
    streams = map(as_bytes, (stdout, stderr, *uncut))
    blobs = {digest_of(data): data for data in (*filter(None, contents.values()), *streams)}
    return Result(
        exit_code=exit_code,
        artifacts={
            name: Artifact(name, data and digest_of(data), len(data or b""), (), deleted=not data)
            for name, data in contents.items()
        },
        stdout=digest_of(as_bytes(stdout)),
        stderr=digest_of(as_bytes(stderr)),
        tests=(),
        started=None,
        finished=None,
        pieces=lambda digest: iter([blobs[digest]]),
        cores=2,
        uncut=tuple(digest_of(as_bytes(text)) for text in uncut),
    )


def compare(first, second, command=(), scope=None, **rules):
    first = replace(first, started=SEALED, finished=SEALED + timedelta(seconds=10))
    second = replace(second, started=RERUN, finished=RERUN + timedelta(seconds=80))
    rules = Comparison(**rules)
    scope = scope or Scope(utc_offsets=(0, 0))
    return Comparer(first, second, rules, Places(PLAIN_CONTEXT, rules, command), scope).differences()


def excused(first, second, name=None, **options):
    """Returns the excuses under which two outputs, or two files of this name, are the same. Else returns None."""
    results = (result({name: each}) if name else result(stdout=each) for each in (first, second))
    found = compare(*results, **options)
    return None if found.found else " ".join(sorted(found.masked))


def statuses(found):
    return {output.path: output.status for output in found.outputs}
