"""Stores all that a rerun starts from: the workspace, the files beyond it, git, the software and the variables."""

import stat
from collections.abc import Iterable, Iterator, Mapping, Set

from msgspec import Struct, structs

from sealcase.capture.history.reads import History
from sealcase.capture.history.storing import store_repositories
from sealcase.capture.intake import Intake
from sealcase.capture.observe.observation import Observation, Original
from sealcase.capture.secrets import Secrets
from sealcase.capture.snapshot.workspace import Snapshot
from sealcase.capture.software.environment import describe_software
from sealcase.capture.store.system import usable_software, within_budget
from sealcase.capture.variables import with_variables
from sealcase.format.listing_order import encode_order
from sealcase.format.paths import parents
from sealcase.format.predicate import EnvSnapshot, FileRef, Files, Gap, System
from sealcase.format.statuses import Status, encode_statuses
from sealcase.format.tree import FILE, FOLDER, LINK, PLAIN_FOLDER, Entry, encode_times
from sealcase.secrets.settings import Origin


class Start(Struct, frozen=True, kw_only=True):
    """The stored start of a run. Its first four fields go into the seal as they are."""

    command: tuple[str, ...]
    env_snapshot: EnvSnapshot
    files: Files
    outside: tuple[FileRef, ...]
    workdir: str
    entries: Mapping[str, Entry]
    """Every sealed path, by absolute path."""
    inputs: Mapping[str, Entry]
    """The files among them that the run read, or may have read."""
    gaps: list[Gap]
    """What the run read of git's history, and the seal lacks."""
    software: Mapping[str, Entry]
    """The paths of the sealed system, which are not among `entries`."""


def store_start(
    snapshot: Snapshot, observation: Observation, history: History, secrets: Secrets, intake: Intake
) -> Start:
    """Leaves the intake screening for all of the run's secrets."""
    request = snapshot.request
    intake.screen_with(secrets.inputs)
    gaps = list(history.gaps)
    repositories = tuple(store_repositories(snapshot, observation, history, intake, gaps))
    state = dict(_store_originals(observation.originals, Origin.PRIVATE, snapshot, intake))
    in_budget = within_budget(observation.software, request.limits.system_bytes, intake)
    software_entries = dict(_store_originals(in_budget, Origin.INSTALLED, snapshot, intake))
    intake.screen_with(secrets.results.knowing(intake.settings_secrets))
    state = intake.without_secret_names(state)
    software_entries = usable_software(software_entries, intake)

    root = snapshot.context.root
    entries = state | {f"{root}/{name}": entry for name, entry in snapshot.files.items()}
    inputs_tree = None
    if observation.is_traced:
        inputs = files_among(observation.read - observation.names_only, entries)
        inputs_tree = store_inputs_tree(inputs, intake)
    else:
        # The run may have read any file, so the seal doesn't claim to know which.
        inputs = files_among(entries, entries)
    state_tree = state_times = system = None
    if state:
        state_tree, state_times = _store_from_top(state, observation.originals, intake)
    if software_entries:
        tree, tree_times = _store_from_top(software_entries, observation.software, intake)
        system = System(tree=tree, times=tree_times, folders=tuple(map(intake.mask_path, observation.software_folders)))
    times = {name: snapshot.scan.statuses[name].st_mtime_ns for name in snapshot.files}
    files = Files(
        times=intake.writer.put(encode_times(times)),
        state=state_tree,
        state_times=state_times,
        inputs=inputs_tree,
        git=repositories,
        system=system,
        order=intake.writer.put(encode_order(observation.listings)) if observation.listings else None,
        statuses=_store_statuses(observation.statuses, snapshot, entries.keys() | software_entries.keys(), intake),
        folder_bytes=observation.folder_bytes,
        outlines=tuple(structs.replace(line, path=intake.mask_path(line.path)) for line in observation.outlines),
        refusals=tuple(each for each in observation.refusals if intake.mask_path(each.path) == each.path),
        mounts=tuple(structs.replace(each, path=intake.mask_path(each.path)) for each in observation.mounts),
        git_boundaries=tuple(map(intake.mask_path, observation.git_boundaries)),
    )
    workdir = intake.take_tree(snapshot.files)
    software = describe_software(observation, software_entries, snapshot.places, request.environ, intake)
    software = with_variables(software, snapshot, entries, intake.scanner)
    outside = [path for path, entry in state.items() if entry.kind == FILE and not snapshot.places.inside(path)]
    return Start(
        command=tuple(map(intake.mask_text, request.arguments)),
        env_snapshot=structs.replace(software, workdir=workdir),
        files=files,
        outside=tuple(FileRef(path, state[path].ref) for path in sorted(outside)),
        workdir=workdir,
        entries=entries,
        inputs=inputs,
        gaps=gaps,
        software=software_entries,
    )


def files_among(paths: Iterable[str], entries: Mapping[str, Entry]) -> dict[str, Entry]:
    """Returns those of the paths that the seal holds as files, withheld ones included."""
    return {path: entries[path] for path in paths if path in entries and entries[path].kind not in (FOLDER, LINK)}


def store_inputs_tree(inputs: Mapping[str, Entry], intake: Intake) -> str:
    # A run may have put a folder where it found a file. A tree can't hold both, so what lies below is left out.
    holders = {path.rpartition("/")[0] for path in inputs}
    folders = {folder for folder in holders if inputs.keys().isdisjoint((folder, *parents(folder)))}
    return intake.take_tree({path[1:]: entry for path, entry in inputs.items() if path.rpartition("/")[0] in folders})


def _store_originals(
    originals: Mapping[str, Original], usual_origin: Origin, snapshot: Snapshot, intake: Intake
) -> Iterator[tuple[str, Entry]]:
    for path, original in originals.items():
        origin = Origin.INSTALLED if snapshot.places.is_system(path) or path.startswith("/etc/") else usual_origin
        entry: Entry | None = original.entry
        if original.now_at:
            now_at, status = original.now_at
            entry = intake.take(now_at, status, origin)
            # A gap is looked for under the path that the file had before the run moved it.
            for reasons in (intake.unreadable, intake.withheld):
                if now_at in reasons:
                    reasons[path] = reasons[now_at]
        elif original.pieces:
            entry = intake.take_pieces(path, original.entry, original.pieces(), origin)
        elif original.entry.kind == FILE:
            # It was copied before the run, and may have been withheld since.
            entry = snapshot.copies[path].entry
        if entry:
            yield path, entry


def _store_statuses(statuses: Mapping[str, Status], snapshot: Snapshot, sealed: Set[str], intake: Intake) -> str | None:
    """Stores those of the paths that the seal names anyway, of the workspace itself, and of its pipes and sockets."""
    root = snapshot.context.root
    also = {root, *parents(root), f"{root}/.git"}
    special = [path for path, status in statuses.items() if stat.S_ISFIFO(status.mode) or stat.S_ISSOCK(status.mode)]
    also |= set(special) - intake.secret_names(special)
    kept = {path: status for path, status in statuses.items() if path in sealed or path in also}
    return intake.writer.put(encode_statuses(kept)) if kept else None


def _folders_above(paths: Iterable[str]) -> set[str]:
    holders = {path.rpartition("/")[0] for path in paths} - {""}
    return holders.union(*map(parents, holders))


def _store_from_top(state: dict[str, Entry], originals: Mapping[str, Original], intake: Intake) -> tuple[str, str]:
    """Adds the folders on the way to `state`, and stores its tree and its times. Returns both digests."""
    # The tree is placed at `/`, so its names lack the leading slash.
    times = {path[1:]: originals[path].mtime_ns for path in state}
    for folder in _folders_above(state):
        if folder not in state or state[folder].kind != FOLDER:
            state[folder] = PLAIN_FOLDER
            times[folder[1:]] = 0
    listing = {path[1:]: entry for path, entry in state.items()}
    return intake.take_tree(listing), intake.writer.put(encode_times(times))
