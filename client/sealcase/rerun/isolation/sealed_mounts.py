"""Gives the restored files the mounts that the sealed run met, so that the kernel refuses what it refused then.

Each is a part of the copy, mounted onto itself. So a seal can only take rights away, and shows nothing of this machine.
"""

import os
from collections.abc import Callable, Iterable

from sealcase.format.predicate import MountPoint
from sealcase.format.text import to_os
from sealcase.rerun.restore.tree_writer import TreeWriter


def copy_options(mounts: Iterable[MountPoint], writer: TreeWriter, is_taken: Callable[[str], bool]) -> list[str]:
    """Returns the options of bubblewrap that mount the copy. They come before any other mount."""
    is_read_only = {"/": False} | {mount.path: mount.read_only for mount in mounts}
    words = []
    # Sorted, a folder is mounted before whatever is mounted inside it.
    for path in sorted(path for path in is_read_only if path.startswith("/")):
        if path == "/" or (_is_restored(path, writer) and not is_taken(path)):
            words += ["--ro-bind" if is_read_only[path] else "--bind", writer.real_path(path), to_os(path)]
    return words


def _is_restored(path: str, writer: TreeWriter) -> bool:
    """bubblewrap would follow a link, which may lead anywhere on this machine."""
    return writer.has(path) and not os.path.islink(writer.real_path(path))
