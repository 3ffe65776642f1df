"""What the tracer needs from whatever answers some of a command's system calls."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar

from sealcase.host.ptrace.seccomp import Rule
from sealcase.host.ptrace.tracee import Tracee

AfterCall = Callable[[], None]


class Handler(ABC):
    rules: ClassVar[list[Rule]]
    """Which calls stop for it. Handlers that name the same call act in turn, also once it has returned."""

    @abstractmethod
    def before_call(self, tracee: Tracee, call: str, arguments: list[int]) -> AfterCall | None:
        """Acts on a call that is about to be made, and returns whatever is to be done once it has returned."""

    def after_exec(self, tracee: Tracee) -> None:  # noqa: B027
        """Acts on a program that is loaded, and has not yet begun."""
