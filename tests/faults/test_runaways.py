"""A worker stops each runaway at its limit, gives it a verdict, leaves nothing of it, and goes on working."""

from contextlib import ExitStack, contextmanager

import pytest

from tests.faults.caps import cap_memory, family, process_cap
from tests.faults.extent import LONG
from tests.services.deployment import deployed, need_sandbox

LIMITS = {
    "SEALCASE_RERUN_MIN_SECONDS": "60",
    "SEALCASE_RERUN_MEMORY_BYTES": str(200 << 20),
    "SEALCASE_RERUN_PROCESSES": "64",
    "SEALCASE_RERUN_DISK_BYTES": str(30 << 20),
    "SEALCASE_RERUN_OUTPUT_BYTES": str(4 << 20),
}
# Each is bounded, at many times its limit, in case the limit fails.
RUNAWAYS = {
    "memory": ("memory", "head -c 900M /dev/zero | { cat; sleep 99; } | tail -c 900M"),
    "memory in many processes": ("memory", "for n in $(seq 9); do { head -c 50M /dev/zero; sleep 99; } | tail & done"),
    "memory in nameless files": (
        "memory",
        'python3 -c \'import os, time\nfor _ in range(30): os.write(os.memfd_create("a"), bytes(20 << 20))\n'
        "time.sleep(99)'",
    ),
    "output": ("output", "yes | head -c 500M >&2"),
    "disk": ("disk", "for n in $(seq 30); do head -c 9M /dev/zero > /tmp/$n; done"),
    "disk in one file": ("disk", "head -c 300M /dev/zero > big"),
    "disk in deleted files": (
        "disk",
        'for n in $(seq 3 9); do eval "exec $n>a"; head -c 9M /dev/zero >&$n; rm a; done',
    ),
}
if not LONG:
    RUNAWAYS = {name: RUNAWAYS[name] for name in ("memory in nameless files", "disk in deleted files")}


@contextmanager
def worker_with(folder, **limits):
    """Yields an agent, and the process that reruns."""
    need_sandbox()
    with ExitStack() as stack:
        server = stack.enter_context(deployed(folder, services=LONG, **LIMITS | limits))
        worker = server.serving
        if LONG:
            stack.enter_context(server.process("beat"))
            worker = stack.enter_context(server.process("worker"))
        agent = server.team("runaways")
        assert rerun(agent, "echo out > out.txt")["verdict"] == "reproduced"
        cap_memory(worker, 2 << 30)
        yield agent, worker


@pytest.fixture(scope="module")
def working(tmp_path_factory):
    with worker_with(tmp_path_factory.mktemp("runaways")) as both:
        yield both


def rerun(agent, script):
    return agent.latest_rerun(agent.post_job(script))


def check_stopped(agent, worker, script, limit):
    before = family(worker)
    report = rerun(agent, f"{script}\nsleep 99")
    assert (report["verdict"], report["attempt"], report["causes"][0]["subject"]) == ("failed", 1, f"{limit} limit")
    assert family(worker) == before
    assert list((agent.server.folder / "data/reruns/jobs").iterdir()) == []
    assert rerun(agent, "echo out > out.txt")["verdict"] == "reproduced"


@pytest.mark.parametrize(("limit", "script"), RUNAWAYS.values(), ids=RUNAWAYS)
def test_a_runaway_is_stopped(working, limit, script):
    check_stopped(*working, script, limit)


@pytest.mark.skipif(not LONG, reason="in the long suite")
def test_a_rerun_that_never_ends_is_stopped(tmp_path):
    with worker_with(tmp_path, SEALCASE_RERUN_MIN_SECONDS="3") as both:
        check_stopped(*both, "trap '' TERM INT HUP; setsid sleep 99 & while :; do :; done", "time")
        assert "Damaged: 0" in both[0].server.manage("fsck")


def test_a_fork_bomb_is_stopped(working):
    """The last test, since the cap ends the worker."""
    agent, worker = working
    with process_cap(worker, 300):
        check_stopped(
            agent, worker, "bash -c 'bomb() { bomb | bomb & }; bomb' 2> /dev/null &\nexec sleep 99", "processes"
        )
    assert "Damaged: 0" in agent.server.manage("fsck")
