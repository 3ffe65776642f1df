"""Carries out `--pace` and `--pause-at`, which `rerun` and `replay` share."""

import argparse
import os
import sys

from msgspec import structs

from sealcase.errors import BlobError, FormatError
from sealcase.format.report import Report
from sealcase.format.seal import Seal
from sealcase.format.text import printable
from sealcase.recording.display.text import step_lines
from sealcase.recording.display.view import StepView
from sealcase.recording.replay.plan import Replay, Resume
from sealcase.recording.storage.files import load_recording
from sealcase.repository import SealRepository
from sealcase.rerun.engine import reported
from sealcase.rerun.options import RerunOptions
from sealcase.rerun.recorded import Playback, judge_recorded
from sealcase.rerun.session import session_for

_ANSWERS = {
    **dict.fromkeys(["", "s", "step", "n", "next"], Resume.STEP),
    **dict.fromkeys(["c", "continue", "g", "go", "go on"], Resume.GO_ON),
    **dict.fromkeys(["q", "quit", "stop"], Resume.STOP),
}
_FOR_EVER = 1e9


def guided_rerun(
    repository: SealRepository, seal: Seal, options: RerunOptions, arguments: argparse.Namespace
) -> Report:
    """Reruns a recorded seal at its recorded pace, or with pauses."""
    try:
        playback, options = playback_for(repository, seal, options, arguments)
    except (BlobError, FormatError):
        # Without its recording a plain rerun runs nothing either, and its report says why.
        return repository.rerun(seal, options)

    playback = structs.replace(playback, replay=structs.replace(playback.replay, carries_on=True))

    def judge() -> Report:
        with session_for(seal, repository.store, options, same_code=True) as session:
            return judge_recorded(session, playback)

    return reported(seal, options, judge)


def playback_for(
    repository: SealRepository, seal: Seal, options: RerunOptions, arguments: argparse.Namespace
) -> tuple[Playback, RerunOptions]:
    """Loads a seal's recording to be played as the arguments ask, and lifts the time limit for a pause."""
    playback = Playback(Replay(recording=load_recording(seal, repository.store), paced=arguments.pace))
    if arguments.pause_at is None:
        return playback, options
    playback.replay.recording.check_step(arguments.pause_at)

    def ask(workspace: str, view: StepView) -> Resume:
        repository.progress("")
        return _ask(workspace, view)

    # A person may read for as long as they like.
    limits = structs.replace(options.limits, min_seconds=_FOR_EVER, max_seconds=_FOR_EVER)
    return structs.replace(playback, pause_at=arguments.pause_at, ask=ask), structs.replace(options, limits=limits)


def _ask(workspace: str, view: StepView) -> Resume:
    """Asks on standard error, which leaves standard output to the report. With no more input, the run goes on."""
    lines = [f"Paused before the reply of step {view.number}.", *step_lines(view), f"Workspace: {workspace}", ""]
    print(printable("\n".join(lines)), end="", file=sys.stderr)
    while True:
        print("[s]tep, [c]ontinue or [q]uit? ", end="", file=sys.stderr, flush=True)
        answer = _read_line()
        # Only a terminal echoes the end of the line.
        if not (answer.endswith("\n") and os.isatty(0)):
            print(file=sys.stderr)
        if not answer:
            return Resume.GO_ON
        resume = _ANSWERS.get(answer.strip().lower())
        if resume:
            return resume


def _read_line() -> str:
    # Not `sys.stdin`: a thread that waits inside it makes Python abort when it is interrupted.
    with open(0, "rb", buffering=0, closefd=False) as stdin:
        return stdin.readline().decode(errors="replace")
