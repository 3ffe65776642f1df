"""Reads and sets the signals that a process ignores, and passes on so: under `nohup`, or after a script's `&`."""

import signal
from collections.abc import Collection

_SIGNALS = (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2)


def ignored_signals() -> tuple[str, ...]:
    """Returns this process's, by name."""
    return tuple(number.name for number in _SIGNALS if signal.getsignal(number) == signal.SIG_IGN)


def ignore_only(names: Collection[str]) -> None:
    """Call it in a child that is about to start a program."""
    for number in _SIGNALS:
        signal.signal(number, signal.SIG_IGN if number.name in names else signal.SIG_DFL)
