"""Makes the named pipes, sockets and hard links that a run found."""

import os
import stat
from collections.abc import Mapping
from contextlib import suppress

from sealcase.format.statuses import Status
from sealcase.format.tree import Entry
from sealcase.rerun.restore.tree_writer import TreeWriter


def restore_special_files(writer: TreeWriter, statuses: Mapping[str, Status], written: Mapping[str, Entry]) -> None:
    """`written` holds the entries that are there already. Nothing listens on a restored socket."""
    first_names: dict[tuple[int, Entry], str] = {}
    for path, status in statuses.items():
        if stat.S_ISREG(status.mode) and status.links > 1 and path in written:
            # Only names with the same entry are joined, so that no file gets other bytes than its tree says.
            first = first_names.setdefault((status.inode, written[path]), path)
            if first != path and stat.S_ISREG(os.lstat(writer.real_path(first)).st_mode):
                writer.remove(path)
                os.link(writer.real_path(first), writer.real_path(path), follow_symlinks=False)
        elif (stat.S_ISFIFO(status.mode) or stat.S_ISSOCK(status.mode)) and writer.has_folder(os.path.dirname(path)):
            with suppress(OSError):
                writer.make_node(path, status.mode)
                writer.set_times([path], {path: status.mtime_ns})
