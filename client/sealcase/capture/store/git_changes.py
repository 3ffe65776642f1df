"""Stores what a traced run did to the refs of the workspace's repositories."""

from collections.abc import Iterator

from sealcase.capture.intake import Intake
from sealcase.capture.observe.observation import Observation
from sealcase.capture.snapshot.workspace import Snapshot
from sealcase.format.git_state import CHANGES_FILE
from sealcase.format.predicate import FileRef
from sealcase.format.text import to_bytes
from sealcase.workspace.git import Repo
from sealcase.workspace.git_changes import Refs, RepositoryFiles


def store_git_changes(
    snapshot: Snapshot, observation: Observation, started_ns: int, intake: Intake
) -> Iterator[FileRef]:
    written = [path for path in observation.written if "/refs/" in path or path.endswith(("/HEAD", "/packed-refs"))]
    repos = {repo.folder: repo for repo in snapshot.scan.repos.values()}
    for folder in sorted({*repos, *_made_repositories(written, snapshot, observation)}):
        files = RepositoryFiles(folder)
        if files.head() is None:
            continue
        text = b""
        # Most runs leave git alone, and a repository may have thousands of refs.
        if written:
            before = _refs_of(repos[folder]) if folder in repos else {}
            text = files.changes_since(before, started_ns, observation.touched)
        name = intake.mask_path(snapshot.places.name(f"{folder}/{CHANGES_FILE}"))
        yield FileRef(name, intake.take_stream([text]) if text else None)


def _made_repositories(written: list[str], snapshot: Snapshot, observation: Observation) -> Iterator[str]:
    for path in written:
        folder = path.removesuffix("/.git/HEAD")
        if folder != path and path in observation.absent and snapshot.places.keeps_results(folder):
            yield folder


def _refs_of(repo: Repo) -> Refs:
    """Returns the refs from before the run, as `RepositoryFiles.refs` would have."""
    refs = {name: oid for name, oid in repo.all_refs.items() if name not in repo.symbolic_refs}
    refs["HEAD"] = f"ref: refs/heads/{repo.branch}" if repo.branch else repo.head or ""
    return {to_bytes(name): to_bytes(value) for name, value in refs.items()}
