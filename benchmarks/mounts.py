"""Writes the shell lines that give a task's paths mounts of their own."""

import posixpath
import shlex
from collections.abc import Mapping

_ONTO_ITSELF = "mount --bind {path} {path}"
_MAKING = {
    "writable": _ONTO_ITSELF,
    "read_only": _ONTO_ITSELF,
    "no_programs": _ONTO_ITSELF,
    # Another file system with the same files. What the run writes there is gone afterwards.
    "tmpfs": "mount -t tmpfs tmpfs /mnt; cp -aT {path} /mnt; mount --move /mnt {path}",
}
_OPTIONS = {"read_only": "ro", "no_programs": "noexec"}


def mounting(kinds: Mapping[str, str], workspace: str) -> str:
    """A relative path lies in the workspace."""
    mounts = sorted((posixpath.normpath(posixpath.join(workspace, path)), kind) for path, kind in kinds.items())
    lines = [_MAKING[kind].format(path=shlex.quote(path)) for path, kind in mounts if path != "/"]
    # Only now, since a new mount takes the options of the one above it.
    for path, kind in mounts:
        if kind in _OPTIONS:
            lines.append(f"mount -o remount,bind,{_OPTIONS[kind]} {shlex.quote(path)}")
    return "\n".join(lines)
