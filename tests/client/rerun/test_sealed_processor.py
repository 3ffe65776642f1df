"""A result that depends on the processor or on the size of the memory holds on a machine with others."""

import re
import struct
import sys
from pathlib import Path

import pytest

from sealcase.host import cpuid
from sealcase.host.hardware import memory_bytes, processor_name
from sealcase.rerun.attempt import Attempt
from sealcase.rerun.isolation.sealed_hardware import ShownHardware
from sealcase.rerun.witness import seal_to_witness
from tests.client.desk import causes_of
from tests.client.rerun.test_engine import edited

pytestmark = pytest.mark.usefixtures("tracer_and_sandbox")

HERE = cpuid.describe_processor()
EXTENSIONS = cpuid.vector_extensions(cpuid.by_question(HERE))
AVX2 = 1 << 5
AMX_TILE = 1 << 24
on_x86 = pytest.mark.skipif("avx2" not in EXTENSIONS, reason="it needs an x86-64 processor with AVX2")
traps_cpuid = pytest.mark.skipif(not cpuid.can_trap_cpuid(), reason="this machine can't trap cpuid")
lacks_amx = pytest.mark.skipif("amx_tile" in EXTENSIONS, reason="it needs a processor without AMX")

# Asks in a new thread and in a forked child too, and then faults for a reason of its own.
ASKS = r"""
#include <cpuid.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>
static void *say(void *unused) {
    unsigned a, b, c, d, name[13] = {0};
    __cpuid(0x80000002, name[0], name[1], name[2], name[3]);
    __cpuid_count(7, 0, a, b, c, d);
    printf("%s %u %u, ", (char *)name, b >> 5 & 1, d >> 24 & 1);
    fflush(stdout);
    return unused;
}
static void caught(int number) { _exit(write(1, "caught", 6) != 6); }
int main(void) {
    pthread_t thread;
    signal(SIGSEGV, caught);
    say(0);
    pthread_create(&thread, 0, say, 0);
    pthread_join(thread, 0);
    if (!fork()) { say(0); _exit(0); }
    wait(0);
    *(volatile int *)0 = 0;
}
"""


def processor(*, without=0, with_more=0):
    """This one under the name "Model 9", with other features in the second and fourth register of leaf 7."""
    answers = dict(cpuid.by_question(HERE))
    eax, ebx, ecx, edx = answers[7, 0]
    answers[7, 0] = (eax, ebx & ~without, ecx, edx & ~AMX_TILE | with_more)
    answers[0x80000002, 0] = struct.unpack("4I", b"Model 9".ljust(16, b"\0"))
    return {"processor": "Model 9", "cpuid": tuple((*question, *answer) for question, answer in answers.items())}


def passed_on(desk, script, context, **receipt):
    """Seal a check that fails here, as a machine would have on which it passed."""
    return edited(desk.seal(script, exits=1), receipt={"exit_code": 0, **receipt}, context=context)


@pytest.fixture
def attempts(monkeypatch):
    """The hardware that each attempt was shown."""
    shown, run = [], Attempt.run
    monkeypatch.setattr(Attempt, "run", lambda each: shown.append(each.isolation.shown_hardware) or run(each))
    return shown


@on_x86
def test_a_seal_describes_the_processor_as_the_kernel_does(desk):
    answers = cpuid.by_question(desk.seal("true").predicate.context.cpuid)
    name = b"".join(struct.pack("4I", *answers.get((0x80000002 + part, 0), [0] * 4)) for part in range(3))
    assert name.strip(b"\0 ").decode() == processor_name()
    flags = re.search(r"^flags\s*:(.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)[1].split()
    every_extension = cpuid.vector_extensions(dict.fromkeys([(1, 0), (7, 0), (7, 1)], [0xFFFFFFFF] * 4))
    # The kernel leaves out what it has switched off, or is too old to know.
    assert {"avx", "avx2", "fma"} <= set(flags) & set(every_extension) <= set(cpuid.vector_extensions(answers))


def test_a_rerun_on_the_same_machine_is_shown_nothing_else(desk, attempts):
    assert desk.rerun(passed_on(desk, "false", {}), diagnose=True).verdict == "failed"
    assert set(attempts) == {ShownHardware()}


@on_x86
@traps_cpuid
@pytest.mark.parametrize("linking", ["", "-static"])
def test_the_sealed_processor_is_shown_once_two_reruns_agree_and_must_then_match_twice(desk, attempts, linking):
    desk.write(asks_c=ASKS)
    desk.sh(f"cc {linking} -pthread -o asks asks.c")
    seal = passed_on(desk, f'test "$(./asks)" = "{"Model 9 0 0, " * 3}caught"', processor(without=AVX2))
    report = desk.rerun(seal, diagnose=True)
    assert (report.verdict, report.clock, report.causes) == ("reproduced", "today", ())
    assert [bool(shown.processor) for shown in attempts] == [False, False, True, True]
    assert report.notes == (
        f"processor: the rerun was shown the sealed machine's (Model 9), not this one's ({processor_name()})",
    )


@on_x86
@traps_cpuid
@lacks_amx
def test_a_feature_that_this_processor_lacks_is_not_shown(desk):
    desk.write(asks_c=ASKS)
    desk.sh("cc -pthread -o asks asks.c")
    seal = passed_on(desk, f'test "$(./asks)" = "{"Model 9 1 0, " * 3}caught"', processor(with_more=AMX_TILE))
    assert desk.rerun(seal, diagnose=True).verdict == "reproduced"


@on_x86
@traps_cpuid
def test_the_kernels_file_agrees_and_the_date_may_be_needed_too(desk):
    checks = [
        'grep -q "^model name.: Model 9$" /proc/cpuinfo',
        "grep -qw avx /proc/cpuinfo",
        "! grep -qw avx2 /proc/cpuinfo",
        'test "$(date -u +%F)" = 2021-03-04',
    ]
    times = {"started_utc": "2021-03-04T10:00:00Z", "finished_utc": "2021-03-04T10:00:01Z"}
    script = f"{'; a=$a$?; '.join(checks)}; test $a$? = 0000"
    report = desk.rerun(passed_on(desk, script, processor(without=AVX2), **times), diagnose=True)
    assert (report.verdict, report.clock) == ("reproduced", "sealed")


@on_x86
@lacks_amx
def test_a_mismatch_on_a_processor_without_the_sealed_extensions_is_no_fair_trial(desk):
    seal = passed_on(desk, "false", processor(with_more=AMX_TILE))
    report = desk.rerun(seal, diagnose=True)
    assert (report.verdict, report.causes[0].subject) == ("blocked", "processor")
    assert "that this one lacks: amx_tile." in report.causes[0].message

    later = desk.rerun(seal, diagnose=True, reproduced_before=True)
    assert (later.verdict, later.causes[0]) == ("failed", report.causes[0])


@on_x86
@lacks_amx
def test_such_a_processor_does_not_excuse_a_result_that_varies(desk):
    seal = edited(desk.seal("od -An -N8 -tx8 /dev/urandom"), context=processor(with_more=AMX_TILE))
    report = desk.rerun(seal, diagnose=True)
    assert (report.verdict, list(causes_of(report))) == ("changed", [("nondeterminism", "stdout")])


@on_x86
def test_extensions_that_cannot_be_hidden_are_named(desk, monkeypatch):
    monkeypatch.setattr(cpuid, "can_trap_cpuid", lambda: False)
    report = desk.rerun(passed_on(desk, "false", processor(without=AVX2)), diagnose=True)
    assert report.verdict == "blocked"
    assert "that the sealed one lacked: avx2" in causes_of(report)["environment", "processor"]


@on_x86
def test_the_kernels_file_has_the_sealed_name_and_the_real_features_where_cpuid_cannot_be_trapped(desk, monkeypatch):
    monkeypatch.setattr(cpuid, "can_trap_cpuid", lambda: False)
    script = 'grep -qw avx2 /proc/cpuinfo && grep -q "^model name.: Model 9$" /proc/cpuinfo'
    assert desk.rerun(passed_on(desk, script, processor(without=AVX2)), diagnose=True).verdict == "reproduced"


@on_x86
@traps_cpuid
def test_a_mismatch_on_the_sealed_processor_is_the_runs_own(desk):
    report = desk.rerun(passed_on(desk, "false", processor(without=AVX2)), diagnose=True)
    assert report.verdict == "failed"
    assert ("environment", "processor") not in causes_of(report)


@pytest.mark.parametrize("size", [3 << 20, 5 << 40])
def test_the_memory_has_its_sealed_size(desk, size):
    assert desk.seal("true").predicate.context.memory_bytes == memory_bytes()
    desk.write(
        size_py=f"""
import os, psutil
memory = psutil.virtual_memory()
total, free = (os.sysconf(name) * os.sysconf("SC_PAGE_SIZE") for name in ("SC_PHYS_PAGES", "SC_AVPHYS_PAGES"))
raise SystemExit(not (memory.total == total == {size} >= max(memory.available, memory.free, free)))
"""
    )
    report = desk.rerun(passed_on(desk, f"{sys.executable} size.py", {"memory_bytes": size}), diagnose=True)
    assert report.verdict == "reproduced"
    assert report.notes[0].startswith(f"memory: the rerun was shown the sealed machine's ({size >> 10:,} KiB)")


def test_hardware_on_which_the_run_breaks_does_not_keep_it_from_the_sealed_date(desk):
    script = 'grep -q "MemTotal: *4096 kB" /proc/meminfo && exit 9; test "$(date -u +%F)" = 2021-03-04'
    times = {"started_utc": "2021-03-04T10:00:00Z", "finished_utc": "2021-03-04T10:00:01Z"}
    report = desk.rerun(passed_on(desk, script, {"memory_bytes": 4 << 20}, **times), diagnose=True)
    assert (report.verdict, report.clock, report.notes) == ("reproduced", "sealed", ())


@on_x86
def test_a_witness_is_shown_neither(desk, attempts):
    seal = passed_on(desk, "false", {**processor(without=AVX2), "memory_bytes": 4 << 20})
    report = desk.rerun(seal_to_witness(seal, None), system="host", witness=True, diagnose=True)
    assert report.verdict == "failed"
    assert set(attempts) == {ShownHardware()}
