"""Works out which files a traced run changed, from its trace and a second scan of the workspace."""

import os
import stat

from sealcase.capture.observe.observation import Changes
from sealcase.capture.observe.traced_originals import TracedOriginals
from sealcase.capture.snapshot.workspace import Snapshot
from sealcase.capture.trace.file_log import FileLog
from sealcase.format.tree import FOLDER
from sealcase.host.files import lstat
from sealcase.workspace.stat_cache import is_rewritten


class TracedChanges:
    """`found` is what the scan found to differ, whoever changed it."""

    def __init__(self, found: Changes, snapshot: Snapshot, log: FileLog, originals: TracedOriginals) -> None:
        self._snapshot = snapshot
        self._log = log
        self._originals = originals
        self.scanned = {path: now for path, now in found.items() if not (now and self._is_only_touched(path, now))}

    def made_by_the_run(self) -> Changes:
        """Returns those of `scanned` that the trace explains."""
        return {
            path: now
            for path, now in self.scanned.items()
            if self._log.touched(path) or (now and self._is_written_as_another(path, now))
        }

    def beyond_the_scan(self) -> Changes:
        """Returns what the run changed where the scan doesn't look."""
        places = self._snapshot.places
        originals = self._originals
        written = self._log.written | originals.displaced.moved_in.keys()
        if self._log.moved_folders:
            written.update(filter(self._log.is_in_moved_folder, originals.found))
        changes: Changes = {}
        for path in written - self.scanned.keys():
            was_scanned = places.name(path) in self._snapshot.scan.statuses
            if was_scanned or places.is_system(path) or originals.is_excluded(path):
                continue
            status = None if originals.displaced.is_behind_new_link(os.path.dirname(path)) else lstat(path)
            if status and not stat.S_ISDIR(status.st_mode):
                if not originals.is_unchanged(path, status) and not self._is_only_touched(path, status):
                    changes[path] = status
            elif path in originals.found and originals.found[path].entry.kind != FOLDER:
                changes[path] = None
        return changes

    def _is_written_as_another(self, path: str, status: os.stat_result) -> bool:
        """Tells whether the run changed a sealed file by way of another hard link."""
        earlier = self._originals.earlier.of_file(status)
        if earlier is None:
            return False
        # Of any file but the workspace's own, the scan may have seen no more than another count of names.
        return self._is_own(path) or (path in self._originals.found and is_rewritten(earlier.status, status))

    def _is_only_touched(self, path: str, status: os.stat_result) -> bool:
        """Tells whether the run did no more to a file than give it the name, the mode or the time that it had."""
        earlier = self._log.earlier.get(path)
        if earlier is None or self._is_own(path):
            return False
        if self._log.original_at(path) != path or is_rewritten(earlier.status, status):
            return False
        # A program can write, and then put the time back.
        return not earlier.is_destroyed or self._originals.earlier.is_as_copied(path, earlier)

    def _is_own(self, path: str) -> bool:
        """The scan has judged the workspace's own files by their bytes."""
        return self._snapshot.places.name(path) in self._snapshot.files
