"""Defines the fields of a seal that count tests."""

from typing import Annotated

from msgspec import Meta, Struct

Count = Annotated[int, Meta(ge=0, le=2**62)]
ExitCode = Annotated[int, Meta(ge=-(2**31), lt=2**32)]


class TestCounts(Struct, frozen=True):
    """Holds the totals of one test runner."""

    runner: str
    passed: Count = 0
    failed: Count = 0
    skipped: Count = 0


class TestRun(Struct, frozen=True, omit_defaults=True):
    """Describes one run of a test runner, one summary that no runner accounts for, or one JUnit report."""

    runner: str
    passed: Count = 0
    failed: Count = 0
    skipped: Count = 0
    has_counts: bool = True
    """False for a runner whose summary was never seen."""
    printed: bool = True
    """False for counts that never reached the run's own streams, as with a command that an agent ran."""
    confirmed: bool = False
    """The trace saw the runner load the project's files, or the run write the report."""
    replaced: bool = False
    """A later run had the same arguments, folder and variables, or another report has the same bytes."""
    folder: str | None = None
    report: str | None = None
    exit_code: ExitCode | None = None
    """The runner's own, whatever a script made of it. It is negative for a signal."""
    command: Count | None = None
    """The position in `commands` of the command that started it."""
    edited_after: tuple[str, ...] | None = None
    """The workspace's files that the run left otherwise than they were when the runner started, less its by-products.

    None if that is not known.
    """
    scope: tuple[str, ...] = ()
    """The files and folders in which it was told to find tests, or else its own folder. Empty if that is not known."""
    is_filtered: bool = False
    """It had an argument that may have left some of those tests out."""

    @property
    def counts(self) -> TestCounts:
        return TestCounts(self.runner, self.passed, self.failed, self.skipped)
