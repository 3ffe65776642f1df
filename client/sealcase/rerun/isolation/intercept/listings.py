"""Lists folders to a traced command in the order in which the sealed run's file system listed them.

Test runners, `find`, `tar` and `glob` pass that order on to their results.
"""

import ctypes
import os
import struct
import sys
from collections import deque
from collections.abc import Iterator
from functools import partial

from sealcase.format.listing_order import ListingOrder
from sealcase.host.ptrace.proc_files import labelled_numbers, program_name
from sealcase.host.ptrace.seccomp import TRACE, Rule
from sealcase.host.ptrace.syscalls import Architecture
from sealcase.host.ptrace.tracee import Tracee, as_int, make_syscall
from sealcase.rerun.isolation.intercept.handler import AfterCall, Handler
from sealcase.rerun.isolation.intercept.view import View

# In `struct linux_dirent64`: `d_reclen`, and where `d_name` begins.
_RECORD_LENGTH = struct.Struct("16xH")
_NAME_OFFSET = 19
_BUFFER_BYTES = 1 << 16


class SealedListings(Handler):
    rules = [Rule("getdents64", TRACE)]

    def __init__(self, view: View, architecture: Architecture) -> None:
        self._view = view
        self._order = ListingOrder(view.order)
        self._getdents = architecture.numbers["getdents64"]
        self._unread: dict[tuple[int, int, bytes], deque[bytes]] = {}
        """By process, descriptor and folder: the records that a listing has yet to give."""

    def before_call(self, tracee: Tracee, call: str, arguments: list[int]) -> AfterCall | None:
        descriptor, address, room = as_int(arguments[0]), arguments[1], as_int(arguments[2])
        link = f"/proc/{tracee.tid}/fd/{descriptor}"
        folder = os.readlink(os.fsencode(link))
        hidden = self._hidden(tracee, folder)
        if not hidden and not self._order.knows(folder):
            return None
        ((pid,),) = labelled_numbers(tracee.tid, "status", b"Tgid")
        ((position,),) = labelled_numbers(tracee.tid, f"fdinfo/{descriptor}", b"pos")
        key = (pid, descriptor, folder)
        if position == 0:
            # The first call is really made. That moves the position on, so that we can tell a new listing from this.
            records = {name: record for name, record in self._records(link) if hidden.get(name) != _inode(record)}
            self._unread[key] = deque(records[name] for name in self._order.arrange(folder, list(records)))
            return partial(self._replace_answer, tracee, self._unread[key], address, room)
        if key in self._unread:
            tracee.skip_call(_give(tracee, self._unread[key], address, room))
        return None

    def _hidden(self, tracee: Tracee, folder: bytes) -> dict[bytes, int]:
        if folder not in self._view.hidden_from_git and folder not in self._view.hidden_from_others:
            return {}
        is_git = program_name(tracee.tid).partition("-")[0] == "git"
        hidden = self._view.hidden_from_git if is_git else self._view.hidden_from_others
        return hidden.get(folder, {})

    def _replace_answer(self, tracee: Tracee, unread: deque[bytes], address: int, room: int) -> None:
        if (tracee.result() or 0) > 0:
            tracee.set_result(_give(tracee, unread, address, room))

    def _records(self, folder: str) -> Iterator[tuple[bytes, bytes]]:
        """Yields each name in a folder with its record, as the kernel writes that."""
        descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
        buffer = ctypes.create_string_buffer(_BUFFER_BYTES)
        try:
            while size := make_syscall(self._getdents, descriptor, ctypes.addressof(buffer), _BUFFER_BYTES):
                data = buffer.raw[:size]
                start = 0
                while start < size:
                    record = data[start : start + _RECORD_LENGTH.unpack_from(data, start)[0]]
                    yield record[_NAME_OFFSET:].partition(b"\0")[0], record
                    start += len(record)
        finally:
            os.close(descriptor)


def _inode(record: bytes) -> int:
    return int.from_bytes(record[:8], sys.byteorder)


def _give(tracee: Tracee, unread: deque[bytes], address: int, room: int) -> int:
    """Writes as many records as fit into the command's buffer, and returns their size."""
    answer = bytearray()
    while unread and len(answer) + len(unread[0]) <= room:
        answer += unread.popleft()
    tracee.write(address, bytes(answer))
    return len(answer)
