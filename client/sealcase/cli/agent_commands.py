"""Puts the commands that a recorded agent ran in words, for `show` and `steps`."""

from sealcase.format.agent import Command
from sealcase.format.test_counts import describe_counts
from sealcase.format.text import shortened


def describe_outcome(command: Command) -> str:
    """Says how a command ended, how long it took, what its tests counted and what it changed."""
    if command.exit_code is None:
        ending = "no exit code"
    elif command.exit_code < 0:
        ending = f"signal {-command.exit_code}"
    else:
        ending = f"exit {command.exit_code}"
    parts = [ending, f"{command.duration_ms / 1000:.2f} s"]
    if command.tests:
        parts.append(describe_counts(command.tests))
    if command.changed:
        parts.append(f"changed {shortened(command.changed)}")
    return " · ".join(parts)
