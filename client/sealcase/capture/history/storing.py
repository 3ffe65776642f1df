"""Stores the git history that a run read, without its secrets."""

import os
from collections.abc import Iterator

from msgspec import structs

from sealcase.capture.history.reads import History, RepoReads
from sealcase.capture.intake import Intake
from sealcase.capture.observe.observation import Observation
from sealcase.capture.snapshot.git import RepoSnapshot
from sealcase.capture.snapshot.workspace import Snapshot
from sealcase.format.git_state import FILES_FOLDER, GitState, object_path
from sealcase.format.predicate import Gap, Repository
from sealcase.format.tree import FILE, Entry
from sealcase.host.files import lstat
from sealcase.secrets.files import is_credential_path, may_hold_credentials
from sealcase.secrets.settings import Origin
from sealcase.workspace.credentials import secrets_in_text
from sealcase.workspace.git_objects import ObjectReader


def secrets_in_history(history: History, snapshot: Snapshot) -> dict[str, str]:
    """Returns the secrets in the earlier versions of credential files that the run read, and so may have printed."""
    values: dict[str, str] = {}
    for reads in history.repositories.values():
        if reads.repo:
            values |= secrets_in_text("git config", reads.repo.config_text)
        objects = reads.objects
        blobs = [oid for oid, kind in objects.kinds.items() if kind == "blob"]
        versions = [(oid, path) for oid in blobs for path in objects.paths.get(oid, ()) if may_hold_credentials(path)]
        if not versions:
            continue
        with ObjectReader(reads.folder, snapshot.request.limits.max_file_bytes) as reader:
            for oid, path in versions:
                blob = reader.read(oid)
                if blob and blob.data and not snapshot.not_secret.clears(f"{reads.folder}/{path}"):
                    not_secret = snapshot.not_secret.names_for(f"{reads.folder}/{path}")
                    values |= secrets_in_text(path, os.fsdecode(blob.data), not_secret)
    return values


def store_repositories(
    snapshot: Snapshot, observation: Observation, history: History, intake: Intake, gaps: list[Gap]
) -> Iterator[Repository]:
    """Stores the workspace's repositories and any others that the run read. Adds to `gaps` what it can't keep."""
    others = dict(history.repositories)
    for name, repo in snapshot.scan.repos.items():
        stored = snapshot.repos[name]
        if repo.folder in others:
            stored = _with_history(stored, others.pop(repo.folder), snapshot, intake, gaps)
        used = bool(observation.may_have_used(repo.markers))
        yield Repository(name, stored.store_tree(intake, used=used), repo.history, used)
    for folder, reads in others.items():
        bare = RepoSnapshot(_bare_state(reads), {})
        stored = _with_history(reads.at_head or bare, reads, snapshot, intake, gaps)
        yield Repository(intake.mask_path(snapshot.places.name(folder)), stored.store_tree(intake), beyond=True)


def _bare_state(reads: RepoReads) -> GitState:
    is_sha256 = any(len(oid) == 64 for oid in reads.objects.kinds)
    object_format = "sha256" if is_sha256 else "sha1"
    return GitState(object_format=object_format, head=None, branch=None, refs={}, files={}, bare=True)


def _with_history(
    stored: RepoSnapshot, reads: RepoReads, snapshot: Snapshot, intake: Intake, gaps: list[Gap]
) -> RepoSnapshot:
    entries = stored.objects | dict(_store_objects(stored, reads, snapshot, intake, gaps))
    for name, path in reads.files.items():
        status = lstat(path)
        entry = intake.take(path, status, Origin.PRIVATE) if status else None
        if entry and entry.kind == FILE:
            entries[FILES_FOLDER + name] = entry
        elif path in intake.withheld:
            message = f"The run read it, but it is withheld: it {intake.withheld[path]}."
            gaps.append(Gap("secret_file", snapshot.places.name(path), message))
    repo = reads.repo
    if repo is None:
        return RepoSnapshot(stored.state, entries)
    refs = stored.state.refs | {name: repo.all_refs[name] for name in sorted(reads.refs)}
    state = structs.replace(
        stored.state,
        refs=refs,
        symbolic_refs={name: target for name, target in repo.symbolic_refs.items() if name in refs},
        # Git would tell of a history that was cut short, so the commits that the run never read are simply absent.
        shallow=repo.shallow,
        upstream=None,
        partial=not repo.history,
        blob_sizes=reads.objects.blob_sizes,
    )
    return RepoSnapshot(state, entries)


def _store_objects(
    stored: RepoSnapshot, reads: RepoReads, snapshot: Snapshot, intake: Intake, gaps: list[Gap]
) -> Iterator[tuple[str, Entry]]:
    objects = reads.objects
    wanted = {oid: kind for oid, kind in objects.kinds.items() if object_path(oid, kind) not in stored.objects}
    if not wanted:
        return
    with ObjectReader(reads.folder, intake.max_file_bytes) as reader:
        for oid, kind in wanted.items():
            paths = []
            if kind == "blob":
                paths = sorted(f"{reads.folder}/{path}" for path in objects.paths.get(oid, ()))
            found = reader.read(oid)
            data = found.data if found else None
            if data is None:
                gap_kind, reason = "too_large", "it is past the limit for one stored file"
            elif kind == "blob" and not paths:
                gap_kind, reason = "secret_file", "its path is unknown, so it could be a credential file"
                intake.learn_from_blob(data)
            elif any(is_credential_path(path) and not snapshot.not_secret.clears(path) for path in paths):
                gap_kind, reason = "secret_file", "it is a version of a credential file"
            elif any(map(snapshot.places.is_sealignored, paths)):
                gap_kind, reason = "left_out", ".sealignore names its file"
            else:
                digest = intake.take_git_object(data, blob_path=paths[0] if paths else "")
                if digest:
                    yield object_path(oid, kind), Entry(FILE, 0o444, len(data), digest)
                    continue
                gap_kind, reason = "secret_file", f"it holds {intake.scanner.find(data) or 'a secret setting'}"
            if oid in objects.read:
                subject = snapshot.places.name(paths[0] if paths else f"{reads.folder}/.git")
                message = f"The run read the {kind} {oid[:12]} from git's history, but it is withheld: {reason}."
                gaps.append(Gap(gap_kind, subject, message))
