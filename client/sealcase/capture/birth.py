"""When a file was made. It tells a file that a run created from one that it added to."""

import os
import struct
import sys

from sealcase.format.text import to_bytes

_AT_FDCWD, _AT_SYMLINK_NOFOLLOW, _STATX_BTIME = -100, 0x100, 0x800
_BTIME_OFFSET = 80


def born_ns(path: str) -> int | None:
    """None when the file is gone, or its file system doesn't say. Python's own `stat` has no birth time on Linux."""
    if sys.platform != "linux":
        seconds = getattr(os.lstat(path), "st_birthtime", None) if os.path.lexists(path) else None
        return None if seconds is None else int(seconds * 1e9)
    import ctypes

    statx = getattr(ctypes.CDLL(None), "statx", None)
    buffer = ctypes.create_string_buffer(256)
    if statx is None or statx(_AT_FDCWD, to_bytes(path), _AT_SYMLINK_NOFOLLOW, _STATX_BTIME, buffer) != 0:
        return None
    seconds, nanoseconds = struct.unpack_from("qI", buffer, _BTIME_OFFSET)
    return seconds * 10**9 + nanoseconds if struct.unpack_from("I", buffer)[0] & _STATX_BTIME else None
