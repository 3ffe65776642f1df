"""Defines the fields of a seal that tell what an agent did: its commands, its edits and its turns."""

from typing import Annotated

from msgspec import Meta, Struct

from sealcase.format.counts import Count, ExitCode, TestCounts
from sealcase.format.digest import Digest


class Command(Struct, frozen=True):
    """Describes a shell command that a recorded agent ran because its model asked for it."""

    command: str
    """As the model wrote it, with secrets masked."""
    step: Count | None = None
    """The model call whose reply asked for it. The first is 1."""
    exit_code: ExitCode | None = None
    """As the trace saw it. It is negative for a signal, and None if no end was seen."""
    duration_ms: Count = 0
    changed: tuple[str, ...] = ()
    """The workspace's files that it created, changed or deleted."""
    tests: tuple[TestCounts, ...] = ()
    """What the confirmed test runners that it started counted."""


class Edit(Struct, frozen=True):
    """Describes one change to a file of the workspace during a recorded run."""

    path: str
    step: Count | None = None
    """The latest model call that had been answered. None before the first."""
    command: Count | None = None
    """The position in `commands` of the command that made it. None if the agent did, as with its edit tool."""
    commands_before: Count = 0
    """How many commands had begun by then, which gives its place among them."""
    before: Digest | None = None
    """None if there was no such file."""
    after: Digest | None = None
    withheld: str | None = None
    """Why neither digest is given: `secret`, `too_large` or `unreadable`."""


class Usage(Struct, frozen=True):
    """Holds what an agent reports that one model used."""

    model: str
    input_tokens: Count | None = None
    """All that the model was sent, whether it was cached or not."""
    output_tokens: Count | None = None
    cached_tokens: Count | None = None
    cost_usd: Annotated[float, Meta(ge=0)] | None = None


class UnsealedCommand(Struct, frozen=True):
    """Describes a command that left no seal, as the agent's hook reported it."""

    command: str
    seals_before: Count = 0
    """How many of the turn's seals came before it."""
    tests: tuple[TestCounts, ...] = ()


class Turn(Struct, frozen=True, kw_only=True):
    """Holds what an agent did between being asked, or sent back, and stopping."""

    task: str | None = None
    start: Digest | None = None
    """The tree of the workspace when the turn began. `env_snapshot.workdir` is the one that it left."""
    seals: tuple[Digest, ...] = ()
    unsealed: tuple[UnsealedCommand, ...] = ()
    usage: tuple[Usage, ...] = ()
    sent_back: str | None = None
    """What the agent was told, if the gate refused its changes."""
