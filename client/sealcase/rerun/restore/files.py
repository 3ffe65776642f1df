"""Puts a run's files back as they were before it began."""

from collections.abc import Callable, Mapping
from pathlib import Path

from sealcase.errors import UsageError
from sealcase.format.paths import absolute_path, is_within
from sealcase.format.seal import Seal
from sealcase.format.tree import FILE, FOLDER, LINK, UNREAD, WITHHELD, Entry
from sealcase.host.files import remove_tree
from sealcase.rerun.restore.git import ForRerun, restore_repositories
from sealcase.rerun.restore.statuses import restore_special_files
from sealcase.rerun.restore.tree_writer import TreeWriter
from sealcase.rerun.sealed_run import SealedRun, load_run
from sealcase.store.source import BlobSource


def restore_machine(
    run: SealedRun,
    writer: TreeWriter,
    source: BlobSource,
    is_taken: Callable[[str], bool],
    *,
    at_own_paths: bool,
    on_todays_clock: bool,
    for_witness: bool,
) -> None:
    """Writes every path at its own place below the writer's top, but those that a mount will cover.

    `at_own_paths` says that the command will see that top as `/`.
    """

    def stand_in(path: str, entry: Entry) -> bool:
        """Tells whether the run only saw that the file was there. Zeros must never pass for bytes that it read."""
        if run.read is None:
            return entry.kind == UNREAD and not entry.size
        return path not in run.read

    entries = {path: entry for path, entry in run.entries.items() if not is_taken(path)}
    withheld = [path for path in run.dummies if path in entries and entries[path].kind == WITHHELD]
    entries.update((path, run.dummies[path]) for path in withheld)
    repositories = {}
    for repository in run.seal.predicate.files.git:
        folder = absolute_path(repository.path, run.context.root)
        if repository.used:
            repositories[folder] = repository.tree
        else:
            # The run may have seen it in a listing.
            writer.make_folder(f"{folder}/.git")
    in_git = {path: entry for path, entry in entries.items() if "/.git/" in f"{path}/"}
    written = writer.write_entries(entries, source, stand_in=stand_in)
    restore_special_files(writer, run.statuses, written)
    # Git's index records these times, so they are set before it is written.
    _set_file_times(writer, written, run.times)

    def may_share(git_folder: str) -> bool:
        return at_own_paths and not is_taken(git_folder)

    # A sandbox gives every file to the sealed user. On another clock, their ctimes are not those that we see.
    owner = (run.context.uid, run.context.gid) if at_own_paths and on_todays_clock else None
    # An alias, a hook or a filter would be a program that only the agent vouches for. Any rerun of a seal of format 1
    # may count as its witness.
    rerun = ForRerun(in_git, may_share, owner, with_commands=not for_witness and run.seal.predicate.format > 1)
    restore_repositories(writer, repositories, written, source, rerun)
    # Where the repository that we wrote has a file, that one counts.
    missing = {path: entry for path, entry in in_git.items() if entry.kind == FOLDER or not writer.has(path)}
    written_in_git = writer.write_entries(missing, source, stand_in=stand_in, allowed_in_git=lambda _: True)
    _set_file_times(writer, written_in_git, run.times)
    writer.finish_folders(written | written_in_git, run.times)


def restore_workspace(seal: Seal, source: BlobSource, target: Path) -> list[str]:
    """Writes the workspace into a new or empty folder. Returns the names of its files whose bytes the seal lacks."""
    if not seal.has_hashed_workdir:
        raise UsageError(f"seal {seal.id[:12]} has no workdir with hashes, so there is nothing to restore.")
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise UsageError(f"{target} is not empty. Name a new or empty folder.")
    run = load_run(seal, source, with_system=False)
    root = run.context.root
    # Beyond its own files, the seal names much that the run only saw in a listing.
    held = run.own | {path for path, entry in run.entries.items() if entry.kind in (FILE, LINK)}
    entries = {path[len(root) :]: run.entries[path] for path in held if path != root and is_within(path, root)}
    times = {path[len(root) :]: ns for path, ns in run.times.items() if is_within(path, root)}
    repositories = {
        absolute_path(git.path, "/").rstrip("/"): git.tree for git in seal.predicate.files.git if not git.beyond
    }
    was_new = not target.exists()
    target.mkdir(parents=True, exist_ok=True)
    try:
        # Stand-ins serve only a rerun. A person who restores a workspace gets nothing that was not sealed.
        writer = TreeWriter(target)
        written = writer.write_entries(entries, source, allowed_in_git=_is_annexed)
        _set_file_times(writer, written, times)
        restore_repositories(writer, repositories, written, source)
        writer.finish_folders(written, times)
    except BaseException:
        # Half a workspace could be taken for the whole.
        leftovers = [target] if was_new else list(target.iterdir())
        for leftover in leftovers:
            if leftover.is_dir() and not leftover.is_symlink():
                remove_tree(leftover)
            else:
                leftover.unlink()
        raise
    lacking = (path for path in run.own if run.entries[path].kind not in (FILE, FOLDER, LINK))
    return sorted(map(run.places.name, lacking))


def _is_annexed(path: str) -> bool:
    """A person will run git in a restored workspace, so of git's folder we write only what is surely plain data."""
    folder, found, name = path.partition("/.git/annex/objects/")
    return bool(found) and "/.git/" not in f"{folder}/{name}/".lower()


def _set_file_times(writer: TreeWriter, written: Mapping[str, Entry], times: Mapping[str, int]) -> None:
    writer.set_times((path for path, entry in written.items() if entry.kind != FOLDER), times)
