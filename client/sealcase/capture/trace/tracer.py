"""Starts a command under a tracer that has a process of its own, and fetches the trace from there.

The command stays our direct child, so exit codes and signals need no translation. The tracer is its sibling, in another
session and with none of our streams. So it can stay for as long as the command's background children need it, and
keeps nobody waiting.
"""

import gc
import os
import resource
import select
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

import msgspec

from sealcase.capture.trace.supervisor import Supervisor, TraceSettings
from sealcase.capture.trace.trace import Trace
from sealcase.host.process_tree import signal_when_orphaned
from sealcase.host.ptrace import relayed, seccomp, tracee
from sealcase.host.ptrace.syscalls import native_architecture
from sealcase.store.durable import nameless_file
from sealcase.store.source import CHUNK

_REPORT_NOW = signal.SIGUSR1
# The resolver recurses once for each folder and link in a path.
_RECURSION_LIMIT = 100_000


class Tracer:
    """`scratch` is the folder for the file of copies."""

    def __init__(self, settings: TraceSettings, scratch: Path) -> None:
        architecture = native_architecture()
        assert architecture, "`tracer_problem` comes first"
        self.pid = 0
        self.trace = Trace(failure="the tracer was killed, and the command with it")
        """The real one takes its place in `finish`."""
        self._architecture = architecture
        self._copies = nameless_file(scratch)
        self._supervisor = Supervisor(architecture, settings, self._copies)
        self._report = -1

    def spawn(self, become_command: Callable[[], NoReturn]) -> int:
        """Calls `become_command` in a traced child, and returns its id. If it raises `OSError`, so does this."""
        program = self._supervisor.filter()
        from_tracer, to_command = os.pipe()
        from_command, to_tracer = os.pipe()
        error_reader, error_writer = os.pipe()
        command = os.fork()
        if command == 0:
            try:
                os.close(to_command)
                self._submit(program, from_tracer, to_tracer)
                become_command()
            except OSError as error:
                os.write(error_writer, b"%d" % (error.errno or 0))
            finally:
                os._exit(127)
        for descriptor in (from_tracer, to_tracer, error_writer):
            os.close(descriptor)
        self._report, report_writer = os.pipe()
        try:
            self.pid = os.fork()
        except OSError as error:
            self.trace = Trace(failure=f"the tracer could not start: {error.strerror}")
        else:
            if self.pid == 0:
                try:
                    self._be_tracer(command, from_command, to_command, report_writer)
                finally:
                    os._exit(0)
        for descriptor in (from_command, to_command, report_writer):
            os.close(descriptor)
        # The exec closes this pipe.
        with open(error_reader, "rb") as errors:
            number = errors.read()
        if number:
            os.waitpid(command, 0)
            raise OSError(int(number), os.strerror(int(number)))
        return command

    def _submit(self, program: bytes, from_tracer: int, to_tracer: int) -> None:
        """Lets the tracer seize this process, and installs the filter. Without a tracer, the command runs untraced."""
        with suppress(OSError, ValueError):
            tracer = int(os.read(from_tracer, 16))
            tracee.allow_tracer(tracer)
            if self._supervisor.is_nested:
                relayed.allow_tracer(tracer)
            os.write(to_tracer, b".")
            if os.read(from_tracer, 1):
                seccomp.install_filter(self._architecture, program)

    def _be_tracer(self, command: int, from_command: int, to_command: int, report: int) -> None:
        supervisor = self._supervisor
        is_reported = False

        def send_report(*, is_still_running: bool) -> None:
            nonlocal is_reported
            if is_reported:
                return
            is_reported = True
            supervisor.stop_following()
            supervisor.trace.is_still_running = is_still_running
            with suppress(OSError), open(report, "wb") as pipe:
                pipe.write(msgspec.msgpack.encode(supervisor.trace))
            # A daemon may keep us here for days, and the copies must not stay on the disk with us.
            os.dup2(os.open(os.devnull, os.O_WRONLY), self._copies)

        signal.signal(_REPORT_NOW, lambda *_: send_report(is_still_running=True))
        _step_aside(keep=(from_command, to_command, report, self._copies, supervisor.proxy_line))
        try:
            os.write(to_command, b"%d" % os.getpid())
            os.read(from_command, 1)
            supervisor.seize(command)
            os.write(to_command, b".")
        except OSError as error:
            supervisor.trace.failure = f"the tracer could not attach to the command: {error.strerror}"
        os.close(to_command)
        os.close(from_command)
        supervisor.follow()
        send_report(is_still_running=False)

    def finish(self, grace: float) -> None:
        """Fetches the trace. It ends with the command's last process, or else after `grace` seconds."""
        reported = select.poll()
        reported.register(self._report, select.POLLIN)
        # A signal that comes just as the tracer falls asleep doesn't wake it, so we ask until it answers.
        while not reported.poll(grace * 1000):
            os.kill(self.pid, _REPORT_NOW)
        with open(self._report, "rb") as pipe, suppress(msgspec.DecodeError):
            self.trace = msgspec.msgpack.decode(pipe.read(), type=Trace)

    def copied(self, offset: int, size: int) -> Iterator[bytes]:
        """Yields the bytes of a file that the tracer copied."""
        end = offset + size
        for start in range(offset, end, CHUNK):
            yield os.pread(self._copies, min(CHUNK, end - start), start)

    def close(self) -> None:
        os.close(self._copies)
        if self.pid and not self.trace.is_still_running:
            with suppress(ChildProcessError):
                os.waitpid(self.pid, os.WNOHANG)


def _step_aside(keep: tuple[int | None, ...]) -> None:
    """Leaves the caller's session, folder and descriptors behind, but for those to `keep`."""
    os.setsid()
    os.chdir("/")
    # A collection could close, by its number, a descriptor that has since been opened anew.
    gc.disable()
    for descriptor in map(int, os.listdir("/proc/self/fd")):
        if descriptor not in keep:
            with suppress(OSError):
                os.close(descriptor)
    signal.pthread_sigmask(signal.SIG_SETMASK, signal.valid_signals() - {_REPORT_NOW})
    signal_when_orphaned(_REPORT_NOW)
    # Each thread's memory takes a descriptor.
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    sys.setrecursionlimit(_RECURSION_LIMIT)
