"""Makes and judges attempts at a recorded seal, whose model calls go to a proxy that answers from the recording."""

from collections.abc import Callable, Mapping
from datetime import datetime
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec import Struct, structs

from sealcase.errors import SealcaseError
from sealcase.format.gap_kinds import gap_kind
from sealcase.format.predicate import Gap
from sealcase.format.report import Cause, Report, Verdict
from sealcase.format.seal import Seal
from sealcase.format.text import to_os
from sealcase.recording.calls import Recording
from sealcase.recording.display.view import StepView
from sealcase.recording.providers import PROVIDERS
from sealcase.recording.proxy.server import Proxy
from sealcase.recording.replay.plan import Findings, Pause, Replay, Resume
from sealcase.recording.scope import Scope
from sealcase.recording.storage.files import load_recording
from sealcase.rerun.attempt import Attempt
from sealcase.rerun.diagnosis import Judged, diagnosed
from sealcase.rerun.echoes import with_recorded_echoes
from sealcase.rerun.isolation.interface import Isolation
from sealcase.rerun.printed import PrintedComparer
from sealcase.rerun.result import Result, sealed_result
from sealcase.rerun.sealed_run import SealedRun
from sealcase.rerun.session import RerunSession


class Playback(Struct, frozen=True):
    """Says how the proxy answers during an attempt, and where it pauses."""

    replay: Replay
    environ: Mapping[str, str] = {}
    """The upstreams and keys for live calls. The command never sees them."""
    pause_at: int | None = None
    ask: Callable[[str, StepView], Resume] | None = None
    """Gets the folder of the workspace as it stands, and the step that is held."""
    is_todays_code: bool = False


class Played(Struct, frozen=True):
    """Holds a finished attempt, with what its proxy saw."""

    attempt: Attempt
    result: Result
    findings: Findings
    proxy: Proxy
    moved: Mapping[str, str]
    """Each throwaway folder, and the path that it stands for."""
    supplied: frozenset[str]
    """The variables that the command got from us."""
    rules: frozenset[str]
    """The project's own rules that its tool results needed."""


class Halted(SealcaseError):
    """Says that the proxy had the command killed."""

    def __init__(self, findings: Findings) -> None:
        super().__init__("the run was stopped")
        self.findings = findings


def play(session: RerunSession, playback: Playback, *, clock: datetime | None = None) -> Played:
    """Makes one attempt, with a proxy beside it. Raises `Halted`, and whatever an attempt raises."""
    replay = playback.replay
    root = session.run.context.root
    session.isolation.require_fair_replay(replay, root)
    attempt = session.new_attempt(clock=clock)
    moved = attempt.isolation.moved_folders()
    if moved:
        # A replay on today's code may itself run in another folder than the one that was recorded.
        replay = structs.replace(replay, moved={real: replay.moved.get(path, path) for real, path in moved.items()})
    if playback.ask and playback.pause_at:
        ask = partial(playback.ask, attempt.isolation.writer.real_path(root))
        replay = structs.replace(replay, pause=Pause(playback.pause_at, ask))
    printed = PrintedComparer(session, attempt, is_log=not playback.is_todays_code)
    replay = structs.replace(replay, compare_output=printed.compare, exact=session.run.seal.predicate.comparison.exact)
    with TemporaryDirectory(prefix="sealcase-") as scratch, Proxy(playback.environ, replay=replay) as proxy:
        trust = _open_recorded_hosts(proxy, replay.recording, attempt.isolation, Path(scratch, "trust"))
        port = attempt.isolation.connect(proxy)
        names = session.run.seal.predicate.env_snapshot.env_names
        variables = (
            _masked_variables(replay.recording, names) | proxy.environment(port, _key_names(replay, names)) | trust
        )
        try:
            result = attempt.run(variables, secrets=proxy.dummy_keys, halted=proxy.stopped.is_set)
        except SealcaseError:
            if proxy.stopped.is_set():
                raise Halted(proxy.findings()) from None
            raise
    if proxy.stopped.is_set():
        raise Halted(proxy.findings())
    return Played(attempt, result, proxy.findings(), proxy, moved, frozenset(variables), frozenset(printed.rules))


def _open_recorded_hosts(proxy: Proxy, recording: Recording, isolation: Isolation, folder: Path) -> dict[str, str]:
    """Has the proxy serve the hosts that the recorded run's did. Returns the variables by which it is trusted."""
    transport = recording.transport
    if transport is None:
        return {}
    scope = Scope(transport.named_hosts, transport.configured_hosts)
    proxy.open_hosts(scope, transport.redirected, folder, diverts=transport.is_diverted)
    return proxy.trust_variables(isolation.share(folder))


def judge_as_recorded(session: RerunSession) -> Report:
    """Judges an ordinary rerun, which gets every reply at once and makes no live call."""
    recording = load_recording(session.run.seal, session.source)
    return judge_recorded(session, Playback(Replay(recording=recording, carries_on=True)))


def judge_recorded(session: RerunSession, playback: Playback) -> Report:
    """Makes an attempt, and more if they may explain it."""
    first = _judged_attempt(session, playback, None, with_causes=True)
    # A second attempt would pause again, or go live again.
    if playback.pause_at or playback.replay.live_misses or playback.replay.live_models:
        return first.report
    # Only the date could be the reason for a miss.
    if not session.options.may_set_clock and any(cause.layer == "model" for cause in first.report.causes):
        return first.report
    return diagnosed(session, first, partial(_judged_attempt, session, playback))


def _judged_attempt(
    session: RerunSession, playback: Playback, clock: datetime | None, *, with_causes: bool = False
) -> Judged:
    """Judges both an attempt's result and whether its calls were the recorded ones."""
    try:
        played = play(session, playback, clock=clock)
    except Halted as halted:
        return Judged(_halted_report(session.run.seal, halted.findings), None)
    findings = played.findings
    result = with_recorded_echoes(sealed_result(session.run.seal, session.source), played.result, findings.echoes)
    report = session.judge(result, with_causes=with_causes)
    causes = []
    if findings.live_calls:
        causes.append(Cause("model", "live calls", f"{findings.notes[0]}, so this run is no reproduction"))
        if findings.first_live_miss:
            causes.append(findings.first_live_miss)
    causes += findings.causes
    # The rerun did not lack a variable that we supplied.
    causes += [cause for cause in report.causes if cause.layer != "environment" or cause.subject not in played.supplied]
    blameless = _agents_own_gaps(session.run) if findings.strayed_in_command else set()
    cleared = {(gap_kind(gap.kind).layer, gap.subject) for gap in blameless}
    causes = [cause for cause in causes if (cause.layer, cause.subject) not in cleared]
    verdict = report.verdict
    if not findings.faithful:
        failed = bool(findings.misses) or verdict == Verdict.FAILED
        verdict = session.verdict_on_mismatch(failed=failed, blameless=blameless).value
    report = structs.replace(
        report,
        verdict=verdict,
        masked=tuple(sorted({*report.masked, *findings.masked})),
        rules=tuple(sorted({*report.rules, *played.rules})),
        causes=tuple(causes),
        notes=(*findings.notes, *report.notes),
    )
    return Judged(report, result)


def _agents_own_gaps(run: SealedRun) -> set[Gap]:
    """Returns the gaps that can't explain a command's result.

    No command read the withheld file, and the agent got its copy; or no command reached for the network.
    """
    predicate = run.seal.predicate
    names = set(map(run.places.name, run.dummies)).intersection(predicate.read_by_agent_alone)
    gaps = {gap for gap in predicate.gaps if gap.kind == "secret_file" and gap.subject in names}
    if predicate.commands_were_offline:
        gaps.update(gap for gap in predicate.gaps if gap.kind == "network")
    return gaps


def _halted_report(seal: Seal, findings: Findings) -> Report:
    if findings.stopped:
        verdict = Verdict.BLOCKED
        why = "It was stopped at a pause, so there is no result to judge."
    else:
        verdict = Verdict.FAILED
        why = "It kept making calls that were refused, and was stopped."
    return Report(id="", seal=seal.id, verdict=verdict.value, causes=(*findings.causes, Cause("model", "run", why)))


def _key_names(replay: Replay, names: tuple[str, ...]) -> list[str]:
    """Returns the run's variables, and the keys that it must have had from elsewhere, such as `.env`."""
    used = {step.request.provider for step in replay.recording.steps if not step.request.origin}
    needed = [provider.key_variables for provider in PROVIDERS if provider.name in used]
    return [*names, *(variables[0] for variables in needed if set(variables).isdisjoint(names))]


def _masked_variables(recording: Recording, names: tuple[str, ...]) -> dict[str, str]:
    """Sets each secret that went into a prompt to its mask, so that the prompt matches the recorded one."""
    parts = {part for step in (*recording.steps, *recording.tools) for part in step.request.parts()}
    prompts = b"".join(part for part in parts if b"[secret:" in part)
    masks = {name: f"[secret:{name}]" for name in map(to_os, names)}
    return {name: mask for name, mask in masks.items() if mask.encode(errors="replace") in prompts}
