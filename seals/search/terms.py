"""Indexes a run's labels, host, commit, origin, gaps, packages and hashes, so that each finds it without a scan.

Packages are indexed once for each environment: a run has one term for its whole set of them, and one for those of
its operating system.
"""

import msgspec
from django.db.models import QuerySet
from packaging.utils import canonicalize_name

from sealcase.format.digest import EMPTY, digest_of
from sealcase.format.predicate import EnvSnapshot
from sealcase.format.seal import Seal
from seals import lasting
from seals.models import PinnedPackage, Run, Term
from teams.models import Team

LABEL, HOST, COMMIT, GAP, PACKAGES = "label", "host", "commit", "gap", "packages"
# The hashes of what a run printed, of its standard input, and of its workspace and recording.
OUTPUT, STDIN, PART = "output", "stdin", "part"
# These kinds, and those in `ORIGINS`, have the names of their filters.
PULL_REQUEST, SESSION = "pull_request", "session"
MAX_LABELS = 50
_LONGEST = 200

Pin = tuple[str, str]
"""A package's name and version."""


def fitted(text: str) -> str:
    """Fits a text to the index. One that is too long keeps its start, and a hash stands for the rest."""
    return text if len(text) <= _LONGEST else f"{text[: _LONGEST - 17]}…{digest_of(text.encode())[:16]}"


def terms_of(run: Run, seal: Seal) -> list[Term]:
    """Makes the run's unsaved terms, and saves the sets of packages that they point at."""
    predicate = seal.predicate
    terms = [(LABEL, f"{name}={value}") for name, value in sorted(predicate.labels.items())[:MAX_LABELS]]
    terms += [(HOST, run.hostname.lower()), (COMMIT, run.git_head.lower())]
    terms += [(GAP, kind) for kind in sorted({gap.kind[:40] or "unknown" for gap in predicate.gaps})[:20]]
    for packages in (_language_packages(predicate.env_snapshot), system_packages(predicate.env_snapshot)):
        terms.append((PACKAGES, _save_packages(run.team, packages)))
    terms += hashes_of(seal)
    terms += origin_terms(run)
    distinct = {(kind, fitted(text)) for kind, text in terms if text}
    return [Term(run_id=run.pk, team_id=run.team_id, kind=kind, text=text) for kind, text in distinct]


def origin_terms(run: Run) -> list[tuple[str, str]]:
    """Returns the kind and the text of a term for each column that says where a run comes from."""
    columns = [(name, getattr(run, name)) for name in ("repository", "branch", "agent", PULL_REQUEST, SESSION)]
    columns += [("model", name) for name in run.model_names]
    return [(kind, str(value)) for kind, value in columns if value]


def hashes_of(seal: Seal) -> set[tuple[str, str]]:
    """Returns the kind and the text of a term for each hash that a run has beside those of its files."""
    predicate = seal.predicate
    streams = predicate.streams
    hashes = [(OUTPUT, streams.stdout), (OUTPUT, streams.stderr), (STDIN, streams.stdin)]
    hashes.append((PART, predicate.env_snapshot.workdir))
    if predicate.recording:
        hashes.append((PART, predicate.recording.sha256))
    return {(kind, digest) for kind, digest in hashes if digest and digest != EMPTY}


def _language_packages(snapshot: EnvSnapshot) -> list[Pin]:
    packages = [*(snapshot.deps or {}).items(), *snapshot.node_packages.items()]
    return packages + [(package.name, package.version) for package in snapshot.packages]


def system_packages(snapshot: EnvSnapshot) -> list[Pin]:
    return [(tool.package, tool.version or "") for tool in snapshot.system if tool.package]


def named_set(packages: list[Pin]) -> tuple[str, list[Pin]]:
    """Returns the name of a set of packages, and its members as they are indexed."""
    pins = sorted({(fitted(canonicalize_name(name)), fitted(version)) for name, version in packages})
    return digest_of(msgspec.json.encode(pins)), pins


def _save_packages(team: Team, packages: list[Pin]) -> str:
    """Saves a set of packages unless the team has it. Returns the set's name, or "" for no packages."""
    if not packages:
        return ""
    group, pins = named_set(packages)
    if not lasting.present(PinnedPackage, team, "group", {group}):
        rows = (PinnedPackage(team=team, group=group, name=name, version=version) for name, version in pins)
        PinnedPackage.objects.bulk_create(rows, ignore_conflicts=True)
    return group


def having(team: Team, kind: str, text: str) -> QuerySet[Term, int]:
    """Returns the row numbers of the runs with this term, for use as a subquery."""
    return Term.objects.filter(team=team, kind=kind, text=fitted(text)).values_list("run", flat=True)


def at_commit(team: Team, start: str) -> QuerySet[Term, int]:
    """Returns the row numbers of the runs whose commit starts so."""
    # Unlike LIKE, a range uses the index under any collation.
    found = Term.objects.filter(team=team, kind=COMMIT, text__range=(start, start + "z" * 64), text__startswith=start)
    return found.values_list("run", flat=True)
