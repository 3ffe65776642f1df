"""Logs what a traced run did to each path, and what must have been there before it began."""

import os

from msgspec import Struct, field

from sealcase.capture.trace.flow import Flow, Node
from sealcase.format.paths import is_within


class Earlier(Struct, array_like=True):
    """A path as it was just before the run first changed it, or as the run read it."""

    fields: list[int]
    """The ten that `os.stat_result` has as a tuple."""
    mtime_ns: int
    ctime_ns: int
    link_target: str | None = None
    is_destroyed: bool = False
    """The run set about overwriting or removing its bytes. If not, they are still there, perhaps under another name."""
    copy_offset: int | None = None
    """Where its bytes start in the file of copies."""
    is_too_large: bool = False
    """Its bytes were past the budget for copies."""

    @classmethod
    def of(cls, status: os.stat_result, link_target: str | None = None) -> "Earlier":
        return cls([int(field) for field in status], status.st_mtime_ns, status.st_ctime_ns, link_target)

    @property
    def status(self) -> os.stat_result:
        return os.stat_result(self.fields, {"st_mtime_ns": self.mtime_ns, "st_ctime_ns": self.ctime_ns})


class FileLog(Struct):
    """Paths are absolute, in portable text, with the links in their folders resolved."""

    read: set[str] = set()
    """The run depended on the earlier bytes of these."""
    bytecode: set[str] = set()
    """Python's bytecode files that the run read. `read` holds each one's source in its place."""
    seen: set[str] = set()
    """These were there, and the run looked at them, removed them, or passed them on the way to another path."""
    listed: set[str] = set()
    written: set[str] = set()
    """Created, changed or removed."""
    created: set[str] = set()
    """These were not there before the run."""
    temporary: set[str] = set()
    """The run made these in the way of `mkstemp` or `mkdtemp`, or tried to."""
    appended: set[str] = set()
    """Of `read`, those whose bytes were only added to."""
    refused: set[str] = set()
    """The run was denied some access to these, or found that it would be."""
    stopped_by_mounts: set[str] = set()
    """A call on these failed since one lies on a read-only mount, on another mount than the other, or is a mount."""
    linked: set[str] = set()
    """Where the links led that the run followed, apart from links in git's own folder."""
    swapped: set[str] = set()
    """The run changed these, read them, and changed them again, or it moved them away and back."""
    moved_folders: list[tuple[str, str]] = []
    """Each source with its target, in order."""
    earlier: dict[str, Earlier] = {}
    """What the run changed, by the path that it had before the run."""
    live: dict[str, Earlier] = {}
    """The files that somebody else had just written when the run read them, each as it was last opened."""
    flow: Flow = field(default_factory=Flow)
    _read_when_changed: set[str] = set()
    _versions: dict[str, Node] = {}
    """What each path holds now."""
    _given_as_input: set[str] = set()

    def open(self, path: str, *, reads: bool = False, writes: bool = False, empties: bool = False) -> Node:
        """Logs an open, and returns the version of the file that it gives access to."""
        if empties:
            self._versions[path] = self.flow.add_node()
        node = self._version(path)
        original = self.flow.originals[node]
        if original:
            if reads:
                self.appended.discard(original)
            elif original not in self.read:
                self.appended.add(original)
            self.read.add(original)
        if writes:
            self._write(path)
            # A write through a hard link that the run made changes the original too.
            if original and self._versions.get(original) == node:
                self._write(original)
        elif path in self.written:
            self._read_when_changed.add(path)
        return node

    def _write(self, path: str) -> None:
        self.written.add(path)
        if path in self._read_when_changed:
            self.swapped.add(path)

    def given_as_input(self, path: str) -> None:
        """Logs a file that any process of the run may have read, on its standard input."""
        self.read.add(path)
        self._given_as_input.add(path)

    def look(self, path: str) -> None:
        if path not in self.written and path not in self.created:
            self.seen.add(self.origin(path))

    def list_folder(self, path: str) -> None:
        self.look(path)
        self.listed.add(self.origin(path))

    def absent(self, path: str) -> None:
        """Logs a path that wasn't found. It counts as `created`, which matters only if the run goes on to make it."""
        if path in self.written or path in self.seen or path in self.read:
            return
        # A path that went away with its folder may well have been there.
        if not any(is_within(path, source) and source not in self.created for source, _ in self.moved_folders):
            self.created.add(path)

    def make(self, path: str) -> Node:
        self.absent(path)
        self.written.add(path)
        node = self._versions[path] = self.flow.add_node()
        return node

    def remove(self, path: str) -> None:
        self.look(path)
        self._write(path)
        self._versions[path] = self.flow.add_node()

    def link(self, source: str, target: str) -> None:
        self.absent(target)
        self._versions[target] = self.open(source, reads=True)
        self.written.add(target)

    def move(self, source: str, target: str, *, is_folder: bool) -> None:
        node = self.open(source, reads=True)
        if is_folder:
            # What the run removed there must not hide the files that take its place.
            for path in self._known_below(target):
                del self._versions[path]
            for path in self._known_below(source):
                new_path = target + path.removeprefix(source)
                self._versions[new_path] = self._versions[path]
                self.written.add(new_path)
                self.remove(path)
            self.moved_folders.append((source, target))
        self.remove(source)
        self._versions[target] = node
        self._write(target)
        if self.flow.originals[node] == target:
            self.swapped.add(target)

    def _known_below(self, folder: str) -> list[str]:
        prefix = f"{folder}/"
        return [path for path in self._versions if path.startswith(prefix)]

    def touched(self, path: str) -> bool:
        """Tells whether the run changed this path, or moved a folder above it."""
        return path in self.written or self.is_in_moved_folder(path)

    def is_in_moved_folder(self, path: str) -> bool:
        return any(is_within(path, source) or is_within(path, target) for source, target in self.moved_folders)

    def sources(self, path: str) -> set[str]:
        """Returns the original files that could have flowed into a path."""
        return {*self.flow.sources(self._version(path)), *self._given_as_input}

    def original_at(self, path: str) -> str | None:
        """Returns where the file at a path lay before the run, or None if the run made or emptied it."""
        return self.flow.originals[self._version(path)]

    def whereabouts(self) -> dict[str, str]:
        """Returns where each original that the run handled lies now."""
        originals = self.flow.originals
        return {original: path for path, node in self._versions.items() if (original := originals[node])}

    def _version(self, path: str) -> Node:
        node = self._versions.get(path)
        if node is None:
            origin = self.origin(path)
            node = self._versions[path] = self.flow.add_node(None if origin in self.created else origin)
        return node

    def origin(self, path: str) -> str:
        """Returns where a path lay before the folders above it were moved."""
        for source, target in reversed(self.moved_folders):
            if path != target and is_within(path, target):
                path = source + path.removeprefix(target)
        return path

    def paths_of(self, folder: str) -> list[str]:
        """Returns every path that a folder has had, in order, as it or those above it were moved."""
        paths = [folder]
        for source, target in self.moved_folders:
            if is_within(paths[-1], source):
                paths.append(target + paths[-1].removeprefix(source))
        return paths
