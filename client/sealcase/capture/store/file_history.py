"""Works out from a trace what each of the workspace's files held at each moment of the run."""

import os
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from msgspec import Struct

from sealcase.capture.observe.observation import Observation, Pieces
from sealcase.capture.snapshot.workspace import Snapshot
from sealcase.capture.trace.runner_watch import SOURCES, RunnerProcess
from sealcase.capture.trace.timeline import Change, Version
from sealcase.format.content import item_of
from sealcase.format.digest import digest_of, digest_of_pieces
from sealcase.format.predicate import Artifact
from sealcase.format.text import to_bytes
from sealcase.format.tree import FOLDER, LINK, TOO_LARGE, UNREAD, WITHHELD

WITHHELD_AS = {WITHHELD: "secret", TOO_LARGE: "too_large", UNREAD: "unreadable"}
"""For each kind of entry whose bytes are not stored, how a seal words the reason."""


class State(Struct, frozen=True):
    """What a path held for a while."""

    ctime_ns: int = 0
    digest: str | None = None
    """None if there was no file, and empty if its bytes are unknown."""
    size: int = 0
    withheld: str | None = None
    pieces: Pieces | None = None
    """Reads its bytes, unless the seal holds them already."""

    def is_same_as(self, other: "State") -> bool:
        return self.digest == other.digest and self.digest != ""


class FileHistory:
    """Names are relative to the workspace. `names` are those that the run may have changed, git-ignored or not."""

    def __init__(self, snapshot: Snapshot, observation: Observation, artifacts: Iterable[Artifact]) -> None:
        self._snapshot = snapshot
        self._observation = observation
        self._artifacts = {artifact.path: artifact for artifact in artifacts if not artifact.path.startswith("/")}
        self._changes = {snapshot.places.name(path): each for path, each in observation.timeline.changes.items()}
        self._is_own: dict[str, bool] = {}
        self.names = sorted({*self._changes, *filter(self._may_be_own, self._artifacts)})

    def own_among(self, names: Iterable[str]) -> set[str]:
        """Leaves out the files that git ignores. Git is asked about each only once."""
        wanted = set(names)
        new = wanted - self._snapshot.files.keys() - self._is_own.keys()
        own = self._snapshot.scan.own_among(new)
        self._is_own.update((name, name in own) for name in new)
        return {name for name in wanted if self._is_own.get(name, True)}

    def changes(self, name: str) -> Sequence[Change]:
        return self._changes.get(name, ())

    def before(self, name: str, change: Change) -> State:
        version = change.before
        if version is None:
            return State()
        if version.is_as_found:
            return self.found(name)
        if version.link_target is not None:
            return _link(version.ctime_ns, version.link_target)
        return self._copy(version)

    def found(self, name: str) -> State:
        """Returns a file as it was before the run."""
        entry = self._snapshot.files.get(name)
        if entry is None or entry.kind == FOLDER:
            return State()
        if entry.kind == LINK:
            return _link(0, entry.ref)
        return State(0, item_of(entry).digest, entry.size, WITHHELD_AS.get(entry.kind))

    def left(self, name: str) -> State:
        """Returns a file as the run left it."""
        artifact = self._artifacts.get(name)
        if artifact is None:
            return self.found(name)
        digest = "" if artifact.withheld == "unreadable" else artifact.sha256
        return State(self._left_ns(name), digest, artifact.size or 0, artifact.withheld)

    def written_ns(self, name: str) -> int:
        """Returns when the run last wrote an artifact. A file's own times lag the clock by up to a tick."""
        return max([self._left_ns(name), *(change.last_ns for change in self.changes(name))])

    def edited_after(self, moment_ns: int, runners: Sequence[RunnerProcess]) -> list[str]:
        """Returns the files that were left otherwise than they were at a moment, less the by-products of `runners`."""
        edited = []
        for name in self.names:
            later = [change for change in self.changes(name) if change.last_ns >= moment_ns]
            if not later and self._left_ns(name) < moment_ns:
                continue
            if not self._is_by_product(name, later, runners) and self._may_differ(name, later, moment_ns):
                edited.append(name)
        return sorted(self.own_among(edited))

    def _may_differ(self, name: str, later: Sequence[Change], moment_ns: int) -> bool:
        if not self.changes(name):
            # Something wrote it out of the trace's sight.
            return not self.found(name).is_same_as(self.left(name))
        # With no later open, or with a later ctime, it was written through a descriptor that was open already.
        if not later or later[0].first_ns < moment_ns:
            return True
        then = self.before(name, later[0])
        return then.ctime_ns >= moment_ns or not then.is_same_as(self.left(name))

    def _is_by_product(self, name: str, later: Sequence[Change], runners: Sequence[RunnerProcess]) -> bool:
        is_source = name.endswith(SOURCES)
        numbers = {runner.number for runner in runners}
        if later and all(change.runner in numbers for change in later):
            # Tests that rewrite the code under test didn't run on what they left.
            return not is_source or later[0].before is None
        if is_source or self._snapshot.scan.is_tracked(name):
            return False
        # In `pytest > log.txt` and `pytest | tee log.txt`, others open the file, and it fills while the tests run.
        return any(
            runner.started_ns <= written_ns and opened_ns <= (runner.ended_ns or opened_ns)
            for opened_ns, written_ns in self._writings(name)
            for runner in runners
        )

    def _writings(self, name: str) -> Iterator[tuple[int, int]]:
        """Yields when each change to a file began, and when it last wrote."""
        changes = self.changes(name)
        ends = [change.before.ctime_ns if change.before else 0 for change in changes[1:]]
        yield from zip((change.first_ns for change in changes), (*ends, self._left_ns(name)), strict=False)

    def _left_ns(self, name: str) -> int:
        status = self._observation.changes.get(os.path.join(self._snapshot.context.root, name))
        return status.st_ctime_ns if status else 0

    def _may_be_own(self, name: str) -> bool:
        return self._snapshot.may_be_own(f"{self._snapshot.context.root}/{name}")

    def _copy(self, version: Version) -> State:
        if version.copy_offset is None:
            return State(version.ctime_ns, "", version.size, "too_large")
        pieces = partial(self._observation.copied, version.copy_offset, version.size)
        return State(version.ctime_ns, digest_of_pieces(pieces()), version.size, pieces=pieces)


def _link(ctime_ns: int, target: str) -> State:
    data = to_bytes(target)
    return State(ctime_ns, digest_of(data), len(data), pieces=lambda: [data])
