"""Lets root give files away in a sandbox that has one user. We note each new owner, for `SealedStatuses` to show."""

import ctypes
import os
import resource
from functools import partial

from sealcase.host.path_flags import AT_FDCWD, AT_SYMLINK_NOFOLLOW, OPEN_HOW, RESOLVE_IN_ROOT
from sealcase.host.ptrace.seccomp import TRACE, Rule
from sealcase.host.ptrace.syscalls import X86_64
from sealcase.host.ptrace.tracee import Tracee, as_int, make_syscall
from sealcase.rerun.isolation.intercept.handler import AfterCall, Handler

_AS_IT_IS = -1
# For each call, the argument that holds the user. The group follows it.
_USER_ARGUMENT = {"chown": 1, "lchown": 1, "fchown": 1, "fchownat": 2}


class GivenOwners(Handler):
    """Each call is made without its ids, so that it still fails where the real one would."""

    rules = [Rule(call, TRACE) for call in _USER_ARGUMENT]

    def __init__(self) -> None:
        self.by_file: dict[tuple[int, int], dict[str, int]] = {}
        """The `uid` and the `gid`, as far as they were given, by device and inode."""

    def before_call(self, tracee: Tracee, call: str, arguments: list[int]) -> AfterCall:
        for index in (_USER_ARGUMENT[call], _USER_ARGUMENT[call] + 1):
            tracee.set_argument(index, _AS_IT_IS)
        return partial(self._after_call, tracee, call, arguments)

    def _after_call(self, tracee: Tracee, call: str, arguments: list[int]) -> None:
        given = {}
        for index, field in enumerate(("uid", "gid"), _USER_ARGUMENT[call]):
            tracee.set_argument(index, arguments[index])
            if as_int(arguments[index]) != _AS_IT_IS:
                given[field] = arguments[index] % 2**32
        if given and tracee.result() == 0:
            self._note(_open_named(tracee, call, arguments), given)

    def _note(self, descriptor: int, given: dict[str, int]) -> None:
        """Keeps the file open, since a new one could otherwise get its inode, and so its owner."""
        status = os.fstat(descriptor)
        file = (status.st_dev, status.st_ino)
        # The command's threads need the other half of our descriptors.
        most_files, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
        if file not in self.by_file and len(self.by_file) < most_files // 2:
            self.by_file[file] = given
            return
        os.close(descriptor)
        self.by_file.get(file, {}).update(given)


def _open_named(tracee: Tracee, call: str, arguments: list[int]) -> int:
    """Returns a descriptor for the file that a call named. It gives no access to that file."""
    if call == "fchown":
        return _open_in_sandbox(tracee, as_int(arguments[0]), b"")
    if call == "fchownat":
        path = tracee.read_string(arguments[1]) or b""
        return _open_in_sandbox(tracee, as_int(arguments[0]), path, follows=not arguments[4] & AT_SYMLINK_NOFOLLOW)
    return _open_in_sandbox(tracee, AT_FDCWD, tracee.read_string(arguments[0]) or b"", follows=call == "chown")


def _open_in_sandbox(tracee: Tracee, folder: int, path: bytes, *, follows: bool = True) -> int:
    start = b"/proc/%d/%b" % (tracee.tid, b"cwd" if folder == AT_FDCWD else b"fd/%d" % folder)
    if not path:
        return os.open(start, os.O_PATH)
    if not path.startswith(b"/"):
        path = os.readlink(start) + b"/" + path
    name = ctypes.create_string_buffer(path)
    flags = os.O_PATH if follows else os.O_PATH | os.O_NOFOLLOW
    # No link may lead out of the sandbox's root.
    how = ctypes.create_string_buffer(OPEN_HOW.pack(flags, 0, RESOLVE_IN_ROOT), OPEN_HOW.size)
    root = os.open(f"/proc/{tracee.tid}/root", os.O_PATH)
    try:
        # The call has the same number on every processor.
        return make_syscall(X86_64.numbers["openat2"], root, ctypes.addressof(name), ctypes.addressof(how), len(how))
    finally:
        os.close(root)
