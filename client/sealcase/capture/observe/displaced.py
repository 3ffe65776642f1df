"""Tells which paths lead elsewhere after a traced run, since it moved a folder or put a link in the way."""

import os
import stat

from sealcase.capture.trace.file_log import FileLog
from sealcase.format.paths import parents
from sealcase.format.text import to_os
from sealcase.host.files import lstat, real_path
from sealcase.workspace.scan import Statuses, below


class Displaced:
    def __init__(self, log: FileLog) -> None:
        self._log = log
        self.moved_in: Statuses = {}
        """All that lies where the run moved a folder."""
        for target in dict.fromkeys(target for _, target in log.moved_folders):
            status = lstat(target)
            if status and stat.S_ISDIR(status.st_mode) and real_path(target) == target:
                self.moved_in |= {target: status, **below(target)}
        self._new_links = {path for path in log.written | self.moved_in.keys() if os.path.islink(to_os(path))}

    def is_in_place(self, path: str) -> bool:
        """Tells whether a path leads where it did before the run."""
        return not self._log.is_in_moved_folder(path) and not self.is_behind_new_link(path)

    def is_behind_new_link(self, path: str) -> bool:
        """Tells whether the run put a symbolic link at this path or above it, as in `rm -r live; ln -s v2 live`."""
        return bool(self._new_links) and not self._new_links.isdisjoint((path, *parents(path)))
