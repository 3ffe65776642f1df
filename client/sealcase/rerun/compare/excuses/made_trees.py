"""Works out the id that a tree of the second run would have with the first run's artifacts in it.

A run may commit a file that holds the time. That file is compared itself, so a real difference in it still counts.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import cache

from sealcase.format.git_state import TREE_MODE, tree_entries
from sealcase.rerun.result import Result
from sealcase.workspace.loose_objects import GitObject

_WHOLE_ID_LENGTHS = (40, 64)
_MAX_DEPTH = 64
_MAX_FILES = 1000


class EarlierTrees:
    def __init__(self, first: Result, second: Result) -> None:
        self._first = first
        self._second = second
        self._known: dict[bytes, bytes] = {}
        self._blobs: Callable[[str], dict[bytes, bytes]] = cache(self._earlier_blobs)

    def earlier_id(self, oid: bytes, depth: int = 0) -> bytes:
        """Returns any id as it is, unless it names a tree that the second run made."""
        if len(oid) not in _WHOLE_ID_LENGTHS or depth > _MAX_DEPTH:
            return oid
        if oid not in self._known:
            self._known[oid] = oid
            found = self._second.made.git_object(oid.decode(errors="replace"))
            if found and found.kind == b"tree":
                # The command chose its bytes.
                with suppress(ValueError):
                    self._known[oid] = self._earlier_tree(found, len(oid) // 2, depth).id
        return self._known[oid]

    def _earlier_tree(self, tree: GitObject, id_size: int, depth: int) -> GitObject:
        entries = []
        for mode, name, raw_id in tree_entries(tree.content, id_size):
            oid = raw_id.hex().encode()
            if mode == TREE_MODE:
                oid = self.earlier_id(oid, depth + 1)
            else:
                oid = self._blobs(tree.algorithm).get(oid, oid)
            entries.append(b"%o %b\0%b" % (mode, name, bytes.fromhex(oid.decode())))
        return tree._replace(content=b"".join(entries))

    def _earlier_blobs(self, algorithm: str) -> dict[bytes, bytes]:
        """Returns the id of each of the second run's artifacts, with that of the first run's."""
        first = self._first.artifacts
        second = self._second.artifacts
        pairs = [(first[name], second[name]) for name in sorted(first.keys() & second.keys())]
        differing = [(old, new) for old, new in pairs if old.sha256 != new.sha256]
        blobs = {}
        for old, new in differing[:_MAX_FILES]:
            old_bytes = self._first.read(old.sha256)
            new_bytes = self._second.read(new.sha256)
            if old_bytes is not None and new_bytes is not None:
                blobs[GitObject(b"blob", new_bytes, algorithm).id] = GitObject(b"blob", old_bytes, algorithm).id
        return blobs
