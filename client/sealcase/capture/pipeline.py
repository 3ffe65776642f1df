"""The sealing pipeline. Each stage takes what earlier ones returned, and returns a value of its own.

| Stage         | Where        | Returns            |
|---------------|--------------|--------------------|
| snapshot      | `snapshot/`  | `Snapshot`         |
| run           | `process/`   | `Execution`        |
| observe       | `observe/`   | `Observation`      |
| read history  | `history/`   | `History`          |
| learn secrets | `secrets.py` | `Secrets`          |
| store         | `store/`     | `Start`, `Results` |
| find commands | `agent/`     | `Predicate`        |
| sign          | `signing.py` | `Seal`             |

Files and streams reach the store through `intake.py`. `run.py` calls `prepare`, runs the command, and calls `seal`.
"""

import os
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager

from msgspec import Struct, structs

from sealcase.capture.history.reads import History, read_history
from sealcase.capture.intake import Intake
from sealcase.capture.observe.scanned import guess_inputs, observe_by_scan
from sealcase.capture.observe.traced import observe_by_trace, with_other_stores
from sealcase.capture.process.execution import Execution
from sealcase.capture.recorder import Recorder
from sealcase.capture.request import RunRequest, current_context
from sealcase.capture.secrets import learn_secrets, screen_snapshot
from sealcase.capture.signing import predicate_for, sign
from sealcase.capture.snapshot.workspace import Snapshot, take_snapshot, unmatched_inputs
from sealcase.capture.store.dummies import store_dummies
from sealcase.capture.store.results import store_results
from sealcase.capture.store.start import Start, files_among, store_start
from sealcase.capture.store.stored_run import StoredRun
from sealcase.capture.trace.pack_log import PackLog
from sealcase.capture.trace.supervisor import TraceSettings
from sealcase.capture.trace.tracer import Tracer
from sealcase.format.envelope import SigningKey
from sealcase.format.seal import Seal
from sealcase.format.text import from_os
from sealcase.host.ptrace import relayed
from sealcase.host.refused_calls import refused_calls
from sealcase.store.local import LocalStore


class Prepared(Struct, frozen=True):
    """A command that is ready to run."""

    program: str
    snapshot: Snapshot
    unmatched_inputs: list[str]
    key: SigningKey
    """Read before the run, so that the command can't have another put in its place."""
    intake: Intake
    recorder: Recorder
    pack_log: PackLog
    tracer: Tracer | None


@contextmanager
def prepare(
    request: RunRequest, program: str, store: LocalStore, progress: Callable[[str], None], *, is_traced: bool
) -> Iterator[Prepared]:
    """Does all that comes before the command. Leaving the `with` block drops whatever no seal stands on."""
    context = structs.replace(current_context(request.environ), refused_calls=refused_calls())
    # A tracer around us must hear who we are before we read every file of the workspace.
    outer_pack_log = relayed.greet()
    with (
        Intake(store, context, request.limits.max_file_bytes, progress) as intake,
        closing(Recorder(request, store.folder / "tmp", context.root, is_traced=is_traced)) as recorder,
        closing(PackLog(store.folder / "tmp", outer_pack_log)) as pack_log,
        ExitStack() as stack,
    ):
        snapshot = take_snapshot(request, context, intake, is_traced=is_traced)
        tracer = None
        if is_traced:
            settings = _trace_settings(snapshot, pack_log, recorder)
            tracer = stack.enter_context(closing(Tracer(settings, store.folder / "tmp")))
        key = store.signing_key()
        yield Prepared(program, snapshot, unmatched_inputs(snapshot), key, intake, recorder, pack_log, tracer)


def seal(prepared: Prepared, execution: Execution) -> Seal:
    """Does all that comes after the command."""
    snapshot = prepared.snapshot
    intake = prepared.intake
    prepared.recorder.stop()
    if prepared.tracer:
        snapshot = with_other_stores(snapshot, prepared.tracer.trace.files)
        observation = observe_by_trace(snapshot, execution, prepared.tracer, prepared.recorder.is_recorded, intake)
    else:
        observation = observe_by_scan(snapshot, prepared.program, execution.started_ns, intake)
    history = read_history(snapshot, observation, prepared.pack_log.offsets(), intake)
    observation = history.without_object_files(observation)
    secrets = learn_secrets(snapshot, observation, history, prepared.recorder.learnt_secrets())
    snapshot = screen_snapshot(snapshot, secrets, intake)
    start = store_start(snapshot, observation, history, secrets, intake)
    results = store_results(snapshot, execution, observation, start, intake)
    run = StoredRun(snapshot, execution, observation, start, results, intake)
    predicate = prepared.recorder.added_to(predicate_for(run), intake)
    recording = prepared.recorder.recording
    if observation.is_traced:
        used = {**start.software, **start.inputs}
        dummies = store_dummies(used, observation.originals, snapshot, intake, with_settings=bool(recording))
        predicate = structs.replace(predicate, files=structs.replace(predicate.files, dummies=dummies))
    if recording and observation.is_traced:
        # Most runs record nothing, and this loads the recording package.
        from sealcase.capture.agent.story import with_story

        predicate = with_story(predicate, run, recording)
    return sign(predicate, prepared.key, intake)


def store_without_running(
    request: RunRequest,
    program: str,
    store: LocalStore,
    progress: Callable[[str], None],
    needs_dummy: Collection[str] = (),
    more_programs: Sequence[str] = (),
) -> Start:
    """Stores all that a command might start from here and now. A replay takes its snapshot this way.

    `needs_dummy` holds the paths of the settings files that get a copy with dummies if they are withheld, and
    `more_programs` those of programs that the command is known to start.
    """
    context = current_context(request.environ)
    with Intake(store, context, request.limits.max_file_bytes, progress) as intake:
        snapshot = take_snapshot(request, context, intake, is_traced=False)
        observation = guess_inputs(snapshot, program, intake, more_programs)
        secrets = learn_secrets(snapshot, observation, History())
        start = store_start(snapshot, observation, History(), secrets, intake)
        dummies = store_dummies(files_among(needs_dummy, start.entries), {}, snapshot, intake)
        intake.commit()
    return structs.replace(start, files=structs.replace(start.files, dummies=dummies))


def _trace_settings(snapshot: Snapshot, pack_log: PackLog, recorder: Recorder) -> TraceSettings:
    request = snapshot.request
    bytecode_folder = request.environ.get("PYTHONPYCACHEPREFIX")
    return TraceSettings(
        environ=request.environ,
        root=snapshot.context.root,
        is_system=snapshot.places.is_system,
        bytecode_folder=from_os(os.path.realpath(bytecode_folder)) if bytecode_folder else None,
        needs_copy=snapshot.needs_copy,
        pack_log=pack_log.path,
        copy_budget=request.limits.copied_bytes,
        may_be_own=snapshot.may_be_own,
        is_as_found=snapshot.is_as_found,
        is_recorded=recorder.tracer_line is not None,
        proxy_line=recorder.tracer_line,
    )
