"""Defines a recorded incident, and checks what must or must not happen when it is run again. Pure."""

import shlex
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from typing import Annotated, Any, Final

from msgspec import Meta, Struct, field

from sealcase.format.git_state import is_changes_file
from sealcase.format.tree import FOLDER
from sealcase.recording.calls import Recording
from sealcase.recording.display.view import tool_calls
from sealcase.recording.loose_json import dumps, loads, object_of
from sealcase.recording.providers.conversation import ToolCall
from sealcase.rerun.result import Result
from sealcase.rerun.sealed_run import SealedRun

PASSED: Final = "passed"
FAILED: Final = "failed"
ERROR: Final = "error"

_Text = Annotated[str, Meta(min_length=1)]


class Outcome(Struct, frozen=True, kw_only=True):
    """Tells what one replay or fork did. Paths are as in a seal."""

    exit_code: int | None
    tool_calls: tuple[ToolCall, ...]
    written: tuple[str, ...]
    deleted: tuple[str, ...]
    files: tuple[str, ...]
    """The workspace's files when the command had ended."""

    def called(self, tool: str, /, **arguments: Any) -> bool:
        """Tells whether a reply called `tool` with at least these arguments. Texts are globs."""
        return any(
            fnmatchcase(call.name, tool) and _holds(object_of(loads(call.arguments)), arguments)
            for call in self.tool_calls
        )


class Event(Struct, frozen=True, forbid_unknown_fields=True):
    """Names one thing that a run may do, for a rule in `must` or `must_not`."""

    tool: _Text | None = None
    arguments: dict[str, Any] = field(default_factory=dict)
    file: _Text | None = None
    """Exists when the command has ended."""
    wrote: _Text | None = None
    deleted: _Text | None = None
    exit_code: int | None = None

    def __post_init__(self) -> None:
        if sum(kind is not None for kind in (self.tool, self.file, self.wrote, self.deleted, self.exit_code)) != 1:
            raise ValueError("give exactly one of tool, file, wrote, deleted and exit_code")
        if self.arguments and self.tool is None:
            raise ValueError("arguments go with tool")
        try:
            dumps(self.arguments)
        except TypeError:
            raise ValueError("put a date or a time among the arguments in quotes") from None

    def __str__(self) -> str:
        if self.arguments:
            return f"call {self.tool} with {dumps(self.arguments).decode()}"
        verbs = {"call": self.tool, "leave": self.file, "write": self.wrote, "delete": self.deleted}
        return next((f"{verb} {name}" for verb, name in verbs.items() if name), f"exit with {self.exit_code}")

    def happened(self, outcome: Outcome) -> bool:
        if self.tool:
            return outcome.called(self.tool, **self.arguments)
        if self.file:
            return _matches_any(self.file, outcome.files)
        if self.wrote:
            return _matches_any(self.wrote, outcome.written)
        if self.deleted:
            return _matches_any(self.deleted, outcome.deleted)
        return outcome.exit_code == self.exit_code


class Incident(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Holds one `[[suite.incident]]` table, or the arguments of one pytest marker."""

    name: _Text
    seal: _Text
    """An id, or the path of a bundle from the workspace's root."""
    command: str | tuple[str, ...] = ()
    must: tuple[Event, ...] = ()
    must_not: tuple[Event, ...] = ()
    through: Annotated[int, Meta(ge=1)] | None = None
    """The last step that today's code must follow. A fix often changes what the model is told afterwards."""
    fork_at: Annotated[int, Meta(ge=1)] = 1

    def __post_init__(self) -> None:
        # A command that can't be split is refused as the incident is read.
        _ = self.arguments

    @property
    def arguments(self) -> tuple[str, ...]:
        if isinstance(self.command, str):
            return tuple(shlex.split(self.command))
        return self.command

    def broken(self, outcome: Outcome) -> Iterator[str]:
        """Words each rule that an outcome breaks."""
        yield from (f"it must {event}, and did not" for event in self.must if not event.happened(outcome))
        yield from (f"it must not {event}, and did" for event in self.must_not if event.happened(outcome))


class IncidentResult(Struct, frozen=True, kw_only=True):
    """Tells how one incident came out."""

    name: str
    status: str
    """`error` means that the incident could not be run fairly."""
    problems: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    seconds: float = 0.0
    outcomes: tuple[Outcome, ...] = ()


def outcome_of(run: SealedRun, result: Result, recording: Recording) -> Outcome:
    """Sums up one attempt from its result and its own recording."""
    deleted = {name for name, artifact in result.artifacts.items() if artifact.deleted}
    written = {name for name in result.artifacts.keys() - deleted if not is_changes_file(name)}
    before = {run.places.name(path) for path, entry in run.entries.items() if entry.kind != FOLDER}
    return Outcome(
        exit_code=result.exit_code,
        tool_calls=tuple(call for _, call in tool_calls(recording)),
        written=tuple(sorted(written)),
        deleted=tuple(sorted(deleted)),
        files=tuple(sorted((before - deleted) | written)),
    )


def _matches_any(pattern: str, paths: Iterable[str]) -> bool:
    # A bare name matches in any folder, as in `.gitignore`: a rule that silently never applies is worse.
    anywhere = "/" not in pattern
    pattern = pattern.removeprefix("./")
    if pattern.endswith("/"):
        pattern += "*"
    return any(
        path == pattern or fnmatchcase(path, pattern) or (anywhere and fnmatchcase(path.rpartition("/")[2], pattern))
        for path in paths
    )


def _holds(given: Any, wanted: Any) -> bool:
    """Tells whether a call's arguments hold at least what a rule names."""
    if isinstance(wanted, dict):
        return isinstance(given, dict) and all(key in given and _holds(given[key], wanted[key]) for key in wanted)
    if isinstance(wanted, list):
        return isinstance(given, list) and len(given) == len(wanted) and all(map(_holds, given, wanted))
    if isinstance(wanted, str):
        return isinstance(given, str) and (given == wanted or fnmatchcase(given, wanted))
    return bool(given == wanted)
