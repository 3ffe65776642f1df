"""Tells `ls`, `du`, `stat` and their like the owners, links, blocks and times that the sealed run's files had.

A sandbox has one user, and its files are new. Any program that may read a file gets that file's real status,
but for its owner in a run that gives files away.
"""

import os
import stat
import struct
from functools import partial
from typing import NamedTuple

from sealcase.format.describers import DESCRIBERS
from sealcase.host.ptrace.proc_files import program_name
from sealcase.host.ptrace.seccomp import TRACE, Rule
from sealcase.host.ptrace.syscalls import ARM64, Architecture
from sealcase.host.ptrace.tracee import Tracee
from sealcase.rerun.isolation.intercept.handler import AfterCall, Handler
from sealcase.rerun.isolation.intercept.owners import GivenOwners
from sealcase.rerun.isolation.intercept.view import ShownStatus, View

_SECOND = 10**9
_STATX_BASIC_STATS = 0x7FF


class _Field(NamedTuple):
    offset: int
    format: str
    """As `struct` spells it. A time is its seconds and then its nanoseconds."""


_Layout = dict[str, _Field]
_STAT_ON_X86_64 = {
    "device": _Field(0, "Q"),
    "inode": _Field(8, "Q"),
    "links": _Field(16, "Q"),
    "mode": _Field(24, "I"),
    "uid": _Field(28, "I"),
    "gid": _Field(32, "I"),
    "size": _Field(48, "q"),
    "blocks": _Field(64, "q"),
    "atime_ns": _Field(72, "qI"),
    "mtime_ns": _Field(88, "qI"),
    "ctime_ns": _Field(104, "qI"),
}
_STAT_ON_ARM64 = _STAT_ON_X86_64 | {
    "mode": _Field(16, "I"),
    "links": _Field(20, "I"),
    "uid": _Field(24, "I"),
    "gid": _Field(28, "I"),
}
_STATX = {
    "links": _Field(16, "I"),
    "uid": _Field(20, "I"),
    "gid": _Field(24, "I"),
    "mode": _Field(28, "H"),
    "inode": _Field(32, "Q"),
    "size": _Field(40, "Q"),
    "blocks": _Field(48, "Q"),
    "atime_ns": _Field(64, "qI"),
    "birth_ns": _Field(80, "qI"),
    "ctime_ns": _Field(96, "qI"),
    "mtime_ns": _Field(112, "qI"),
    "device": _Field(136, "II"),
}
# For each call, the argument that points to its result.
_RESULT_ARGUMENT = {"stat": 1, "lstat": 1, "fstat": 1, "newfstatat": 2, "statx": 4}


class SealedStatuses(Handler):
    rules = [Rule(call, TRACE) for call in _RESULT_ARGUMENT]

    def __init__(self, view: View, architecture: Architecture, owners: GivenOwners | None) -> None:
        self._owners = owners
        self._statuses = view.statuses
        self._new_folders = view.new_folders
        self._stat = _STAT_ON_ARM64 if architecture is ARM64 else _STAT_ON_X86_64
        self._describers: set[int] = set()

    def after_exec(self, tracee: Tracee) -> None:
        self._describers.discard(tracee.tid)
        if program_name(tracee.tid) in DESCRIBERS:
            self._describers.add(tracee.tid)

    def before_call(self, tracee: Tracee, call: str, arguments: list[int]) -> AfterCall | None:
        if tracee.tid not in self._describers and self._owners is None:
            return None
        layout = _STATX if call == "statx" else self._stat
        answer = partial(self._answer, tracee, arguments[_RESULT_ARGUMENT[call]], layout)
        if call != "statx":
            return answer

        def put_back_and_answer() -> None:
            tracee.set_argument(3, arguments[3])
            answer()

        # The kernel may leave out what was not asked for, and we go by the inode and the ctime.
        tracee.set_argument(3, arguments[3] | _STATX_BASIC_STATS)
        return put_back_and_answer

    def _answer(self, tracee: Tracee, address: int, layout: _Layout) -> None:
        if tracee.result() != 0:
            return
        size = max(field.offset + struct.calcsize(field.format) for field in layout.values())
        answer = bytearray(tracee.read(address, size))
        real = {name: _read(answer, field) for name, field in layout.items()}
        shown = self._to_show(real)
        if tracee.tid not in self._describers:
            shown = {name: shown[name] for name in ("uid", "gid") if name in shown}
        if self._owners:
            shown |= self._owners.by_file.get((real["device"], real["inode"]), {})
        for name, value in shown.items():
            if name in layout:
                _write(answer, layout[name], value)
        tracee.write(address, bytes(answer))

    def _to_show(self, real: dict[str, int]) -> dict[str, int]:
        if sealed := self._statuses.get((real["device"], real["inode"])):
            return _shown(ShownStatus(*sealed), real)
        folder_bytes = self._new_folders.get(real["device"])
        if folder_bytes and stat.S_ISDIR(real["mode"]) and not real["blocks"]:
            return {"size": folder_bytes, "blocks": folder_bytes // 512}
        return {}


def _shown(sealed: ShownStatus, real: dict[str, int]) -> dict[str, int]:
    """Returns the sealed values of those fields that the rerun has not changed."""
    is_unchanged = real["ctime_ns"] == sealed.restored_ctime_ns
    is_folder = stat.S_ISDIR(real["mode"])
    shown = {"uid": sealed.uid, "gid": sealed.gid}
    if is_unchanged or is_folder:
        links = sealed.links + real["links"] - sealed.restored_links
        shown |= {"links": max(links, 1), "size": sealed.size, "blocks": sealed.blocks}
    if is_unchanged:
        times = {name: getattr(sealed, name) for name in ("atime_ns", "mtime_ns", "ctime_ns", "birth_ns")}
        shown |= {name: time for name, time in times.items() if time}
    # `du` counts a file once, by its inode. A walk goes by those of folders to find loops, so they stay.
    if is_unchanged and not is_folder:
        shown["inode"] = sealed.inode
    return shown


def _read(answer: bytearray, field: _Field) -> int:
    parts: tuple[int, ...] = struct.unpack_from(field.format, answer, field.offset)
    if field.format == "qI":
        return parts[0] * _SECOND + parts[1]
    if field.format == "II":
        return os.makedev(*parts)
    return parts[0]


def _write(answer: bytearray, field: _Field, value: int) -> None:
    parts = divmod(value, _SECOND) if field.format == "qI" else (value,)
    struct.pack_into(field.format, answer, field.offset, *parts)
