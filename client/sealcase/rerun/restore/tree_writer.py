"""Writes sealed files below a folder, without following a link out of it."""

import math
import os
import stat
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from sealcase.errors import FormatError
from sealcase.format.paths import is_name
from sealcase.format.text import to_os
from sealcase.format.tree import FILE, FOLDER, LINK, Entry
from sealcase.store.source import CHUNK, BlobSource

# Never setuid or setgid: the files belong to whoever restores them.
_MODE_BITS = 0o1777
_YEAR_2000_NS = 946_684_800 * 10**9


class TreeWriter:
    """Writes only into folders that it made or checked itself, and makes each file anew.

    Its paths are portable text, and start with `/`, which stands for `top`.
    """

    def __init__(self, top: Path, max_bytes: float = math.inf) -> None:
        self.top = str(top)
        self._folders = {""}
        self._bytes_left = max_bytes

    def real_path(self, path: str) -> str:
        """Returns where a path lies on this machine. It checks nothing, so give it only paths that were written."""
        return self.top + to_os(path).rstrip("/")

    def make_folder(self, path: str) -> str:
        """Makes a folder and those above it, unless they are there, and returns its real path."""
        path = path.rstrip("/")
        if path not in self._folders:
            target = self._make_way(path)
            try:
                os.mkdir(target, 0o755)
            except FileExistsError:
                if os.path.islink(target) or not os.path.isdir(target):
                    raise _clash(path) from None
            self._folders.add(path)
        return self.real_path(path)

    def has_folder(self, path: str) -> bool:
        return path.rstrip("/") in self._folders

    def has(self, path: str) -> bool:
        parent, _, name = path.rpartition("/")
        return self.has_folder(parent) and is_name(name) and os.path.lexists(self.real_path(path))

    def write_file(self, path: str, pieces: Iterable[bytes], mode: int = 0o644, *, replace: bool = False) -> None:
        target = self._make_way(path)
        if replace:
            # Writing into the old file could reach uv's cache, through a hard link.
            with suppress(FileNotFoundError):
                os.unlink(target)
        try:
            descriptor = os.open(target, os.O_WRONLY | os.O_CREAT | os.O_EXCL | os.O_NOFOLLOW, 0o600)
        except FileExistsError:
            raise _clash(path) from None
        with open(descriptor, "wb") as file:
            for piece in pieces:
                self._bytes_left -= file.write(piece)
                if self._bytes_left < 0:
                    raise FormatError("the sealed files are past the limit on a rerun's disk space", code="too_large")
            os.fchmod(descriptor, mode & _MODE_BITS)

    def make_link(self, path: str, target: str) -> None:
        try:
            os.symlink(to_os(target), self._make_way(path))
        except (FileExistsError, FileNotFoundError, ValueError):
            raise _clash(path) from None

    def make_node(self, path: str, mode: int) -> None:
        """Makes a named pipe or a socket, as the type in `mode` says."""
        os.mknod(self._make_way(path), stat.S_IFSOCK if stat.S_ISSOCK(mode) else stat.S_IFIFO)
        self._set_mode(path, mode)

    def remove(self, path: str) -> None:
        """Removes a file or a link, if there is one."""
        with suppress(FileNotFoundError, IsADirectoryError):
            os.unlink(self._make_way(path))

    def write_entries(
        self,
        entries: Mapping[str, Entry],
        source: BlobSource,
        *,
        stand_in: Callable[[str, Entry], bool] | None = None,
        allowed_in_git: Callable[[str], bool] = lambda _: False,
        replace: bool = False,
    ) -> dict[str, Entry]:
        """Writes files, links and folders, and returns those that it wrote.

        A file without stored bytes is left out, or, where `stand_in` says so, written as a hole of its size.
        """
        paths_of: dict[str, list[str]] = defaultdict(list)
        written = {}
        for path, entry in entries.items():
            # A `.git` from a seal could hold hooks, which git would run for a person.
            if "/.git/" in f"{to_os(path).lower()}/" and not allowed_in_git(path):
                continue
            if entry.kind == FOLDER:
                self.make_folder(path)
            elif entry.kind == LINK:
                self.make_link(path, entry.ref)
            elif entry.kind == FILE:
                paths_of[entry.ref].append(path)
            elif stand_in and stand_in(path, entry):
                self.write_file(path, ())
                with suppress(OSError):
                    os.truncate(self.real_path(path), entry.size)
                self._set_mode(path, entry.mode)
            else:
                continue
            written[path] = entry
        for digest, pieces in source.stream_many(paths_of):
            first, *copies = paths_of[digest]
            self.write_file(first, pieces, entries[first].mode, replace=replace)
            if copies:
                # A blob is fetched once, so its first file must be readable until the others are copied from it.
                self._set_mode(first, entries[first].mode | 0o400)
                for path in copies:
                    with open(self.real_path(first), "rb") as file:
                        self.write_file(path, iter(lambda: file.read(CHUNK), b""), entries[path].mode, replace=replace)
                self._set_mode(first, entries[first].mode)
        return written

    def set_times(self, paths: Iterable[str], times: Mapping[str, int]) -> None:
        """Gives paths their sealed modification times. One without gets an old time, so that any write shows."""
        # The kernel notes a read only if the time of access is no later than the last change, by its own clock.
        lately = os.stat(self.top).st_mtime_ns
        for path in paths:
            with suppress(OverflowError):
                os.utime(self.real_path(path), ns=(lately, times.get(path) or _YEAR_2000_NS), follow_symlinks=False)

    def finish_folders(self, entries: Mapping[str, Entry], times: Mapping[str, int]) -> None:
        """Gives folders their modes and times, once nothing more is to be written into them."""
        # Innermost first, since a folder's mode may shut us out of it.
        for path in sorted(self._folders & entries.keys(), reverse=True):
            self.set_times([path], times)
            self._set_mode(path, entries[path].mode)

    def _set_mode(self, path: str, mode: int) -> None:
        os.chmod(self.real_path(path), mode & _MODE_BITS)

    def _make_way(self, path: str) -> str:
        """Checks every step of a path, makes the folders above it, and returns its real path."""
        parent, slash, name = path.rpartition("/")
        if not slash or not is_name(name):
            raise FormatError(f"{path[:200]!r} is not a path that can be restored", code="unsafe_path")
        return f"{self.make_folder(parent)}/{to_os(name)}"


def _clash(path: str) -> FormatError:
    return FormatError(f"{path[:200]!r} can't be restored: another sealed path is in its way", code="unsafe_path")
