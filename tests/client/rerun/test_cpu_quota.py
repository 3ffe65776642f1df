"""A result that follows a container's quota of processor time holds on a machine without one."""

import shlex

import pytest

from sealcase.format.predicate import CpuQuota
from sealcase.host.hardware import count_cores
from sealcase.rerun.witness import seal_to_witness
from tests.client.desk import SEALCASE
from tests.client.rerun.test_engine import edited

HERE = count_cores().usable
pytestmark = [
    pytest.mark.usefixtures("tracer_and_sandbox"),
    pytest.mark.skipif(HERE < 2, reason="it needs a machine with cores to spare"),
]

# It counts as joblib does.
COUNT = """
import math, os
from pathlib import Path
files = sorted(Path("/sys/fs/cgroup").rglob("cpu.*"), reverse=True)
words = [word for file in files for word in file.read_text().split()]
quota = math.ceil(int(words[0]) / int(words[1])) if words and words[0].isdigit() else math.inf
print(min(quota, len(os.sched_getaffinity(0))))
"""
CONTAINER = "bwrap --dev-bind / / --tmpfs /sys --dir /sys/fs/cgroup --ro-bind /sys/devices /sys/devices"
VERSION_1 = "mkdir cpu; echo {} > cpu/cpu.cfs_quota_us; echo 100000 > cpu/cpu.cfs_period_us"
VERSION_2 = "echo {} 100000 > cpu.max"


def sealed_in_a_container(desk, control_groups, script):
    desk.write(count_py=COUNT)
    sealing = shlex.join([*SEALCASE, "run", "--", "sh", "-c", script])
    inside = f"(cd /sys/fs/cgroup; {control_groups}); {sealing}"
    printed = desk.sh(f"{CONTAINER} sh -ec {shlex.quote(inside)}")
    return desk.last(), printed.split()


@pytest.mark.parametrize("layout", [VERSION_1, VERSION_2], ids=["version-1", "version-2"])
def test_only_the_programs_that_looked_the_quota_up_count_by_it(desk, layout):
    seal, printed = sealed_in_a_container(desk, layout.format(50000), "python count.py; nproc")
    assert printed == ["1", str(HERE)]
    assert seal.predicate.context.cpu_quota.cores == 1
    assert desk.rerun(seal).verdict == "reproduced"
    assert desk.rerun(edited(seal, context={"cpu_quota": None})).verdict == "changed"
    assert seal_to_witness(seal, None).predicate.context.cpu_quota is None


@pytest.mark.parametrize(
    ("control_groups", "script"),
    [
        (VERSION_1.format(-1), "python count.py"),
        (VERSION_2.format("max"), "python count.py"),
        (VERSION_2.format(HERE * 100000), "python count.py"),
        (VERSION_2.format(50000), "echo"),
    ],
)
def test_a_quota_that_made_no_difference_is_not_sealed(desk, control_groups, script):
    seal, _ = sealed_in_a_container(desk, control_groups, script)
    assert seal.predicate.context.cpu_quota is None


def test_a_quota_above_this_machines_cores_is_shown_only_later(desk):
    seal = desk.seal(f'test "$(nproc)" = {HERE + 3}', exits=1)
    elsewhere = edited(seal, receipt={"exit_code": 0}, context={"cpu_quota": CpuQuota(HERE + 3, ("nproc",))})
    assert desk.rerun(elsewhere).verdict == "failed"
    report = desk.rerun(elsewhere, diagnose=True)
    assert report.verdict == "reproduced"
    assert f"a quota of {HERE + 3} cores" in report.notes[0]


def test_a_program_may_look_the_quota_up_and_still_count_all_cores(desk):
    seal = edited(desk.seal("nproc"), context={"cpu_quota": CpuQuota(1, ("nproc",))})
    assert desk.rerun(seal).verdict == "changed"
    assert desk.rerun(seal, diagnose=True).verdict == "reproduced"
