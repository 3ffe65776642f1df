"""What a story is made of. `templates/story/` has one template for each kind of event."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

from archive.story.cost import Spending
from sealcase.format.counts import TestCounts
from sealcase.format.seal import Seal
from seals.models import Run

_OUTPUT_CHARACTERS = 16 << 10


@dataclass(frozen=True)
class Output:
    """Holds what a command printed, or says why that can't be shown. All of it is searched, and its end is shown."""

    title: str
    text: str = ""
    problem: str = ""

    @property
    def end(self) -> str:
        return self.text[-_OUTPUT_CHARACTERS:]

    @property
    def is_cut(self) -> bool:
        return len(self.text) > _OUTPUT_CHARACTERS


@dataclass(frozen=True)
class Step:
    """Names a model call, with the address of its page unless the recording was purged."""

    number: int
    url: str


@dataclass(frozen=True)
class Task:
    kind: ClassVar = "task"
    text: str

    @property
    def texts(self) -> list[str]:
        return [self.text]


@dataclass(frozen=True)
class Command:
    """Describes a command. One of a session has its `run`, unless it left no seal."""

    kind: ClassVar = "command"
    text: str
    tests: Sequence[TestCounts] = ()
    exit_code: int | None = None
    seconds: float | None = None
    outputs: Sequence[Output] = ()
    run: Run | None = None
    step: Step | None = None
    is_unsealed: bool = False

    @property
    def has_failed(self) -> bool:
        return bool(self.exit_code) or any(counts.failed for counts in self.tests)

    @property
    def texts(self) -> list[str]:
        return [self.text, *(output.text for output in self.outputs)]


@dataclass(frozen=True)
class Edit:
    """Describes a change to one file: by its `diff`, or by a `remark` on why there is none."""

    kind: ClassVar = "edit"
    path: str
    verb: str
    diff: str = ""
    remark: str = ""
    made_by: str = ""
    """The command that made it, if one did."""
    step: Step | None = None

    @property
    def texts(self) -> list[str]:
        return [self.path, self.diff]


@dataclass(frozen=True)
class LastMessage:
    """Holds what the agent said last, and the seal whose tests stand beside it."""

    kind: ClassVar = "message"
    text: str
    seal: Seal
    url: str
    other_claim: str = ""
    """The seal's claim, if that is not this message."""
    sent_back: str = ""

    @property
    def texts(self) -> list[str]:
        return [self.text, self.other_claim, self.sent_back]


@dataclass(frozen=True)
class Note:
    """Says in our own words what is missing from the story at this place."""

    kind: ClassVar = "note"
    text: str
    url: str = ""

    @property
    def texts(self) -> list[str]:
        return [self.text]


Event = Task | Command | Edit | LastMessage | Note

Chapter = Callable[[], Iterable[Event]]
"""Reads the few events of one place in a story. Only the chapters of the page that is shown are called."""


@dataclass
class Story:
    chapters: list[Chapter] = field(default_factory=list)
    spendings: list[Spending] = field(default_factory=list)
    places: dict[str, int] = field(default_factory=dict)
    """The position in `chapters` of each run, by its seal's id."""

    def add(self, event: Event) -> None:
        """Adds a chapter that needs no reading."""
        self.chapters.append(lambda: [event])
