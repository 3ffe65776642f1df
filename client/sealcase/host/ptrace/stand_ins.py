"""Stands in for ptrace wherever one of our tracees needs it, since the kernel gives a thread only one tracer.

A leak check sees each stop first, then the tracer of a nested run, and last our own. This is also where both of
our tracers make up for what being traced would change: in `early_ends` and `stray_signals`.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING

from sealcase.host.ptrace import early_ends, leak_checks, relayed
from sealcase.host.ptrace.stray_signals import StraySignals
from sealcase.host.ptrace.syscalls import Architecture
from sealcase.host.ptrace.tracee import Syscall, Tracee

if TYPE_CHECKING:
    from sealcase.host.ptrace.relay import Relay

RULES = (*leak_checks.RULES, *early_ends.RULES)
"""The calls that a tracer's filter must stop for them, beside a nested run's requests."""


class StandIns:
    """`handle` gets each stop once nothing holds it. `pack_log` is for the `Relay`."""

    def __init__(
        self, architecture: Architecture, handle: Callable[[Tracee, int], None], pack_log: bytes = b""
    ) -> None:
        self._handle = handle
        self._pack_log = pack_log
        self._audit_code = architecture.audit_code
        self._clone_number = architecture.numbers["clone"]
        self._ptrace_number = architecture.numbers["ptrace"]
        self._leak_checks = leak_checks.LeakChecks(architecture)
        self._early_ends = early_ends.EarlyEnds(architecture)
        self._stray_signals = StraySignals(architecture)
        self._relay: Relay | None = None

    def next_event(self, wait: Callable[[], tuple[int, int]]) -> tuple[int, int]:
        """Returns the id and the wait status of the next thread that stops or ends. `wait` asks the kernel."""
        events = self._early_ends.events
        return events.popleft() if events else wait()

    def on_stop(self, thread: Tracee, status: int) -> None:
        status = self._stray_signals.on_stop(thread, status)
        # Asking the leak checks costs time, so they are left out wherever `on_call` is the first to see a call.
        if self._relay is None and not self._leak_checks.is_busy:
            self._handle(thread, status)
        elif not self._leak_checks.holds(thread, status):
            self._relay_or_handle(thread, status)
        self._handle_released()

    def on_end(self, tid: int, status: int) -> None:
        self._stray_signals.on_end(tid)
        self._leak_checks.on_end(tid)
        if self._relay:
            self._relay.on_end(tid, status)
        self._handle_released()

    def on_call(self, thread: Tracee, call: Syscall) -> None:
        """The tracer passes on each call that it reads at a seccomp stop."""
        if call.audit_code != self._audit_code:
            return
        if call.number == self._clone_number:
            self._leak_checks.before_clone(thread, call.arguments[0])
        elif call.number == self._ptrace_number and relayed.is_request(call.arguments[0]):
            self._started_relay().serve(thread, call.arguments)
        else:
            self._early_ends.before_call(call.number)

    def _started_relay(self) -> "Relay":
        if self._relay is None:
            # It is slow to load, and few commands hold a run of their own.
            from sealcase.host.ptrace.relay import Relay

            self._relay = Relay(self._pack_log)
        return self._relay

    def _relay_or_handle(self, thread: Tracee, status: int) -> None:
        if not (self._relay and self._relay.holds(thread, status)):
            self._handle(thread, status)

    def _handle_released(self) -> None:
        while self._leak_checks.released:
            self._relay_or_handle(*self._leak_checks.released.popleft())
        while self._relay and self._relay.released:
            self._handle(*self._relay.released.popleft())
