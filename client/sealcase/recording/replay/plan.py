"""Defines what the caller of a replaying proxy decides, and what it learns afterwards."""

import threading
from collections.abc import Callable, Mapping
from enum import StrEnum

from msgspec import Struct, field

from sealcase.format.report import Cause
from sealcase.recording.calls import Recording
from sealcase.recording.display.view import StepView
from sealcase.recording.matching.results.aligner import Echo
from sealcase.recording.matching.results.outputs import CompareOutput
from sealcase.recording.matching.volatile import Edits
from sealcase.recording.replay.changes import Change


class LiveBudget:
    """Caps live calls. The proxies of one process may share one."""

    def __init__(self, cap: int) -> None:
        self.cap = cap
        self.spent = 0
        self._lock = threading.Lock()

    @property
    def reached(self) -> str:
        return f"the cap of {self.cap} live calls was reached; raise it with --max-live-calls"

    def spend(self) -> bool:
        """Counts one call, or returns False if the cap allows no more."""
        with self._lock:
            if self.spent >= self.cap:
                return False
            self.spent += 1
            return True


class Resume(StrEnum):
    """Says how a paused replay goes on."""

    STEP = "step"
    GO_ON = "go_on"
    STOP = "stop"


class Pause(Struct, frozen=True):
    """Holds a replay before a step's reply. `ask` runs on a thread of the proxy, and no call is answered meanwhile."""

    at: int
    ask: Callable[[StepView], Resume]


class Fork(Struct, frozen=True):
    """Names the first step that goes live, and what is changed in every live request."""

    at: int
    changes: tuple[Change, ...] = ()


class Replay(Struct, frozen=True, kw_only=True):
    """Says how a proxy answers from a recording."""

    recording: Recording
    paced: bool = False
    live_misses: bool = False
    live_models: tuple[str, ...] = ()
    """Names or globs of the models whose calls go live."""
    fork: Fork | None = None
    pause: Pause | None = None
    budget: LiveBudget | None = None
    moved: Mapping[str, str] = field(default_factory=dict)
    """Each folder that stands elsewhere in this run, such as a throwaway copy, and its path in the recorded run."""
    edits: Edits = Edits()
    carries_on: bool = False
    """A call that differs only in its tool results is a miss, but gets its recorded reply."""
    compare_output: CompareOutput | None = None
    exact: bool = False
    """A command's listing must be the recorded one too."""


class Findings(Struct, frozen=True, kw_only=True):
    """Tells how a run kept to its recording."""

    causes: tuple[Cause, ...] = ()
    """Misses, then what else went wrong, then recorded calls that were never made. All have the layer `model`."""
    notes: tuple[str, ...] = ()
    masked: tuple[str, ...] = ()
    """The kinds of value that were excused in matching."""
    misses: int = 0
    """Calls that the recording didn't hold and that couldn't go live, and tool results that differed for real."""
    strayed_in_command: bool = False
    """The first of those was the result of a shell command, which showed no secret."""
    echoes: tuple[Echo, ...] = ()
    unasked: tuple[int, ...] = ()
    """Recorded steps that were never asked for. A fork counts only those before its own step."""
    first_live_miss: Cause | None = None
    """Where a hybrid run left its recording."""
    live_calls: int = 0
    capped: bool = False
    unapplied: bool = False
    """A fork's change found no place in any live call."""
    stopped: bool = False

    @property
    def faithful(self) -> bool:
        """Tells whether the run made exactly the recorded calls. Without this it is not `reproduced`."""
        return not (self.causes or self.misses or self.unasked or self.live_calls or self.stopped)
