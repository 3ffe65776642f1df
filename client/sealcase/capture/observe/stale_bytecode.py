"""Finds the workspace's modules of which Python ran an earlier version than the one that is sealed.

Python takes bytecode to be fresh if its source has the size that it had, and was last changed in the same second. An
agent can edit that quickly.
"""

import struct
from collections.abc import Iterator
from contextlib import suppress

from sealcase.capture.snapshot.workspace import Snapshot
from sealcase.capture.trace.file_log import FileLog
from sealcase.format.predicate import Gap
from sealcase.host.files import lstat, open_plain_file

# As PEP 552 has it: after the magic number come flags, which are 0 here, and the source's time and size.
_HEADER = struct.Struct("<4xIII")
_MESSAGE = (
    "It was edited in the second in which Python had compiled it, so the run may have used its earlier code."
    " Remove `__pycache__` and run again."
)


def stale_bytecode(snapshot: Snapshot, log: FileLog) -> Iterator[Gap]:
    for path in sorted(log.bytecode):
        folder, _, file_name = path.rpartition("/__pycache__/")
        if not folder or not snapshot.places.inside(folder) or log.touched(path):
            continue
        name = snapshot.places.name(f"{folder}/{file_name.partition('.')[0]}.py")
        source = snapshot.scan.statuses.get(name) if name in snapshot.files else None
        compiled = lstat(path) if source else None
        if source is None or compiled is None or source.st_mtime_ns <= compiled.st_mtime_ns:
            continue
        with suppress(OSError, struct.error), open_plain_file(path) as file:
            if _HEADER.unpack(file.read(_HEADER.size)) == (0, int(source.st_mtime) % 2**32, source.st_size):
                yield Gap("stale_bytecode", name, _MESSAGE)
