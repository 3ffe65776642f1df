"""Sets today's workspace and software up as a sealed run's start, so that the run can be judged on them."""

import os
import re
import shutil
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import islice

from msgspec import Struct, structs

from sealcase.capture.pipeline import store_without_running
from sealcase.capture.process.program import CannotStart, find_program
from sealcase.capture.request import RunRequest, current_context
from sealcase.capture.store.start import Start
from sealcase.config import CaptureLimits
from sealcase.errors import BlobError, FormatError
from sealcase.experiments.used_packages import used_as_before
from sealcase.format.paths import absolute_path, is_within, parents, seal_name
from sealcase.format.predicate import EnvSnapshot, Predicate, Streams
from sealcase.format.report import Cause
from sealcase.format.seal import Seal
from sealcase.format.text import from_bytes, from_os, shortened, to_bytes, to_os
from sealcase.format.tree import FILE, FOLDER, Entry
from sealcase.recording.matching.volatile import Edits, relocate, tokens
from sealcase.rerun.blocked import Blocked
from sealcase.rerun.recorded import Playback
from sealcase.rerun.result import READ_BYTES
from sealcase.rerun.sealed_run import SealedRun, load_run, require_bytes, without_system
from sealcase.store.local import LocalStore
from sealcase.store.writer import BlobWriter

# These lead to today's programs and code. The other sealed variables keep their values.
_VARIABLES_FROM_TODAY = ("PATH", "PYTHONPATH")
_IMPORT = re.compile(r"^\s*(?:import .*|from [\w.]+)", re.MULTILINE)
_MAX_TEXT_BYTES = 1 << 20
_MAX_ALL_TEXT_BYTES = 8 << 20


class Today(Struct, frozen=True):
    """Holds the start that a replay runs from, and how it differs from the sealed one."""

    run: SealedRun
    """Its seal is the sealed run's own, with today's start in place of the sealed one. It is never stored."""
    moved: Mapping[str, str]
    """Today's workspace with the sealed one, if they lie in different places."""
    edits: Edits
    changed: tuple[str, ...]
    """The files that differ from the sealed ones."""
    notes: list[str]

    def adapted(self, playback: Playback) -> Playback:
        """Tells matching where today's workspace stands, and which values were edited."""
        replay = structs.replace(playback.replay, moved=self.moved, edits=self.edits)
        return structs.replace(playback, replay=replay, is_todays_code=True)


def set_up_today(
    seal: Seal, store: LocalStore, command: Sequence[str], environ: Mapping[str, str], progress: Callable[[str], None]
) -> Today:
    """Stores today's start. Without a `command`, the sealed one runs, in the folder that matches the sealed one."""
    old = seal.predicate
    if old.receipt.exit_code is None:
        raise Blocked(Cause("state", "seal", "The command never exited, so there is no result to compare with."))
    require_bytes(without_system(seal), store)
    sealed = load_run(seal, store, with_system=False)
    here = current_context(environ)
    to_here = {}
    if sealed.context.root != here.root:
        to_here[sealed.context.root] = here.root
    cwd = here.cwd
    if not command:
        command = [to_os(relocate(word, to_here)) for word in old.entry_command]
        cwd = relocate(sealed.context.cwd, to_here)

    sealed = _moved_to(sealed, here.root)
    pythons = _pythons_for_commands(old, here.root, environ)
    start = _store_todays_start(command, cwd, store, environ, progress, sealed.dummies, pythons)
    predicate = structs.replace(
        old,
        entry_command=start.command,
        context=structs.replace(sealed.context, root=here.root, cwd=cwd, os=here.os, arch=here.arch),
        streams=_relocated_streams(old.streams, store, to_here),
        env_snapshot=_with_sealed_variables(start.env_snapshot, old.env_snapshot, to_here),
        files=start.files,
    )
    run = load_run(structs.replace(seal, predicate=predicate, listed_files=None), store)
    # Only a trace would tell what today's code reads outside the workspace, so the sealed files stand in there.
    entries = {path: entry for path, entry in sealed.entries.items() if not is_within(path, here.root)}
    dummies = {path: copy for path, copy in sealed.dummies.items() if path not in run.entries} | dict(run.dummies)
    entries.update(run.entries)
    rewound = _rewind(entries, sealed, here.root)
    notes = []
    if rewound:
        notes.append(f"in the copy, what the sealed run did was undone first: {shortened(rewound)}")
    # A file that is as it was gets its sealed time too, since the command may print that.
    times = dict(run.times)
    times.update((path, ns) for path, ns in sealed.times.items() if entries.get(path) == sealed.entries[path])
    own = run.own | sealed.own
    changed = sorted(path for path in own if _content(entries.get(path)) != _content(sealed.entries.get(path)))

    old_text = _text_of(old.entry_command, map(sealed.entries.get, changed), store)
    new_text = _text_of(start.command, map(entries.get, changed), store)
    imports_nothing_new = set(_IMPORT.findall(new_text)) <= set(_IMPORT.findall(old_text))
    if old.capture == "trace" and imports_nothing_new and start.command[1:] == old.entry_command[1:]:
        software = used_as_before(predicate.env_snapshot, old.env_snapshot, to_here)
        predicate = structs.replace(predicate, env_snapshot=software)
    return Today(
        run=structs.replace(
            run,
            seal=structs.replace(run.seal, predicate=predicate),
            entries=entries,
            times=times,
            dummies=dummies,
            own=frozenset(own & entries.keys()),
        ),
        moved={to_os(new_root): to_os(old_root) for old_root, new_root in to_here.items()},
        edits=Edits(_volatile_values(old_text), _volatile_values(new_text)),
        changed=tuple(map(run.places.name, changed)),
        notes=notes,
    )


def _pythons_for_commands(old: Predicate, root: str, environ: Mapping[str, str]) -> list[str]:
    """Finds today's Python for an agent whose commands used one. Its own command line says nothing of that."""
    if not (old.commands and old.env_snapshot.pythons):
        return []
    names = (f"{to_os(root)}/.venv/bin/python", "python", "python3")
    found = filter(None, (shutil.which(name, path=environ.get("PATH")) for name in names))
    return [from_os(os.path.abspath(path)) for path in islice(found, 1)]


def _store_todays_start(
    command: Sequence[str],
    cwd: str,
    store: LocalStore,
    environ: Mapping[str, str],
    progress: Callable[[str], None],
    needs_dummy: Collection[str],
    more_programs: Sequence[str],
) -> Start:
    name = command[0]
    if "/" in name:
        name = os.path.join(to_os(cwd), name)
    try:
        program = find_program(name, environ)
    except CannotStart as error:
        advice = "Name today's command: sealcase replay SEAL -- COMMAND"
        raise Blocked(Cause("environment", "entry_command", f"{error} {advice}")) from None
    request = RunRequest(arguments=tuple(command), environ=environ, limits=CaptureLimits.from_environ(environ))
    return store_without_running(request, program, store, progress, needs_dummy, more_programs)


def _moved_to(run: SealedRun, root: str) -> SealedRun:
    """Returns a run whose `entries`, `times`, `own` and `dummies` lie below another root."""

    def moved(path: str) -> str:
        return absolute_path(run.places.name(path), root)

    return structs.replace(
        run,
        entries={moved(path): entry for path, entry in run.entries.items()},
        times={moved(path): ns for path, ns in run.times.items()},
        own=frozenset(map(moved, run.own)),
        dummies={moved(path): copy for path, copy in run.dummies.items()},
    )


def _with_sealed_variables(today: EnvSnapshot, sealed: EnvSnapshot, to_here: Mapping[str, str]) -> EnvSnapshot:
    variables = today.env_listed
    for name, value in (sealed.env or {}).items():
        if name not in _VARIABLES_FROM_TODAY:
            variables[name] = value and relocate(value, to_here)
    return structs.replace(
        today, env=variables, env_names=sealed.env_names, env_ordinary=sealed.env_ordinary, env_order=sealed.env_order
    )


def _relocated_streams(streams: Streams, store: LocalStore, to_here: Mapping[str, str]) -> Streams:
    """Returns the sealed streams as they would read had the run been in this workspace."""
    if not to_here:
        return streams
    digests = {name: digest for name, digest in structs.asdict(streams).items() if digest}
    # These bytes passed the intake when they were sealed. Masking them again could make them differ from the replay's.
    with BlobWriter(store) as writer:
        for name, digest in digests.items():
            with suppress(BlobError, FormatError):
                text = from_bytes(store.read(digest, READ_BYTES))
                digests[name] = writer.put(to_bytes(relocate(text, to_here)))
        writer.commit()
    return Streams(**digests)


def _rewind(entries: dict[str, Entry], sealed: SealedRun, root: str) -> list[str]:
    """Undoes in `entries` what the sealed run itself did, and returns the names of the files that it put back."""
    # Otherwise a file that the run deleted would not be there to delete again.
    before = sealed.entries
    rewound = []
    for artifact in sealed.seal.predicate.artifact_seal:
        path = absolute_path(artifact.path, root)
        now = entries.get(path)
        is_as_the_run_left_it = (now.ref if now else None) == artifact.sha256
        if not is_as_the_run_left_it or _content(now) == _content(before.get(path)):
            continue
        folders = [folder for folder in parents(path) if folder.startswith(f"{root}/")]
        if path not in before:
            del entries[path]
            rewound.append(path)
        elif all(entries[folder].kind == FOLDER for folder in folders if folder in entries):
            entries.update((restored, before[restored]) for restored in (*folders, path) if restored in before)
            rewound.append(path)
    # The folders that the run made go too, unless they hold something else by now.
    made = {folder for path in rewound for folder in parents(path) if folder in entries and folder not in before}
    if made:
        needed = {folder for path in entries.keys() - made for folder in parents(path)}
        for folder in made - needed - {root}:
            del entries[folder]
    return [seal_name(path, root) for path in rewound]


def _content(entry: Entry | None) -> str | None:
    if entry is None or entry.kind == FOLDER:
        return None
    return entry.ref


def _text_of(command: Sequence[str], files: Iterable[Entry | None], store: LocalStore) -> str:
    """Joins a command line and some files into one text, as far as the limits allow."""
    texts = list(command)
    bytes_left = _MAX_ALL_TEXT_BYTES
    for entry in files:
        if entry and entry.kind == FILE and entry.size <= min(_MAX_TEXT_BYTES, bytes_left):
            bytes_left -= entry.size
            texts.append(store.read(entry.ref).decode(errors="replace"))
    return "\n".join(texts)


def _volatile_values(text: str) -> frozenset[str]:
    """Returns the ids, times and their like that a text spells out."""
    return frozenset(value.text for _, _, value in tokens(text))
