"""Stores what a rerun needs of a git repository: its objects before the run, and its state afterwards."""

from collections.abc import Mapping

import msgspec

from sealcase.capture.intake import Intake
from sealcase.format.git_settings import is_safe_setting
from sealcase.format.git_state import STATE_FILE, GitState, object_path
from sealcase.format.tree import FILE, Entry
from sealcase.workspace.git import Repo
from sealcase.workspace.git_command import read_records, start_git
from sealcase.workspace.git_objects import ObjectReader

_GITS_SHORTEST_ID = 7


class RepoSnapshot(msgspec.Struct, frozen=True):
    """A repository as it was before the run. Its objects are stored; its state waits until all secrets are known."""

    state: GitState
    objects: dict[str, Entry]

    def store_tree(self, intake: Intake, *, used: bool = True) -> str:
        """Stores the state with its secrets masked, and returns the digest of the repository's tree.

        Aliases and other commands are kept only if the run `used` the repository.
        """
        mask = intake.scanner.mask_text
        masked = msgspec.structs.replace(
            self.state,
            config=tuple((key, mask(value)) for key, value in self.state.config if used or is_safe_setting(key)),
            files={name: mask(text) for name, text in self.state.files.items()},
        )
        # A branch or a staged path may spell out a secret too.
        data = intake.name_scanner.mask(msgspec.json.encode(masked))
        return intake.take_tree({**self.objects, STATE_FILE: Entry(FILE, 0o644, len(data), intake.writer.put(data))})


def snapshot_repo(repo: Repo, intake: Intake, *, with_earlier_versions: bool = True) -> RepoSnapshot:
    """Stores HEAD, or all history if that was asked for, and the earlier versions of the files that differ from it."""
    tips = sorted(filter(None, {*repo.refs.values(), repo.head}))
    objects, short_id_length = intake.cache.memo(
        f"git {repo.folder}",
        (tips, repo.history, intake.cache.secret_tags),
        tuple[dict[str, Entry], int],
        lambda: _store_reachable(repo, tips, intake),
    )
    changes = repo.index_changes()
    if with_earlier_versions:
        objects = objects | _store_objects(repo, changes.blobs, intake)
    return RepoSnapshot(repo.state(changes, short_id_length), objects)


def _store_reachable(repo: Repo, tips: list[str], intake: Intake) -> tuple[dict[str, Entry], int]:
    """Stores the objects of some commits. Also returns how long git makes a short id in this repository."""
    if not tips:
        return {}, _GITS_SHORTEST_ID
    short_id = start_git(repo.folder, "rev-parse", "--short", repo.head or tips[0])
    arguments = ["rev-list", "--objects", "--missing=allow-any"]
    if not repo.history:
        # The blobs of HEAD are the workspace's own files, which are stored anyway.
        arguments += ["--no-walk", "--filter=blob:none"]
    paths = {}
    for line in read_records(start_git(repo.folder, *arguments, *tips), "\n"):
        oid, _, path = line.partition(" ")
        paths[oid] = path
    return _store_objects(repo, paths, intake), len(read_records(short_id, "\n")[0])


def _store_objects(repo: Repo, paths: Mapping[str, str], intake: Intake) -> dict[str, Entry]:
    """Stores objects, given by id with their paths, and returns their entries in the repository's tree."""
    stored: dict[str, Entry] = {}
    if not paths:
        return stored
    with ObjectReader(repo.folder, intake.max_file_bytes) as reader:
        for oid, path in paths.items():
            found = reader.read(oid)
            if found is None or found.data is None:
                continue
            digest = intake.take_git_object(
                found.data, blob_path=f"{repo.folder}/{path}" if found.kind == "blob" else ""
            )
            if digest:
                stored[object_path(oid, found.kind)] = Entry(FILE, 0o444, len(found.data), digest)
    return stored
