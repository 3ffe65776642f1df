"""Compares two results under a seal's rules. It reads only through the results, so its tests are tables.

Anything that can't be shown to be the same is different: bytes that we can't read are judged by their hash.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, partial

from msgspec import Struct

from sealcase.errors import BlobError, FormatError
from sealcase.format.paths import absolute_path
from sealcase.format.places import Places, glob_matcher
from sealcase.format.predicate import Artifact, Comparison, Terminal
from sealcase.format.report import Output
from sealcase.format.text import TERMINAL_CODES, from_bytes
from sealcase.rerun.compare import runners
from sealcase.rerun.compare.content import content_diff, first_difference, mismatch_diff, outcomes_diff
from sealcase.rerun.compare.excuses.catalog import Excuses
from sealcase.rerun.compare.excuses.window import window_of
from sealcase.rerun.compare.files import FileComparer, Finding, Mismatch, held
from sealcase.rerun.compare.own_rules import tolerances_for
from sealcase.rerun.compare.printed_files import printed_files
from sealcase.rerun.compare.screen import as_left_on_screen
from sealcase.rerun.result import Result
from sealcase.store.pack import read_head

_MAX_DIFFS = 20
NO_MORE_DIFFS = "… its diff is left out, after those of many other files"
_MAX_NOT_COMPARED = 50
# Larger artifacts are compared by their hash alone.
_MAX_EXCUSED_BYTES = 1 << 30
_TAIL_BYTES = 1 << 16
_MAX_SORTED_BYTES = 4 << 20
_UNREADABLE = Mismatch(words="The bytes can't be read.")
# What runtimes and launchers print after the line that says what went wrong.
_TRAILER = re.compile(
    rb"\s|[})\]]\s*\Z|Node\.js v\d|note: run with `RUST_BACKTRACE|exit status \d+\Z|make(?:\[\d+\])?: \*\*\*"
    rb"|npm (?:error|ERR!) |FAILED \(\w+=\d+|Ran \d+ tests? in |-{20,}\Z"
    rb"|Execution halted\Z|Calls: |collect2: error: |compilation terminated\.\Z"
    # Compilers count their errors last. Rust's quotes the source after a line's number.
    rb"|\d+ (?:errors?|warnings?)(?: and \d+ errors?)?(?: generated\.)?\Z|cc1\w*: \w+ warnings being treated as errors"
    rb"|error: (?:could not compile `|aborting due to )|warning: (?:build failed, |`\S+` .* generated \d+ warning)"
    rb"|For more information about \w+ error, |Some errors have detailed explanations: |\d+ +\|(?: |\Z)"
    rb"|BEGIN failed--compilation aborted|Compilation failed in require|Execution of \S+ aborted due to compilation"
    # What a shell says of a program whose assertion failed.
    rb"|Aborted(?: \(core dumped\))?\Z|\S+: (?:line \d+: )? *\d+ Aborted "
    rb"|\(Background on this error at: |\[SQL: |\[parameters: "
    # The stack of a Go program: a goroutine, and each function in it.
    rb"|goroutine \d+ \[|created by \S+|\[signal SIG|(?:[\w./-]+\.[\w.()*\[\]-]+|panic)\(.*\)\Z"
)
# C++ and Java's compiler indent these below the line that says what went wrong.
_DETAIL = re.compile(rb"  (?:what\(\)|symbol): ")


class Scope(Struct, frozen=True, kw_only=True):
    """Says what the seal can vouch for."""

    listed_only: bool = False
    """A plain seal says nothing of streams, modes or other files."""
    saw_outside: bool = True
    """Without a trace, writes outside the workspace were not seen."""
    built_in_parallel: bool = False
    """Only then does the order of a build's steps say nothing."""
    utc_offsets: tuple[int, ...] = ()
    """Those of the sealed machine's time zone, if the seal states them."""
    zones: tuple[str, ...] = ()
    """Further time zones that the run used, by name."""
    terminal: Terminal | None = None
    """The one that both runs printed to."""


class Differences(Struct, kw_only=True):
    """Holds what a comparison found, and which masks and rules it needed."""

    outputs: list[Output] = []
    stdout: str | None = None
    stdout_diff: str | None = None
    is_stdout_reordered: bool = False
    """It has the same lines in another order. That still counts as `changed`."""
    last_lines: tuple[str, str] | None = None
    """How standard error ended in each run, if they failed differently."""
    tests: bool = False
    """The counts of tests differ."""
    other_tests: str | None = None
    """The tests whose names or outcomes differ, though the counts may not."""
    masked: set[str] = set()
    rules: set[str] = set()
    not_compared: list[str] = []
    places: dict[str, str] = {}
    """Where `stdout` or a changed artifact first differs, in one line."""

    @property
    def differing_outputs(self) -> list[Output]:
        return [output for output in self.outputs if output.status != "same"]

    @property
    def found(self) -> bool:
        """Tells whether anything differs. Exit codes are the caller's to compare."""
        return bool(self.differing_outputs or self.in_streams or self.tests)

    @property
    def in_streams(self) -> bool:
        return bool(self.stdout == "changed" or self.last_lines or self.other_tests)


class Comparer:
    """Compares the artifacts, test counts and streams of two results. The first is the older one."""

    def __init__(self, first: Result, second: Result, rules: Comparison, places: Places, scope: Scope) -> None:
        self._first = first
        self._second = second
        self._rules = rules
        self._places = places
        self._scope = scope
        old, new = (window_of(result, scope.utc_offsets, scope.zones) for result in (first, second))
        excuses = Excuses((first, second), old, new, places, self._compared_pairs)
        self._files = FileComparer(
            None if rules.exact else excuses,
            rules,
            in_parallel=scope.built_in_parallel,
            uncut=[partial(second.pieces, digest) for digest in second.uncut],
        )
        self._is_ignored = glob_matcher(rules.ignore, places.root)
        self._diffs_left = _MAX_DIFFS
        self._found = Differences()

    def differences(self) -> Differences:
        if not self._scope.listed_only:
            self._compare_streams()
            if self._found.in_streams and self._keep_only_the_screens():
                self._found = Differences(masked={"terminal"})
                self._compare_streams()
            self._found.tests = self._first.tests != self._second.tests
        found = self._found
        found.outputs = list(self._outputs())
        found.not_compared += sorted(self._second.caches)
        if len(found.not_compared) > _MAX_NOT_COMPARED:
            found.not_compared[_MAX_NOT_COMPARED:] = [f"and {len(found.not_compared) - _MAX_NOT_COMPARED:,} more"]
        return found

    def compare_texts(self, old: bytes, new: bytes, *, is_log: bool) -> Finding:
        """Compares two texts that the runs made, but that neither result holds."""
        return self._files.compare("output", held(old), held(new), is_log=is_log)

    @cached_property
    def _renamed(self) -> tuple[dict[str, str], set[str]]:
        """Returns the second run's name for each artifact that it named otherwise, and the excuses for those names."""
        renamed, needed = self._files.renamed(self._first.artifacts, self._second.artifacts)
        if self._rules.ignore_stdout or self._scope.listed_only:
            return renamed, needed
        return printed_files(self._first, self._second, self._places) | renamed, needed

    def _compared_pairs(self) -> Iterator[tuple[str, str]]:
        """Yields both names of each artifact that both runs wrote, unless the project ignores it."""
        first = self._first.artifacts
        second = self._second.artifacts
        renamed, _ = self._renamed
        for name in sorted(first):
            new_name = renamed.get(name, name)
            if new_name in second and not self._is_ignored(absolute_path(name, self._places.root)):
                yield name, new_name

    def _outputs(self) -> Iterator[Output]:
        first = self._first.artifacts
        second = self._second.artifacts
        renamed, needed = self._renamed
        self._found.masked |= needed
        for name in sorted(first.keys() | (second.keys() - set(renamed.values()))):
            old = first.get(name)
            new = second.get(renamed.get(name, name))
            path = absolute_path(name, self._places.root)
            if not self._is_compared(path, old, new):
                self._found.not_compared.append(name)
                continue
            status, finding = self._status(path, old, new)
            if status != "same" and self._is_ignored(path):
                rule = next(rule for rule in self._rules.ignore if glob_matcher([rule], self._places.root)(path))
                self._found.rules.add(f"ignore {rule}")
                self._found.not_compared.append(name)
                continue
            diff = None
            if status == "same":
                self._note(name, finding)
            elif status == "changed" and old and new:
                diff = self._diff(old, new, finding)
            yield Output(name, status, old.sha256 if old else None, new.sha256 if new else None, diff)

    def _is_compared(self, path: str, old: Artifact | None, new: Artifact | None) -> bool:
        if old and new:
            return True
        if self._scope.listed_only:
            return old is not None
        was_watched = self._scope.saw_outside or self._places.inside(path) or self._places.is_output(path)
        return (old is not None or was_watched) and not self._places.is_optional(path)

    def _status(self, path: str, old: Artifact | None, new: Artifact | None) -> tuple[str, Finding]:
        if old is None:
            return "extra", Finding()
        if new is None or (new.deleted and not old.deleted):
            return "missing", Finding()
        if not self._scope.listed_only and (old.executable, old.link) != (new.executable, new.link):
            return "changed", Finding()
        # The hash of a file that could not be read says nothing of its bytes.
        if old.withheld == "unreadable":
            return "changed", Finding()
        if old.sha256 != new.sha256 and max(old.size or 0, new.size or 0) > _MAX_EXCUSED_BYTES:
            return "changed", Finding()
        finding = self._compare(old.path, old.sha256, new.sha256, path=path)
        return ("changed" if finding.mismatches else "same"), finding

    def _compare(self, name: str, old: str | None, new: str | None, *, path: str | None = None) -> Finding:
        """Compares the bytes of two digests: an artifact's, which has a `path`, or else a stream's."""
        if old == new:
            return Finding()
        if old is None or new is None:
            return Finding(mismatches=[_UNREADABLE])
        first = partial(self._first.pieces, old)
        second = partial(self._second.pieces, new)
        tolerances = tolerances_for(self._rules, path, self._places.root) if path else []
        try:
            return self._files.compare(name, first, second, is_log=path is None, tolerances=tolerances)
        except (BlobError, FormatError):
            return Finding(mismatches=[_UNREADABLE])

    def _note(self, name: str, finding: Finding) -> None:
        """Notes what it took to compare something that counts."""
        self._found.masked |= finding.masked
        self._found.rules |= finding.rules
        if finding.has_uncounted:
            self._found.not_compared.append(name)

    def _compare_streams(self) -> None:
        self._compare_stdout()
        self._compare_stderr()

    def _keep_only_the_screens(self) -> bool:
        """Takes out of the streams what they drew over on a terminal. Returns whether either may have done that."""
        if self._scope.terminal is None or self._rules.exact:
            return False
        first = as_left_on_screen(self._first, self._scope.terminal)
        second = as_left_on_screen(self._second, self._scope.terminal)
        is_redrawn = first is not self._first or second is not self._second
        self._first = first
        self._second = second
        return is_redrawn

    def _compare_stdout(self) -> None:
        found = self._found
        finding = self._compare("stdout", self._first.stdout, self._second.stdout)
        if self._rules.ignore_stdout:
            found.stdout = "ignored"
            if finding.mismatches:
                found.not_compared.append("stdout")
                self._compare_named_tests(self._first.stdout, self._second.stdout)
            return
        self._note("stdout", finding)
        found.stdout = "changed" if finding.mismatches else "same"
        if finding.mismatches and finding.mismatches != [_UNREADABLE]:
            found.stdout_diff = mismatch_diff("", finding.mismatches)
            found.places["stdout"] = first_difference(finding.mismatches[0])
            found.is_stdout_reordered = self._printed_the_same_lines()

    def _printed_the_same_lines(self) -> bool:
        results = (self._first, self._second)
        old, new = (read_head(each.pieces(each.stdout or ""), _MAX_SORTED_BYTES) for each in results)
        if max(len(old), len(new)) > _MAX_SORTED_BYTES:
            return False
        return sorted(old.split(b"\n")) == sorted(new.split(b"\n"))

    def _compare_stderr(self) -> None:
        """Standard error counts only for the tests that it names, and in telling one failure from another."""
        first = self._first
        second = self._second
        if first.stderr == second.stderr:
            return
        if first.exit_code and first.exit_code == second.exit_code:
            self._compare_last_words()
        if self._compare("stderr", first.stderr, second.stderr).mismatches:
            self._compare_named_tests(first.stderr, second.stderr)
            if not self._found.last_lines:
                self._found.not_compared.append("stderr")

    def _compare_last_words(self) -> None:
        try:
            old, new = (last_words(_tail(result, result.stderr)) for result in (self._first, self._second))
        except (BlobError, FormatError):
            self._found.last_lines = ("(unreadable)", "(unreadable)")
            return
        finding = self._files.compare("stderr", held(old), held(new), is_log=True)
        self._note("stderr", finding)
        if finding.mismatches:
            self._found.last_lines = (from_bytes(old)[:500], from_bytes(new)[:500])

    def _compare_named_tests(self, old: str | None, new: str | None) -> None:
        """Compares the names and outcomes of tests in a stream whose other text doesn't count."""
        found_runners = []
        with suppress(BlobError, FormatError):
            found_runners = runners.runners_in(self._first.pieces(old) if old else ())
        if not found_runners:
            return
        first = runners.named_outcomes(self._first.read(old) or b"", found_runners)
        second = runners.named_outcomes(self._second.read(new) or b"", found_runners)
        finding = self._files.compare("tests", held(b"\n".join(first)), held(b"\n".join(second)), is_log=True)
        self._note("tests", finding)
        if finding.mismatches:
            self._found.other_tests = outcomes_diff(first, second)

    def _diff(self, old: Artifact, new: Artifact, finding: Finding) -> str | None:
        if old.deleted:
            return "It was deleted the first time, and written the second."
        if old.withheld == "unreadable":
            return None
        if old.sha256 == new.sha256:
            return f"The same bytes, but {_kind(old)} became {_kind(new)}."
        if finding.mismatches == [_UNREADABLE]:
            return None
        if self._diffs_left <= 0:
            return NO_MORE_DIFFS
        self._diffs_left -= 1
        if finding.mismatches:
            self._found.places[old.path] = first_difference(finding.mismatches[0])
            if finding.masked or finding.rules:
                return mismatch_diff(old.path, finding.mismatches)
        first = self._first.read(old.sha256)
        second = self._second.read(new.sha256)
        if first is None or second is None:
            return mismatch_diff(old.path, finding.mismatches) or None
        # An excuse may be needed only below the first difference, where the comparison never came.
        excusing = finding.mismatches[0].excusing if finding.mismatches else None
        return content_diff(old.path, first, second, excusing)


def _tail(result: Result, digest: str | None) -> bytes:
    tail = b""
    for piece in result.pieces(digest) if digest else ():
        tail = (tail + piece)[-_TAIL_BYTES:]
    return tail


def _kind(artifact: Artifact) -> str:
    if artifact.link:
        return "a link"
    if artifact.executable:
        return "an executable"
    return "a plain file"


def last_words(stderr: bytes) -> bytes:
    """Returns the last line. Where a runtime ends every crash alike, it adds the line that tells them apart."""
    lines = [line.rstrip() for line in TERMINAL_CODES.sub(b"", stderr[-_TAIL_BYTES:]).splitlines() if line.strip()]
    if not lines:
        return b""
    if _TRAILER.match(lines[-1]):
        for place in reversed(range(len(lines))):
            if not _TRAILER.match(lines[place]):
                details = filter(_DETAIL.match, lines[place + 1 : -1])
                return b"\n".join([lines[place], *details, lines[-1]])
    return lines[-1]
