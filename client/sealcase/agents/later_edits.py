"""Finds the edits that came between one of a session's commands and the end of the turn.

Untracked files need care. A new module or test is an edit, but agents also leave notes, build, and tidy up.
"""

from collections.abc import Callable, Collection
from functools import cache

from msgspec import structs

from sealcase.capture.trace.runner_watch import SOURCES
from sealcase.format.claims.evidence import NOTES
from sealcase.format.content import Content, item_left, items_of
from sealcase.format.counts import TestRun
from sealcase.format.predicate import Predicate
from sealcase.store.local import LocalStore


class LaterEdits:
    """Is asked about the commands newest first. An answer maps each edited file to what the command had left there."""

    def __init__(self, store: LocalStore, final: Content, tracked: Collection[str]) -> None:
        self._store = store
        self._final = final
        self._tracked = tracked
        self._made: set[str] = set()

    def note_made(self, predicate: Predicate) -> None:
        """Notes what a sealed command wrote, such as a report or a program."""
        self._made.update(artifact.path for artifact in predicate.artifact_seal)

    def after_tree(self, tree: str) -> dict[str, object]:
        return self._edits(items_of(self._store.listing(tree)), _is_source)

    def after_seal(self, predicate: Predicate) -> tuple[tuple[TestRun, ...] | None, dict[str, object]]:
        """Also returns its runs of tests, for which a report that the command wrote afterwards is no edit."""
        assert predicate.env_snapshot.workdir
        found = items_of(self._store.listing(predicate.env_snapshot.workdir))
        left = dict(found)
        for artifact in predicate.artifact_seal:
            left.pop(artifact.path, None)
            item = item_left(artifact)
            is_own_source = _is_source(artifact.path) and artifact.path in self._final
            if item and (artifact.path in self._tracked or is_own_source):
                left[artifact.path] = item
        runs = predicate.test_runs
        if runs:
            runs = tuple(_with_edits_among(run, {*found, *left}) for run in runs)
        return runs, self._edits(left, self._reading_of(predicate))

    def _edits(self, left: Content, was_needed: Callable[[str], bool]) -> dict[str, object]:
        edits: dict[str, object] = {}
        for name in {*left, *self._final}:
            if left.get(name) == self._final.get(name):
                continue
            if name in self._tracked or (name in left and name in self._final):
                is_edit = True
            elif name in left:
                is_edit = was_needed(name)
            else:
                is_edit = _is_source(name) or not (name.endswith(NOTES) or name in self._made)
            if is_edit:
                edits[name] = left.get(name)
        return edits

    def _reading_of(self, predicate: Predicate) -> Callable[[str], bool]:
        """Returns a test of whether a command read a file. Without a trace, it may have read any source."""
        tree, context = predicate.files.inputs, predicate.context
        if tree is None or context is None:
            return _is_source
        # Few turns remove a file, so the tree is seldom needed.
        inputs = cache(lambda: self._store.listing(tree))
        return lambda name: f"{context.root}/{name}".lstrip("/") in inputs()


def _is_source(name: str) -> bool:
    return name.endswith(SOURCES) and not name.endswith(NOTES)


def _with_edits_among(run: TestRun, names: Collection[str]) -> TestRun:
    if run.edited_after is None:
        return run
    return structs.replace(run, edited_after=tuple(path for path in run.edited_after if path in names))
