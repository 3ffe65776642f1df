"""Runs a command to its end or to a limit, and leaves none of its processes behind."""

from collections.abc import Callable
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path

from msgspec import Struct

from sealcase.errors import SealcaseError
from sealcase.rerun.isolation.interface import Isolation
from sealcase.rerun.isolation.launch import launch_for
from sealcase.rerun.isolation.streams import Streams
from sealcase.rerun.isolation.watchdog import INTERVAL, Watchdog
from sealcase.rerun.result import Limit


class Ended(Struct, frozen=True):
    """Says when and how a command ended. It has no exit code if a signal ended it."""

    exit_code: int | None
    started: datetime
    finished: datetime
    limit: Limit | None
    saw_full_disk: bool


def execute(
    isolation: Isolation, more_variables: dict[str, str], folder: Path, output_bytes: int, halted: Callable[[], bool]
) -> Ended:
    """Runs the sealed command, with its streams in `folder`. Raises `SealcaseError` once it is halted or cancelled."""
    command, variables = launch_for(isolation, more_variables)
    limits = isolation.options.limits
    with ExitStack() as stack:
        streams = Streams(folder, isolation.run.context, stack)
        started = datetime.now(UTC)
        child = isolation.start(command, variables, streams)
        seconds = limits.seconds_for(isolation.run.seal.seconds)
        watchdog = Watchdog(child.process.pid, str(folder), limits, seconds, may_mount=isolation.may_nest)
        limit = None
        while child.process.poll() is None and limit is None and streams.written <= output_bytes:
            if halted() or isolation.options.cancelled():
                raise SealcaseError("the rerun was cancelled")
            streams.pump(INTERVAL)
            limit = watchdog.broken_limit()
        finished = datetime.now(UTC)
        watchdog.look_at_disk()
        if limit or streams.written > output_bytes:
            child.kill_descendants()
        child.end()
        while streams.pump(0) and streams.written <= output_bytes:
            pass
    if streams.written > output_bytes:
        limit = Limit("output", f"{output_bytes:,} bytes")
    if limit is None:
        child.require_started()
    code = child.process.returncode
    return Ended(code if code >= 0 else None, started, finished, limit, watchdog.saw_full_disk)
