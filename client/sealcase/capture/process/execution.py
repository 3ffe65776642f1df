"""Runs a command as if we weren't there: streams, terminal, signals and exit code pass through."""

import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NoReturn

from msgspec import Struct

from sealcase.capture.process.handed_files import HandedFiles
from sealcase.capture.process.output import OutputTap, Pump, pumps_for
from sealcase.capture.process.program import NOT_EXECUTABLE, CannotStart, as_typed, find_program
from sealcase.capture.process.spool import Spool
from sealcase.capture.process.stdin import InputTap
from sealcase.capture.trace.tracer import Tracer
from sealcase.format.predicate import Terminal
from sealcase.host import process_tree

_FROM_TERMINAL = {signal.SIGINT, signal.SIGQUIT}
_STOPPING = {*_FROM_TERMINAL, signal.SIGTERM, signal.SIGHUP}
FORWARDED = {*_STOPPING, signal.SIGUSR1, signal.SIGUSR2, signal.SIGWINCH}
_AWAITED = {*FORWARDED, signal.SIGCHLD, signal.SIGALRM}
_SI_KERNEL = 0x80
# Python ignores these for itself, and the command must not inherit that.
IGNORED_BY_PYTHON = (signal.SIGPIPE, signal.SIGXFSZ)
# Helpers such as multiprocessing's resource tracker end just after their parent.
_STRAGGLER_SECONDS = 0.25


class Ending(Struct, frozen=True):
    outcome: str
    """`exited`, `signal` or `timeout`."""
    exit_code: int | None = None
    signal: int | None = None
    told_to_stop: str | None = None
    """The name of the first signal by which it was asked to, from outside."""


class Execution(Struct, frozen=True, kw_only=True):
    """How a command ran, as far as that shows from outside."""

    ending: Ending
    started_ns: int
    finished_ns: int
    spools: dict[str, Spool]
    """The copies of `stdin`, `stdout` and `stderr`."""
    stdin: InputTap
    terminal: Terminal | None
    survivors: list[str]
    undelivered: dict[str, str]
    """Each stream that could not be passed on, and why."""
    cut_off: list[str]
    """The streams whose reader left early."""
    further_descriptors: list[int]
    """Those above 2 on which it was handed a file, and used it."""


class _Launch(Struct, frozen=True):
    """Starts the command. `mask` is the set of signals that it finds blocked."""

    program: str
    arguments: list[str]
    environ: Mapping[str, str]
    redirects: dict[int, int]
    """Each standard stream, with the descriptor that takes its place."""

    def spawn(self, mask: Iterable[int]) -> int:
        return os.posix_spawn(
            self.program,
            self.arguments,
            self.environ,
            file_actions=[(os.POSIX_SPAWN_DUP2, source, stream) for stream, source in self.redirects.items()],
            setsigmask=mask,
            setsigdef=IGNORED_BY_PYTHON,
        )

    def replace_this_process(self, mask: Iterable[int]) -> NoReturn:
        """Does what `spawn` does, in a child that was forked already."""
        for stream, source in self.redirects.items():
            os.dup2(source, stream)
        for number in IGNORED_BY_PYTHON:
            signal.signal(number, signal.SIG_DFL)
        # A Ctrl-C that is waiting must end the child, and not raise an exception in it.
        if callable(signal.getsignal(signal.SIGINT)):
            signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        os.execve(self.program, self.arguments, self.environ)


def execute(
    arguments: Sequence[str],
    environ: Mapping[str, str],
    timeout: float | None,
    max_stream_bytes: int,
    scratch: Path | None = None,
    tracer: Tracer | None = None,
) -> Execution:
    """Runs a command to its end. Call it from the main thread of a process that has no other children.

    The copies of its streams go to the folder `scratch`. Without one, none are kept.
    """
    spools = {name: Spool(scratch, max_stream_bytes) for name in ("stdin", "stdout", "stderr")}
    handed_files = HandedFiles()
    stdin = InputTap(spools["stdin"])
    taps = {"stdout": OutputTap(1, spools["stdout"]), "stderr": OutputTap(2, spools["stderr"])}
    pumps = pumps_for(*taps.values())
    redirects = {tap.target: tap.child_end for tap in taps.values()}
    if stdin.child_end is not None:
        redirects[0] = stdin.child_end
    program = as_typed(find_program(arguments[0], environ), arguments[0])
    launch = _Launch(program, list(arguments), environ, redirects)
    process_tree.adopt_orphans()
    # If our caller ignores SIGCHLD, the kernel would reap the command and lose its exit code.
    signal.signal(signal.SIGCHLD, lambda *_: None)
    # Blocked signals wait for `_wait`. The threads that start below inherit the block.
    callers_mask = signal.pthread_sigmask(signal.SIG_BLOCK, _AWAITED)
    try:
        started = time.time_ns()
        try:
            if tracer:
                pid = tracer.spawn(partial(launch.replace_this_process, callers_mask))
            else:
                pid = launch.spawn(callers_mask)
        except OSError as error:
            raise CannotStart(f"{arguments[0]} can't be run: {error.strerror}.", NOT_EXECUTABLE) from None
        stdin.start()
        for pump in pumps:
            pump.start()
        ending = _wait(pid, timeout, taps.values(), tracer.pid if tracer else 0)
        finished = time.time_ns()
        stdin.finish()
        survivors = _let_go(pumps, tracer)
        # A signal that went to our whole group reached the command already, and must not cost us its seal.
        while signal.sigpending() & _AWAITED:
            signal.sigwait(_AWAITED)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, callers_mask)
    return Execution(
        ending=ending,
        started_ns=started,
        finished_ns=finished,
        spools=spools,
        stdin=stdin,
        terminal=_terminal(taps),
        survivors=survivors,
        undelivered={name: tap.problem for name, tap in taps.items() if tap.problem},
        cut_off=[name for name, tap in taps.items() if tap.is_cut_off],
        further_descriptors=handed_files.used(),
    )


def _wait(pid: int, timeout: float | None, taps: Collection[OutputTap], tracer_pid: int) -> Ending:
    """Waits for the command, and forwards to it the signals that we get meanwhile."""
    signal.setitimer(signal.ITIMER_REAL, timeout or 0)
    timed_out = False
    told_to_stop = None
    code = None
    try:
        while code is None:
            number, from_kernel, sender = next_signal()
            # A script that ends with `kill 0` signals us too.
            if _may_stop(number) and (from_kernel or process_tree.is_outsider(sender)):
                told_to_stop = told_to_stop or signal.Signals(number).name
            if number == signal.SIGALRM:
                timed_out = True
                process_tree.stop_all(spare=tracer_pid)
            elif number == signal.SIGCHLD:
                code = _reap_until(pid)
            # The terminal sends its signals to the command as well as to us, so those must not be sent twice.
            elif not (from_kernel and number in _FROM_TERMINAL):
                if number == signal.SIGWINCH:
                    for tap in taps:
                        tap.resize()
                with suppress(OSError):
                    os.kill(pid, number)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
    if timed_out:
        return Ending("timeout")
    if code < 0:
        return Ending("signal", signal=-code, told_to_stop=told_to_stop)
    return Ending("exited", exit_code=code, told_to_stop=told_to_stop)


def _may_stop(number: int) -> bool:
    return number in _STOPPING and signal.getsignal(number) != signal.SIG_IGN


def next_signal() -> tuple[int, bool, int]:
    """Waits for a signal. Returns its number, whether the kernel sent it, and else which process did, if known."""
    if sys.platform == "linux":
        info = signal.sigwaitinfo(_AWAITED)
        return info.si_signo, info.si_code == _SI_KERNEL, info.si_pid
    return signal.sigwait(_AWAITED), os.isatty(0), 0


def _reap_until(pid: int) -> int | None:
    """Collects the children that have ended, adopted ones too. Returns the exit code of `pid` if it is among them."""
    while True:
        ended, status = os.waitpid(-1, os.WNOHANG)
        if ended == pid:
            return os.waitstatus_to_exitcode(status)
        if not ended:
            return None


def _let_go(pumps: Iterable[Pump], tracer: Tracer | None) -> list[str]:
    """Lets the command's background children carry on without us, and returns their names."""
    survivors = []
    if tracer:
        tracer.finish(_STRAGGLER_SECONDS)
        process_tree.reap()
        if tracer.trace.is_still_running:
            survivors = process_tree.survivors(spare=tracer.pid)
    elif process_tree.survivors():
        time.sleep(_STRAGGLER_SECONDS)
        survivors = process_tree.survivors()
    for pump in pumps:
        for source, target in pump.finish():
            _hand_over(source, target)
            # On Linux every orphan is our child, so we know them all by name.
            if not survivors and sys.platform != "linux":
                survivors = ["a process that holds its output"]
    return survivors


def _hand_over(source: int, target: int) -> None:
    """Has `cat` go on reading a pipe, since its writers would die of a broken pipe once we leave."""
    cat = shutil.which("cat", path=os.defpath) or "cat"
    with suppress(OSError):
        subprocess.Popen([cat], stdin=source, stdout=target, stderr=subprocess.DEVNULL, cwd="/", start_new_session=True)
    os.close(source)


def _terminal(taps: Mapping[str, OutputTap]) -> Terminal | None:
    names = tuple(name for name, tap in taps.items() if tap.is_terminal)
    if names:
        with suppress(OSError):
            columns, rows = os.get_terminal_size(taps[names[0]].target)
            return Terminal(columns, rows, names)
    return None
