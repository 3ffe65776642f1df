"""Tells beforehand why a command can't be traced, so that it is scanned instead."""

import os
import re
import stat
import sys
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from sealcase.format.digest import digest_of
from sealcase.host.ptrace import relayed
from sealcase.host.ptrace.probe import trace_one_call
from sealcase.host.ptrace.proc_files import labelled_numbers
from sealcase.host.ptrace.syscalls import native_architecture

_NEED_PTRACE = frozenset("strace ltrace gdb lldb rr py-spy dlv podman buildah".split())
# Their sandbox needs a tracer of its own kind, to list folders in order and to set the clock back.
_RERUNS = frozenset("rerun replay fork suite shell".split())
_GAIN_PRIVILEGES = frozenset("sudo su doas pkexec".split())
_SHELLS = ("sh", "bash", "dash", "zsh", "env")


def tracer_problem() -> str | None:
    """Returns why this process can't trace, or None if it can."""
    if sys.platform != "linux":
        return "tracing needs Linux"
    architecture = native_architecture()
    if architecture is None:
        return "tracing needs an x86-64 or arm64 processor"
    if relayed.greet() is not None:
        return None
    try:
        if next(labelled_numbers(os.getpid(), "status", b"TracerPid")) != [0]:
            return "Sealcase is itself being traced"
        trace_one_call(architecture)
    except OSError as error:
        return f"this machine refuses ptrace or seccomp, or its Linux is older than 5.3 ({error.strerror})"
    return None


def why_untraceable(program: str, arguments: Sequence[str]) -> str | None:
    """Returns why tracing would break this command, or None if nothing suggests that it would."""
    words = [program]
    if os.path.basename(program) in _SHELLS:
        words += re.split(r"[\s;&|()]+", " ".join(arguments[1:]))
    names = set(map(os.path.basename, words))
    is_root = os.geteuid() == 0
    for name in sorted(names & (_NEED_PTRACE if is_root else _NEED_PTRACE | _GAIN_PRIVILEGES)):
        return f"{name} can't run under a tracer"
    for name, subcommand in pairwise((program, *(words[1:] or arguments[1:]))):
        if os.path.basename(name) == "sealcase" and subcommand in _RERUNS:
            return f"sealcase {subcommand} can't run under a tracer"
    if not is_root and os.stat(program).st_mode & (stat.S_ISUID | stat.S_ISGID):
        return f"{program} is setuid, which a tracer would switch off"
    return None


class EarlierFailure:
    """Remembers, in a store, that tracing a command in the current folder went wrong."""

    def __init__(self, store: Path, arguments: Sequence[str]) -> None:
        key = digest_of(os.fsencode("\0".join((os.getcwd(), *arguments))))
        self._note = store / "cache/untraceable" / key[:32]

    def reason(self) -> str | None:
        if os.path.exists(self._note):
            return f"tracing it failed before (remove {self._note} to try again)"
        return None

    def remember(self) -> None:
        self._note.parent.mkdir(parents=True, exist_ok=True)
        self._note.touch()
