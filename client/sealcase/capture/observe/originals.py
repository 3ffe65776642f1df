"""Collects what a run found beyond the workspace's own files: git-ignored files, files outside, and software."""

import os
from collections.abc import Iterable

from sealcase.capture.observe.interpreters import Interpreter
from sealcase.capture.observe.observation import Original, Pieces
from sealcase.capture.snapshot.workspace import Snapshot
from sealcase.format.paths import is_within
from sealcase.format.places import is_never_kept
from sealcase.format.tree import FOLDER, Entry

# A file's times come from a clock that lags ours by up to a tick.
CLOCK_LAG_NS = 12_000_000


class Originals:
    """Collects the originals in `found`, which starts with what `--input` names."""

    def __init__(self, snapshot: Snapshot, interpreters: Iterable[Interpreter]) -> None:
        self.found: dict[str, Original] = {}
        self._snapshot = snapshot
        self._places = snapshot.places
        rebuilt = [folder for interpreter in interpreters for folder in interpreter.rebuilt_paths()]
        self.software_folders = tuple(sorted({path for path in rebuilt if not self._places.is_system(path)}))
        self._software = tuple(f"{path}/" for path in self.software_folders)
        self._not_the_runs = tuple(f"{path}/" for path in (*snapshot.own_paths, *snapshot.git_folders))
        self._excluded = (*self._not_the_runs, *(f"{path}/" for path in rebuilt))
        for path in snapshot.wanted & snapshot.copies.keys():
            self.add(path, snapshot.copies[path].entry, snapshot.copies[path].status)

    def is_excluded(self, path: str) -> bool:
        """Tells whether a path is Sealcase's own, git's, or part of a Python environment."""
        return f"{path}/".startswith(self._excluded)

    def is_software(self, path: str) -> bool:
        """Tells whether a path is the system's, or part of a Python environment."""
        return f"{path}/".startswith(self._software) or self._places.is_system(path)

    def belongs(self, path: str) -> bool:
        """Tells whether a path would be sealed as one of the originals."""
        name = self._places.name(path)
        if path == "/" or name == "." or name in self._snapshot.files or is_never_kept(name):
            return False
        return not self._places.is_system(path) and not self.is_excluded(path)

    def add(
        self,
        path: str,
        entry: Entry,
        status: os.stat_result,
        *,
        now_at: str | None = None,
        pieces: Pieces | None = None,
    ) -> None:
        if not self.belongs(path):
            return
        mtime_ns = status.st_mtime_ns
        if entry.kind == FOLDER and self._is_shared(path):
            mtime_ns = 0
        self.found[path] = Original(entry, mtime_ns, (now_at, status) if now_at else None, pieces)

    def _is_shared(self, folder: str) -> bool:
        """Tells whether a folder changes with others' work, so that its time would only make each seal differ."""
        places = self._places
        if places.inside(folder) or self.is_software(folder):
            return False
        busy = (places.root, self._snapshot.context.home, *places.temp_folders)
        return any(is_within(path, folder) for path in busy)
