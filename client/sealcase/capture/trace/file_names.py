"""Says which of a system call's arguments name a file."""

from collections.abc import Callable, Iterable
from functools import partial

from msgspec import Struct

from sealcase.capture.trace.thread import Arguments, Handler, Thread
from sealcase.host.path_flags import AT_FDCWD, AT_SYMLINK_NOFOLLOW


class Name(Struct, frozen=True):
    """Says which of a call's arguments name a file: a path, a descriptor, or a path from a descriptor's folder."""

    path: int | None = None
    folder: int | None = None
    flags: int | None = None
    """The argument that may hold `AT_SYMLINK_NOFOLLOW`."""
    follows: bool = True
    """Whether the call follows a link at the path's end, unless its flags say otherwise."""

    def spelled(self, thread: Thread, arguments: Arguments) -> str:
        address = 0 if self.path is None else arguments[self.path]
        return thread.path(address, AT_FDCWD if self.folder is None else arguments[self.folder])

    def is_followed(self, arguments: Arguments) -> bool:
        return self.follows and (self.flags is None or not arguments[self.flags] & AT_SYMLINK_NOFOLLOW)


PATH = Name(path=0)
LINK = Name(path=0, follows=False)
DESCRIPTOR = Name(folder=0)
PATH_AT = Name(folder=0, path=1)
LINK_AT = Name(folder=0, path=1, follows=False)
SECOND_LINK = Name(path=1, follows=False)
SECOND_LINK_AT = Name(folder=2, path=3, follows=False)


def flagged_at(flags: int) -> Name:
    return Name(folder=0, path=1, flags=flags)


Calls = dict[str, tuple[Name, ...]]
"""Each call with the files that it names."""
Reader = tuple[Callable[..., None], Calls]
"""A function that takes those names, a thread and its arguments, with the calls that it reads."""


def naming(name: Name, calls: str) -> Calls:
    return dict.fromkeys(calls.split(), (name,))


def handlers_of(readers: Iterable[Reader]) -> dict[str, Handler]:
    return {call: partial(read, *names) for read, calls in readers for call, names in calls.items()}
