"""Starts and ends the process that traces a sandbox."""

import subprocess
from contextlib import ExitStack, suppress

from sealcase.errors import SealcaseError
from sealcase.host.helpers import helper_command
from sealcase.host.ptrace import relayed, stand_ins
from sealcase.host.ptrace.seccomp import Rule
from sealcase.host.ptrace.syscalls import native_architecture
from sealcase.rerun.isolation.intercept import tracer
from sealcase.rerun.isolation.intercept.choice import choose_handlers
from sealcase.rerun.isolation.intercept.view import View


class Interceptor:
    """Traces one sandbox, until `stack` is closed."""

    def __init__(self, view: View, set_back_ns: int, restored_ns: int, stack: ExitStack) -> None:
        self.rules: list[Rule] = []
        """The seccomp rules that the sandbox needs. There are none if this machine doesn't let us trace."""
        self._process: subprocess.Popen[bytes] | None = None
        architecture = native_architecture()
        if architecture is None or (view == View() and not set_back_ns):
            return
        encoded = view.encode()
        command = helper_command(tracer.__name__, set_back_ns, restored_ns, len(encoded))
        pipe = subprocess.PIPE
        self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, env={}, start_new_session=True)
        stack.callback(_end, self._process)
        if _is_ready_after(encoded, self._process):
            handlers = choose_handlers(view, set_back_ns, restored_ns, architecture)
            self.rules = [relayed.RULE, *stand_ins.RULES, *(rule for handler in handlers for rule in handler.rules)]

    def attach(self, pid: int) -> None:
        """Begins to trace a sandbox's first process, which is not yet let go."""
        if self._process and self.rules and not _is_ready_after(b"%d\n" % pid, self._process):
            raise SealcaseError("the rerun's tracer could not follow the sandbox")


def _is_ready_after(message: bytes, process: "subprocess.Popen[bytes]") -> bool:
    assert process.stdin
    assert process.stdout
    with suppress(BrokenPipeError):
        process.stdin.write(message)
        process.stdin.flush()
    return process.stdout.read(len(tracer.READY)) == tracer.READY


def _end(process: "subprocess.Popen[bytes]") -> None:
    """Ends the tracer. Raises if it broke down, since that killed the command through no fault of its own."""
    has_failed = process.poll() not in (None, 0)
    process.kill()
    _, complaint = process.communicate()
    if has_failed or complaint:
        raise SealcaseError(f"the rerun's tracer broke down: {_last_line(complaint)}")


def _last_line(text: bytes) -> str:
    return text.decode(errors="replace").strip().rpartition("\n")[2] or "it was killed"
