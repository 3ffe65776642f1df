"""Runs a shell, or any command, in a rerun's sandbox as it stood before the sealed run."""

import os
import shutil
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from msgspec import structs

from sealcase.format.seal import Seal
from sealcase.rerun.isolation.interface import Isolation
from sealcase.rerun.isolation.launch import SYSTEM_PATH, launch_for
from sealcase.rerun.isolation.live_streams import LiveStreams
from sealcase.rerun.options import RerunOptions
from sealcase.rerun.session import session_for
from sealcase.store.source import BlobSource


def open_shell(seal: Seal, source: BlobSource, options: RerunOptions, command: Sequence[str], term: str | None) -> int:
    """Returns the command's exit code. `term` names the kind of our terminal. Raises `Blocked` as a rerun would."""
    options = structs.replace(options, with_host_programs=True)
    with session_for(seal, source, options, same_code=True) as session:
        isolation = session.new_attempt().isolation
        isolation.finish()
        if options.progress:
            options.progress("")
        _, variables = launch_for(isolation, {"TERM": term} if term and os.isatty(0) else {})
        return _run(isolation, _with_job_control(command or [_shell()]), variables)


def _shell() -> str:
    return "bash" if shutil.which("bash", path=SYSTEM_PATH) else "sh"


def _with_job_control(command: Sequence[str]) -> list[str]:
    """A sandbox starts without a controlling terminal, and Ctrl-C would then do nothing."""
    if os.isatty(0) and shutil.which("setsid", path=SYSTEM_PATH):
        return ["setsid", "--ctty", "--wait", *command]
    return list(command)


def _run(isolation: Isolation, command: list[str], variables: dict[str, str]) -> int:
    context = isolation.run.context
    if os.isatty(0):
        # Ctrl-C must work even if the sealed run ignored it, as one in a script's background does.
        context = structs.replace(context, ignored_signals=())
    with ExitStack() as stack:
        streams = LiveStreams(Path(isolation.writer.top).parent, context, stack)
        child = isolation.start(command, variables, streams)
        while child.process.poll() is None:
            streams.pump(1)
        child.end()
        while streams.pump(0):
            pass
    return child.process.returncode
