"""Gaps for files that the run used, or may have used, and whose bytes the seal lacks."""

from collections.abc import Iterator

from sealcase.capture.store.stored_run import StoredRun
from sealcase.format.places import SECRET_FOLDERS
from sealcase.format.predicate import Gap
from sealcase.format.tree import FILE, TOO_LARGE, UNREAD, WITHHELD
from sealcase.secrets.advice import how_to_clear
from sealcase.workspace.git import is_stray_git_file


def unsealed_inputs(run: StoredRun) -> Iterator[Gap]:
    intake = run.intake
    kinds = {path: entry.kind for path, entry in run.start.inputs.items() if entry.kind != FILE}
    # Software that is sealed by its hash alone is no gap, since a rerun gets the very same bytes or none.
    kinds.update((path, entry.kind) for path, entry in run.start.software.items() if entry.kind in (WITHHELD, UNREAD))
    for path, kind in sorted(kinds.items()):
        name = run.snapshot.places.name(path)
        # Most workspaces hold some secret, so it is a gap only if the run is known to have read it.
        if kind == WITHHELD and path in run.observation.read:
            reason = intake.withheld[path]
            advice = how_to_clear(name, reason)
            if not reason.startswith("holds"):
                reason = f"is {reason}"
            yield Gap("secret_file", name, f"The run read it, but it is withheld: it {reason}. {advice}")
        elif kind == TOO_LARGE:
            message = f"It is past the limit of {intake.max_file_bytes:,} bytes. Only its hash is kept."
            yield Gap("too_large", name, message)
        elif kind == UNREAD and path in intake.unreadable:
            advice = "Mend that and run again, or list it in .sealignore."
            yield Gap("unreadable", name, f"It was not sealed: {intake.unreadable[path]}. {advice}")


def live_inputs(run: StoredRun) -> Iterator[Gap]:
    message = "Something else wrote it during the run. A rerun lacks that writer, and the bytes that the run read."
    # With `sealcase run -- grep -r … > found.txt`, the writer is we.
    for path in sorted(run.observation.live_inputs.keys() - run.snapshot.own_output.keys()):
        yield Gap("live_input", run.snapshot.places.name(path), message)


def mounted_secrets(run: StoredRun) -> Iterator[Gap]:
    folders = tuple(f"{folder}/" for folder in SECRET_FOLDERS)
    for path in sorted(path for path in run.observation.read if path.startswith(folders)):
        yield Gap("secret_file", path, "The run read it, but nothing in this folder is ever sealed.")


def from_earlier_stages(run: StoredRun) -> list[Gap]:
    """Returns the gaps that only an earlier stage could see, such as a file that was overwritten."""
    return run.observation.gaps + run.start.gaps + run.results.gaps


def unread_repositories(run: StoredRun) -> Iterator[Gap]:
    for folder, problem in run.snapshot.scan.git_problems.items():
        # A trace seals such a file as any other, unless it should have led to the workspace's own repository.
        may_be_sealed = run.observation.is_traced and folder != "."
        if not (may_be_sealed and is_stray_git_file(f"{run.snapshot.scan.root}/{folder}/.git")):
            yield Gap("unreadable", f"{folder}/.git", f"The repository was not sealed: {problem}.")


def secret_names(run: StoredRun) -> Iterator[Gap]:
    message = "The run read it, but it is withheld: it holds a secret in its name."
    for path in sorted(run.intake.secret_paths & run.observation.read):
        yield Gap("secret_file", run.snapshot.places.name(path), message)


def git_hooks(run: StoredRun) -> Iterator[Gap]:
    repos = run.snapshot.scan.repos.values()
    elsewhere = {repo.git_folders[-1] for repo in repos if not repo.git_folders[-1].endswith("/.git")}
    hook_folders = tuple(f"{folder}/hooks/" for folder in elsewhere)
    message = "The run used this git hook, and a rerun has none in a submodule."
    for path in sorted(path for path in run.observation.read if path.startswith(hook_folders)):
        yield Gap("left_out", run.snapshot.places.name(path), message)


def closed_folders(run: StoredRun) -> Iterator[Gap]:
    # A trace would have named any file in there that the run could read.
    if run.observation.is_traced:
        return
    message = "This folder can't be listed, so it is sealed as empty."
    for folder in run.snapshot.scan.denied:
        yield Gap("unreadable", run.snapshot.places.name(folder), message)
