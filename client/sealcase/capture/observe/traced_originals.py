"""Works out from a trace what the run found beyond the workspace's own files.

A file that was read is sealed whole. One that was only looked at, or whose folder was listed, is sealed as a name and
a size, so that a rerun finds the same answers.
"""

import os
import stat
from collections.abc import Iterable
from contextlib import suppress

from sealcase.capture.observe.displaced import Displaced
from sealcase.capture.observe.earlier_bytes import EarlierFiles, is_written_since, others_files, without_bytes
from sealcase.capture.observe.hidden_folders import HiddenFolders
from sealcase.capture.observe.interpreters import Interpreter
from sealcase.capture.observe.observation import Original
from sealcase.capture.observe.originals import CLOCK_LAG_NS, Originals
from sealcase.capture.snapshot.workspace import Snapshot
from sealcase.capture.trace.file_log import Earlier
from sealcase.capture.trace.tracer import Tracer
from sealcase.format.paths import parents
from sealcase.format.places import is_data_in_git, is_never_kept, is_tool_cache
from sealcase.format.predicate import Gap
from sealcase.format.text import from_os, to_os
from sealcase.format.tree import FOLDER, LINK, PLAIN_FOLDER, UNREAD, Entry
from sealcase.host.files import birth_time_ns, lstat
from sealcase.workspace.files import describe
from sealcase.workspace.stat_cache import stamp

_MAX_NAMES = 100_000


class TracedOriginals(Originals):
    """Making one fills `found`. It also adds to the log the moved files that the trace implies."""

    def __init__(
        self,
        snapshot: Snapshot,
        interpreters: Iterable[Interpreter],
        tracer: Tracer,
        started_ns: int,
        *,
        used_a_service: bool,
    ) -> None:
        self._linked_in_git: set[str] = set()
        self._hidden = HiddenFolders(tracer.trace.files, snapshot.git_folders)
        super().__init__(snapshot, interpreters)
        self.gaps: list[Gap] = []
        self.names_only: set[str] = set()
        """The files that count as read, though a rerun gets stand-ins: those in `.git`, and tools' own logs."""
        self._log = log = tracer.trace.files
        self.earlier = EarlierFiles(tracer)
        self.displaced = Displaced(log)
        self._started_ns = started_ns - CLOCK_LAG_NS
        self._live = others_files(tracer.trace, self.earlier, self._started_ns)
        log.read |= self._live.keys()
        self.live_inputs = {path for path in self._live if self._may_be_an_answer(path, used_a_service=used_a_service)}
        """The files that somebody else wrote during the run, and that a rerun doesn't get as the run read them."""
        self._linked_in_git = self._data_in_git()
        self._own_files = {f"{self._places.root}/{name}" for name in snapshot.files}
        """These are sealed already. Taking them out first saves asking `belongs` about each."""
        moved = self._add_moved()
        log.written |= moved
        # The run could write only where it found a folder.
        self._written_in = {folder for path in log.written for folder in parents(path)}
        for path in sorted(filter(self.belongs, log.read - moved - self._own_files)):
            self._add_read(path)
        self._add_bytecode()
        self._add_seen()
        for folder in self._written_in:
            if folder not in self.found and self.belongs(folder) and self._existed(folder):
                self._add_name(folder)
        # With `sealcase run … > log.txt`, the shell made that file first, and `ls` or `git status` saw it.
        for path, status in snapshot.own_output.items():
            if os.path.dirname(path) in log.listed and path not in log.read:
                self._add_described(path, status)

    def belongs(self, path: str) -> bool:
        """With a trace, software is sealed too, as are some paths in `.git` and `__pycache__`."""
        if not self.is_software(path):
            return self._is_hidden(path) or path in self._linked_in_git or super().belongs(path)
        if f"{path}/".startswith(self._not_the_runs) or self._places.is_never_sealed(path):
            return False
        return self._places.name(path) not in self._snapshot.files

    def _is_hidden(self, path: str) -> bool:
        return self._hidden.holds(path) and not path.startswith(self._snapshot.own_paths)

    def _is_name_only(self, path: str) -> bool:
        """Tells whether a path's bytes must not be sealed as a file's. No search finds a secret in a git object."""
        return self._hidden.holds(path) and not self._hidden.keeps_bytes(path) and path not in self._linked_in_git

    def _data_in_git(self) -> set[str]:
        """Returns what the run used in git's folder by way of a link. git-annex keeps large files there."""
        ends = tuple(f"{end}/" for end in self._log.linked if "/.git/" in end)
        if not ends:
            return set()
        used = (path for path in self._log.read | self._log.seen if f"{path}/".startswith(ends))
        return {path for path in used if is_data_in_git(path) and not path.startswith(self._snapshot.own_paths)}

    def _add_bytecode(self) -> None:
        """Adds the bytecode of installed packages, which a rerun would otherwise compile anew each time.

        The project's own is left out, since it may be older than its source.
        """
        for path in self._log.bytecode:
            status = lstat(path) if self.is_software(path) else None
            if status and self.is_unchanged(path, status):
                self._add_described(path, status, now_at=path)

    def is_unchanged(self, path: str, status: os.stat_result) -> bool:
        """Tells whether a file is as the run found it. SQLite, for one, opens for writing and may change nothing."""
        earlier = self._snapshot.copies.get(path) or self.earlier.get(path, status)
        if earlier:
            return stamp(earlier.status) == stamp(status)
        if self._log.origin(path) != path:
            return False
        return not self._log.touched(path) or status.st_ctime_ns < self._started_ns

    def _add_moved(self) -> set[str]:
        """Adds the files that a renamed folder took along unopened, and returns the paths that they had."""
        moved = set()
        for path, status in self.displaced.moved_in.items():
            origin = self._log.origin(f"{path}/").rstrip("/")
            if not self.belongs(origin) or self._places.is_sealignored(origin) or self._is_name_only(origin):
                continue
            if self._add_copy(origin) or self._add_from(origin, path, status):
                moved.add(origin)
        return moved

    def _add_from(self, origin: str, path: str, status: os.stat_result) -> bool:
        """Adds what lay at `origin` before its folder was moved. Returns whether anything did."""
        earlier = self._log.earlier.get(origin)
        # A folder counts as intact whatever became of its mode and its time.
        if self._is_intact(path, status) and not (earlier and stat.S_ISDIR(status.st_mode)):
            return self._add_described(origin, status, now_at=path)
        if earlier:
            self._add_changed(origin, earlier)
        return earlier is not None

    def _is_intact(self, path: str, status: os.stat_result) -> bool:
        """Tells whether something in a moved folder is older than the run, and can still be read."""
        if stat.S_ISREG(status.st_mode) and not os.access(to_os(path), os.R_OK):
            return False
        # A folder's ctime moves with its entries, and when it is renamed.
        since = birth_time_ns(path) if stat.S_ISDIR(status.st_mode) else status.st_ctime_ns
        return since is not None and 0 < since < self._started_ns

    def _may_be_an_answer(self, path: str, *, used_a_service: bool) -> bool:
        """Tells whether a file may be the run's own output, or an answer to it. A rerun must not begin with that.

        What another command put into a cache could as well have been there before.
        """
        if not is_written_since(path, self._log, self._started_ns) or not self.belongs(path):
            return False
        return used_a_service or not self._is_cache(path)

    def _is_cache(self, path: str) -> bool:
        return self.is_software(path) or not self._places.is_artifact(path)

    def _add_read(self, path: str) -> None:
        if self._add_copy(path) or path in self.live_inputs or not self._existed(path):
            return
        status = lstat(path)
        earlier = self.earlier.get(path, status)
        before = earlier.status if earlier else status
        if self._is_name_only(path) and not self.is_software(path):
            self._add_name(path)
            self.names_only.add(path)
        elif before and not stat.S_ISREG(before.st_mode):
            self._add_name(path)
        elif self._is_sealignored(path):
            message = "The run read it, but .sealignore leaves it out. Name it with --input to seal it."
            self.gaps.append(Gap("left_out", self._places.name(path), message))
        elif path in self._live:
            self._add_live(path, status)
        elif status and self.is_unchanged(path, status):
            self._add_described(path, status, now_at=path)
        elif path in self._log.appended and not self._places.is_artifact(path):
            # A tool's own log, which the run only added to, is no input.
            self._add_name(path)
            self.names_only.add(path)
        elif earlier:
            self._add_changed(path, earlier)
        else:
            self._note_lost(path, "overwritten", "It was changed from outside the run, so its earlier bytes are lost.")

    def _add_live(self, path: str, status: os.stat_result | None) -> None:
        as_read = self._live[path]
        # A private file that soon vanishes may well be a token, in a form that nothing marks as one.
        is_private = not as_read.status.st_mode & (stat.S_IRGRP | stat.S_IROTH)
        if status and stamp(status) == stamp(as_read.status):
            self._add_described(path, status, now_at=path)
        elif as_read.copy_offset is not None and not is_private:
            self._add_changed(path, as_read)
        elif not self._is_only_a_tools(path):
            self.live_inputs.add(path)

    def _add_changed(self, path: str, earlier: Earlier) -> None:
        """Adds a path as it was before the run changed it."""
        is_file = stat.S_ISREG(earlier.status.st_mode)
        found = self.earlier.with_bytes(path, earlier) if is_file else None
        if found:
            self.add(path, found[0], earlier.status, pieces=found[1])
        elif not is_file or path not in self._log.read:
            self._add_name(path)
        elif earlier.is_too_large:
            message = "The run read and then changed it, and it was past the budget for copies. Name it with --input."
            self._note_lost(path, "too_large", message)
        else:
            self._note_lost(path, "overwritten", "The run read and then changed it, and it could not be copied first.")

    def _note_lost(self, path: str, kind: str, message: str) -> None:
        if not self._is_only_a_tools(path):
            self.gaps.append(Gap(kind, self._places.name(path), message))

    def _is_only_a_tools(self, path: str) -> bool:
        """Tells whether a rerun can most likely do without a file."""
        return is_tool_cache(self._places.name(path)) or self._places.is_scratch(path) or self.is_software(path)

    def _add_seen(self) -> None:
        """Adds the names of what the run looked at or overwrote, and of all that lies in the folders that it listed."""
        # An overwritten file keeps its mode, and a replaced one may be removed later.
        paths = self._log.seen | self._log.earlier.keys()
        for folder in self._log.listed:
            # `_add_moved` has seen to all that lay in a moved folder.
            if self._keeps_listing(folder) and self.displaced.is_in_place(folder):
                # What the run removed from a folder is known from the removal.
                prefix = folder.rstrip("/")
                with suppress(OSError):
                    paths.update([f"{prefix}/{from_os(name)}" for name in os.listdir(to_os(folder))])
        paths -= self._own_files
        for path in sorted(paths, key=len)[:_MAX_NAMES]:
            if path not in self.found and self.belongs(path) and not self._is_sealignored(path):
                self._add_name(path)
        if self._places.root in self._log.seen:
            status = self._snapshot.scan.root_status
            self.found[self._places.root] = Original(
                Entry(FOLDER, stat.S_IMODE(status.st_mode), 0, ""), status.st_mtime_ns
            )
        for path in paths:
            if path.endswith("/__pycache__") and not self.is_software(path):
                self._add_bytecode_folder(path)

    def _keeps_listing(self, folder: str) -> bool:
        if self.is_software(folder):
            return self.belongs(folder)
        return self._is_hidden(folder) or not (self.is_excluded(folder) or is_never_kept(folder))

    def _add_bytecode_folder(self, path: str) -> None:
        """The folder shows in a listing, though what it holds is never kept."""
        places = self._places
        if path in self._log.written or self.is_excluded(path) or places.is_sealignored(path):
            return
        status = lstat(path)
        if status and stat.S_ISDIR(status.st_mode):
            self.found[path] = Original(PLAIN_FOLDER, status.st_mtime_ns)

    def _add_name(self, path: str) -> None:
        """Adds a path without its bytes."""
        copy = self._snapshot.copies.get(path)
        if copy:
            entry = copy.entry
            if entry.kind not in (FOLDER, LINK):
                entry = entry._replace(kind=UNREAD, ref="")
            self.add(path, entry, copy.status)
        elif path in self._log.earlier:
            earlier = self._log.earlier[path]
            described = without_bytes(path, earlier)
            if described:
                self.add(path, described, earlier.status)
        elif self.displaced.is_in_place(path):
            status = lstat(path)
            if status and self._existed(path, status):
                self._add_described(path, status)

    def _add_described(self, path: str, status: os.stat_result, now_at: str | None = None) -> bool:
        """Adds a path, and returns whether it could. Its bytes are stored only if `now_at` says where they are."""
        entry = describe(now_at or path, status)
        if entry:
            self.add(path, entry, status, now_at=now_at)
        return entry is not None

    def _add_copy(self, path: str) -> bool:
        """Adds the copy that was made of a path before the run. Returns whether there is one."""
        copy = self._snapshot.copies.get(path)
        if copy is None or copy.entry.kind == UNREAD:
            return False
        self.add(path, copy.entry, copy.status)
        return True

    def _existed(self, path: str, status: os.stat_result | None = None) -> bool:
        """Tells whether a path was there for the run to find, from the surest sign to the weakest."""
        log = self._log
        if path in self._snapshot.copies or path in log.earlier:
            return True
        if path in self._live and path not in self.live_inputs:
            return True
        if path in log.created or self._was_scanned(path):
            return False
        if path in log.seen or (status and status.st_ctime_ns < self._started_ns):
            return True
        # An overlay, such as a container's root, makes a folder anew at the first write below it.
        if (path in self._written_in or self.is_software(path)) and not log.touched(path):
            return True
        born_ns = birth_time_ns(path)
        if born_ns is not None:
            return born_ns < self._started_ns
        return not log.touched(path) or path in log.read

    def _is_sealignored(self, path: str) -> bool:
        # A project may well list its `.venv` there, and doesn't mean to go without its packages.
        return self._places.is_sealignored(path) and not self.is_software(path)

    def _was_scanned(self, path: str) -> bool:
        """Tells whether the scan before the run would have found this path, had it existed."""
        if not self._places.inside(path) or self._places.is_sealignored(path):
            return False
        name = self._places.name(path)
        return not is_never_kept(name) and self._snapshot.scan.unwalked.isdisjoint((name, *parents(name)))
