"""`sealcase replay`, and the pauses that it shares with `sealcase rerun`."""

import argparse
import os
import sys
from collections.abc import Sequence

from msgspec import structs

from sealcase.cli.reports import show_report
from sealcase.cli.rerun import add_playback_options
from sealcase.cli.steps import check_step
from sealcase.cli.terminal import Progress, show_json
from sealcase.errors import BlobError, FormatError
from sealcase.experiments.live import with_time_for_live_calls
from sealcase.experiments.replay import replay
from sealcase.format.report import EXIT_CODES, Report
from sealcase.format.seal import Seal
from sealcase.format.text import printable
from sealcase.holdings import Holdings
from sealcase.recording.plan import LiveBudget, Replay, Resume
from sealcase.recording.text import step_lines
from sealcase.recording.view import StepView
from sealcase.rerun.engine import bench_for, reported
from sealcase.rerun.options import RerunOptions
from sealcase.rerun.recorded import Playback, judge_recorded, load_recording

_ANSWERS = {
    **dict.fromkeys(["", "s", "step", "n", "next"], Resume.STEP),
    **dict.fromkeys(["c", "continue", "g", "go", "go on"], Resume.GO_ON),
    **dict.fromkeys(["q", "quit", "stop"], Resume.STOP),
}
_FOR_EVER = 1e9


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "sealcase replay SEAL [options] [-- COMMAND...]"
    parser.epilog = "Exits as `sealcase rerun` does. A run that made a live call is never reproduced."
    add = parser.add_argument
    add("seal", metavar="SEAL")
    add_playback_options(parser)
    add("--live-misses", "--hybrid", action="store_true", help="send calls that the recording lacks to the provider")
    add("--live-model", metavar="GLOB", action="append", default=[], help="send this model's calls to the provider")
    add("--max-live-calls", metavar="N", type=positive, help="refuse live calls past this many")
    add_workspace_isolation(parser)
    add("--no-diagnose", action="store_true", help="don't run a second time to explain a difference")
    parser.set_defaults(command=())


def add_workspace_isolation(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--no-sandbox", action="store_true", help="use a plain temporary folder")
    parser.add_argument("--trust", action="store_true", help="without a sandbox, obey another key's recording")


def positive(text: str) -> int:
    if not text.isascii() or not text.isdecimal() or not 0 < int(text[:20]) < 10**9:
        raise argparse.ArgumentTypeError(f"expected a whole number above zero, got {text!r}")
    return int(text)


def main(arguments: argparse.Namespace) -> int:
    with Holdings(progress=Progress()) as holdings:
        seal = holdings.seal(arguments.seal, whole=True)
        options = holdings.rerun_options(
            seal, sandbox=not arguments.no_sandbox, trust=arguments.trust, diagnose=not arguments.no_diagnose
        )
        report = _replay(holdings, seal, options, arguments)
    show_json(report.as_json()) if arguments.json else show_report(report)
    return EXIT_CODES.get(report.verdict or "", EXIT_CODES["error"])


def guided_rerun(holdings: Holdings, seal: Seal, options: RerunOptions, arguments: argparse.Namespace) -> Report:
    try:
        playback, options = _playback(holdings, seal, options, arguments)
    except (BlobError, FormatError):
        return holdings.rerun(seal, options)

    def judge() -> Report:
        with bench_for(seal, holdings.store, options) as bench:
            return judge_recorded(bench, playback)

    return reported(seal, options, judge)


def _replay(holdings: Holdings, seal: Seal, options: RerunOptions, arguments: argparse.Namespace) -> Report:
    try:
        playback, options = _playback(holdings, seal, options, arguments)
    except (BlobError, FormatError):
        # Without its recording a rerun runs nothing either, and its report says why.
        return holdings.rerun(seal, options)
    if arguments.live_misses or arguments.live_model:
        hybrid = structs.replace(
            playback.replay,
            live_misses=arguments.live_misses,
            live_models=tuple(arguments.live_model),
            budget=LiveBudget(arguments.max_live_calls) if arguments.max_live_calls else None,
        )
        playback = structs.replace(playback, replay=hybrid, environ=os.environ)
        options = with_time_for_live_calls(options)
    command: Sequence[str] = arguments.command
    return replay(seal, holdings.store, options, playback, command, os.environ)


def _playback(
    holdings: Holdings, seal: Seal, options: RerunOptions, arguments: argparse.Namespace
) -> tuple[Playback, RerunOptions]:
    playback = Playback(Replay(recording=load_recording(seal, holdings.store), paced=arguments.pace))
    if arguments.pause_at is None:
        return playback, options
    check_step(playback.replay.recording, arguments.pause_at)

    def ask(workspace: str, view: StepView) -> Resume:
        holdings.progress("")
        return _ask(workspace, view)

    # A person may read for as long as they like.
    limits = structs.replace(options.limits, min_seconds=_FOR_EVER, max_seconds=_FOR_EVER)
    return structs.replace(playback, pause_at=arguments.pause_at, ask=ask), structs.replace(options, limits=limits)


def _ask(workspace: str, view: StepView) -> Resume:
    """On standard error, which leaves standard output to the report. With no more input, the run goes on."""
    lines = [f"Paused before the reply of step {view.number}.", *step_lines(view), f"Workspace: {workspace}", ""]
    print(printable("\n".join(lines)), end="", file=sys.stderr)
    while True:
        print("[s]tep, [c]ontinue or [q]uit? ", end="", file=sys.stderr, flush=True)
        answer = _read_line()
        if not (answer.endswith("\n") and os.isatty(0)):
            print(file=sys.stderr)
        if resume := _ANSWERS.get(answer.strip().lower()) if answer else Resume.GO_ON:
            return resume


def _read_line() -> str:
    """Unbuffered: a thread that waits inside `sys.stdin` makes Python abort when it is interrupted."""
    line = b""
    while not line.endswith(b"\n") and (more := os.read(0, 1)):
        line += more
    return line.decode(errors="replace")
