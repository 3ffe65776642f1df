"""What the kernel's calls on paths take, from `linux/fcntl.h` and `linux/openat2.h`. Python's `os` has none of it."""

import struct

AT_FDCWD = -100
AT_SYMLINK_NOFOLLOW = 0x100
AT_SYMLINK_FOLLOW = 0x400
AT_EMPTY_PATH = 0x1000

RESOLVE_IN_ROOT = 0x10
OPEN_HOW = struct.Struct("QQQ")
"""What `openat2` is given: flags, a mode, and how to resolve the path."""
