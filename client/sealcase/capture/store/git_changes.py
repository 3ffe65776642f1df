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

# A file's time comes from a coarser clock than the run's start.
_TICK_NS = 10_000_000


def store_git_changes(
    snapshot: Snapshot, observation: Observation, started_ns: int, intake: Intake
) -> Iterator[FileRef]:
    written = [path for path in observation.written if "/refs/" in path or path.endswith(("/HEAD", "/packed-refs"))]
    if not written:
        return
    found: dict[str, Refs] = {folder: {} for folder in _made_repositories(written, snapshot, observation)}
    found |= {repo.folder: _refs_of(repo) for repo in snapshot.scan.repos.values()}
    for folder, before in sorted(found.items()):
        files = RepositoryFiles(folder)
        # What somebody else committed meanwhile is no result of this run.
        if any(map(files.holds_refs, written)) and (text := files.changes_since(before, started_ns - _TICK_NS)):
            name = snapshot.places.name(f"{folder}/{CHANGES_FILE}")
            yield FileRef(intake.mask_path(name), intake.take_stream([text]))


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
