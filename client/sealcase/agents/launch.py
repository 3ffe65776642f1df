"""Runs an agent on our own streams and terminal, and passes signals on to it."""

import os
import signal
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

from sealcase.capture.process.execution import FORWARDED, IGNORED_BY_PYTHON, Ending, next_signal
from sealcase.capture.process.program import NOT_EXECUTABLE, CannotStart, find_program, launch_arguments

_FROM_TERMINAL = (signal.SIGINT, signal.SIGQUIT, signal.SIGWINCH)
_TICK_SECONDS = 1.0


def run_agent(arguments: Sequence[str], path: str, environ: Mapping[str, str], tick: Callable[[], None]) -> Ending:
    """Runs the agent, which is looked for on `path`, to its end. Calls `tick` about once a second meanwhile."""
    program = find_program(arguments[0], {"PATH": path})
    words = launch_arguments(program, arguments)
    if words[0] != arguments[0]:
        program = words[0]
    # If our caller ignores SIGCHLD, the kernel would reap the agent and lose its exit code.
    signal.signal(signal.SIGCHLD, lambda *_: None)
    awaited = {*FORWARDED, signal.SIGCHLD, signal.SIGALRM}
    callers_mask = signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
    try:
        try:
            pid = os.posix_spawn(program, words, environ, setsigmask=callers_mask, setsigdef=IGNORED_BY_PYTHON)
        except OSError as error:
            raise CannotStart(f"{arguments[0]} can't be run: {error.strerror}.", NOT_EXECUTABLE) from None
        signal.setitimer(signal.ITIMER_REAL, _TICK_SECONDS, _TICK_SECONDS)
        code = _wait(pid, tick)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        while signal.sigpending() & awaited:
            signal.sigwait(awaited)
        signal.pthread_sigmask(signal.SIG_SETMASK, callers_mask)
    if code < 0:
        return Ending("signal", signal=-code)
    return Ending("exited", exit_code=code)


def _wait(pid: int, tick: Callable[[], None]) -> int:
    while True:
        number, from_kernel, _ = next_signal()
        if number == signal.SIGALRM:
            tick()
        elif number == signal.SIGCHLD:
            changed, status = os.waitpid(pid, os.WNOHANG | os.WUNTRACED)
            if changed and not os.WIFSTOPPED(status):
                return os.waitstatus_to_exitcode(status)
            # An agent that handles Ctrl-Z stops only itself, and the user's shell is waiting for us.
            if changed and os.WSTOPSIG(status) != signal.SIGSTOP:
                os.kill(os.getpid(), signal.SIGTSTP)
                os.kill(pid, signal.SIGCONT)
        # The terminal sends its signals to the agent as well as to us.
        elif not (from_kernel and number in _FROM_TERMINAL):
            with suppress(OSError):
                os.kill(pid, number)
