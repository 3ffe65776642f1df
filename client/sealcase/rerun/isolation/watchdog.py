"""Holds a running command to its limits. Control groups are seldom ours to use, so it looks again and again."""

import os
import resource
import sys
import time
from contextlib import suppress
from typing import TYPE_CHECKING

from sealcase.config import RerunLimits
from sealcase.rerun.isolation.nesting import kernel_held_bytes
from sealcase.rerun.result import Limit

if TYPE_CHECKING:
    # It is slow to load, and neither a web process nor a command that ends before the first look needs it.
    import psutil

INTERVAL = 0.1
_THREADS_PER_PROCESS = 4
_NEARLY_FULL_BYTES = 1 << 16


def set_kernel_limits(pid: int, limits: RerunLimits) -> None:
    """Has the kernel stop what could outrun the watchdog. `pid` is a sandbox's first process, not yet let go."""
    wanted = {
        resource.RLIMIT_CORE: 0,
        resource.RLIMIT_FSIZE: limits.disk_bytes + (1 << 20),
        resource.RLIMIT_NPROC: limits.processes * _THREADS_PER_PROCESS,
    }
    for kind, value in wanted.items():
        with suppress(OSError, ValueError):
            if sys.platform == "linux":
                resource.prlimit(pid, kind, (value, value))
    # If memory runs out all the same, the kernel kills the command rather than us.
    with suppress(OSError), open(f"/proc/{pid}/oom_score_adj", "w") as score:
        score.write("1000")


def process_tree(pid: int) -> "list[psutil.Process]":
    """Returns a process and all its descendants, or nothing if it is gone."""
    import psutil

    try:
        first = psutil.Process(pid)
        return [first, *first.children(recursive=True)]
    except psutil.Error:
        return []


class Watchdog:
    """Measures the time, processes, memory and disk space of the command `pid`, which writes below `folder`."""

    def __init__(self, pid: int, folder: str, limits: RerunLimits, seconds: float, *, may_mount: bool = False) -> None:
        self.saw_full_disk = False
        self._held_before = kernel_held_bytes() if may_mount else None
        self._pid = pid
        self._folder = folder
        self._limits = limits
        self._seconds = seconds
        self._began = time.monotonic()
        self._next_look = self._began + INTERVAL
        self._next_walk = self._began + 5 * INTERVAL

    def broken_limit(self) -> Limit | None:
        """Returns a limit that the command is past. It measures only what is due, so it may be called often."""
        now = time.monotonic()
        limits = self._limits
        if now > self._began + self._seconds:
            return Limit("time", f"{self._seconds:g} s")
        if now < self._next_look:
            return None
        processes = process_tree(self._pid)
        self._next_look = time.monotonic() + INTERVAL
        self.look_at_disk()
        if len(processes) > limits.processes:
            return Limit("processes", f"{limits.processes:,} processes")
        # Forked processes share pages. Counting those fairly is slow, so it is done only when it matters.
        if all(_memory(processes, fairly) > limits.memory_bytes for fairly in (False, True)):
            return Limit("memory", f"{limits.memory_bytes:,} bytes")
        if self._held_before is not None and kernel_held_bytes() - self._held_before > limits.memory_bytes:
            return Limit("memory", f"{limits.memory_bytes:,} bytes")
        if now < self._next_walk:
            return None
        in_memory, on_disk = _unlinked_bytes(processes)
        if in_memory > limits.memory_bytes:
            return Limit("memory", f"{limits.memory_bytes:,} bytes")
        broken = self._broken_disk_limit(on_disk)
        # However large the folder is, walking it takes at most a twentieth of the time.
        self._next_walk = time.monotonic() + max(5 * INTERVAL, 20 * (time.monotonic() - now))
        return broken

    def look_at_disk(self) -> None:
        """Notes whether this machine's disk is full."""
        disk = os.statvfs(self._folder)
        self.saw_full_disk |= disk.f_blocks > 0 and disk.f_bavail * disk.f_frsize < _NEARLY_FULL_BYTES

    def _broken_disk_limit(self, size: int) -> Limit | None:
        """Walks the folder, adding to `size`, until it ends or is past a limit."""
        count = 0
        pending = [self._folder]
        while pending:
            with suppress(OSError), os.scandir(pending.pop()) as entries:
                for entry in entries:
                    count += 1
                    size += entry.stat(follow_symlinks=False).st_blocks * 512
                    if entry.is_dir(follow_symlinks=False):
                        pending.append(entry.path)
            if size > self._limits.disk_bytes:
                return Limit("disk", f"{self._limits.disk_bytes:,} bytes")
            if count > 2 * self._limits.files:
                return Limit("files", f"{2 * self._limits.files:,} files")
        return None


def _unlinked_bytes(processes: "list[psutil.Process]") -> tuple[int, int]:
    """Returns the bytes of open files that no folder shows and no process's size counts: in memory, and on disk."""
    # By device and inode, since many descriptors may lead to one file.
    in_memory = {}
    on_disk = {}
    for process in processes:
        with suppress(OSError), os.scandir(f"/proc/{process.pid}/fd") as descriptors:
            for descriptor in descriptors:
                with suppress(OSError):
                    status = descriptor.stat()
                    if status.st_nlink:
                        continue
                    if os.readlink(descriptor).startswith("/memfd:"):
                        in_memory[status.st_dev, status.st_ino] = status.st_blocks * 512
                    else:
                        on_disk[status.st_dev, status.st_ino] = status.st_blocks * 512
    return sum(in_memory.values()), sum(on_disk.values())


def _memory(processes: "list[psutil.Process]", fairly: bool) -> int:
    """Adds up resident memory. With `fairly`, a shared page is split among its processes, where the system tells."""
    import psutil

    total = 0
    for process in processes:
        with suppress(psutil.Error):
            resident = process.memory_info().rss
            if fairly:
                with suppress(psutil.Error):
                    resident = getattr(process.memory_full_info(), "pss", resident)
            total += resident
    return total
