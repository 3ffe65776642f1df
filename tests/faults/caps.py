"""Caps of the tests' own, which hold even where the product's limits fail."""

import os
import resource
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

from tests.services.processes import wait_for


def family(process):
    first = psutil.Process(process.pid)
    return [first, *first.children(recursive=True)]


def cap_memory(process, size):
    """For each of these processes, and each that they start."""
    for each in family(process):
        with suppress(ProcessLookupError):
            resource.prlimit(each.pid, resource.RLIMIT_DATA, (size, size))


def peak_memory(process):
    statuses = (Path(f"/proc/{each.pid}/status").read_text() for each in family(process))
    return max(int(status.split("VmHWM:")[1].split()[0]) * 1024 for status in statuses if "VmHWM:" in status)


@contextmanager
def process_cap(process, more):
    """Let a family grow by `more` tasks. The kernel spares root its resource limit, so root needs a control group."""
    if os.geteuid():
        mine = (each.info for each in psutil.process_iter(["uids", "num_threads"]))
        limit = sum(each["num_threads"] for each in mine if each["uids"].real == os.getuid()) + more
        for each in family(process):
            resource.prlimit(each.pid, resource.RLIMIT_NPROC, (limit, limit))
        yield
        return
    groups = dict(line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().splitlines())
    own = Path(f"/sys/fs/cgroup/pids{groups['pids']}" if "pids" in groups else f"/sys/fs/cgroup{groups['']}")
    group = own / f"sealcase-test-{os.getpid()}"
    try:
        group.mkdir()
        (group / "pids.max").write_text(str(more + sum(each.num_threads() for each in family(process))))
    except OSError as error:
        with suppress(OSError):
            group.rmdir()
        pytest.skip(f"there is no safe place for a fork bomb: {error}")
    try:
        for each in family(process):
            (group / "cgroup.procs").write_text(str(each.pid))
        yield
    finally:
        # The family ends inside the group, so a bomb that is still alive never gets out.
        process.terminate()
        process.wait()
        wait_for(lambda: not (group / "cgroup.procs").read_text(), "the capped processes to end")
        group.rmdir()
