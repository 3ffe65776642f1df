"""A `sealcase run` inside a traced run, or inside a rerun's sandbox, is traced too."""

import json
import os
import shlex
import sys

import pytest

from sealcase.store.catalog import Catalog
from sealcase.store.local import LocalStore
from tests.client.desk import SEALCASE, every_stored_byte, gaps_of
from tests.client.rerun.test_sealed_clock import passed_in_2021

RUN = f"{shlex.join(SEALCASE)} run"
THREAD_EXECS = (
    "import os, threading; threading.Thread(target=os.execv, args=('/bin/cp', ['cp', 'out', 'copy'])).start()"
)
# It plays a nested run by hand. Its child agrees to be followed only where it is told to.
ASKS = """
import json, os, signal, sys
from sealcase.host.ptrace import relayed, tracee
signal.pthread_sigmask(signal.SIG_BLOCK, [relayed.WAKE_UP])
def tried(action, *arguments):
    try:
        return action(*arguments)
    except OSError as error:
        return type(error).__name__
if os.getuid() == 0:
    os.setuid(4711)
libc = tracee._libc
libc.prctl(4, 1, 0, 0, 0)
from_child, to_parent = os.pipe()
from_parent, to_child = os.pipe()
child = relayed.RelayedTracee(os.fork())
if child.tid == 0:
    os.read(from_parent, 1)
    relayed.allow_tracer(os.getppid())
    os.write(to_parent, b".")
    os.read(from_parent, 1)
    os.access("/open", 0)
    libc.prctl(4, 0, 0, 0, 0)
    os.access("/closed", 0)
    os._exit(0)
said = {"unasked": tried(child.seize)}
os.write(to_child, b".")
os.read(from_child, 1)
child.seize()
os.write(to_child, b".")
relayed.wait()
address = child.syscall().arguments[{argument}]
said["open"] = child.read_string(address).decode()
said["skip"] = tried(child.skip_call, 0)
said["other"] = tried(relayed.RelayedTracee(os.getppid()).read, address, 8)
child.resume()
relayed.wait()
said["closed"] = tried(child.read, address, 8)
child.resume()
print(json.dumps(said))
"""


def seals_in(folder):
    with LocalStore(folder) as store:
        catalog = Catalog(store)
        return [catalog.load(each) for each in catalog.ids()]


def inputs_in_project(store, seal):
    with LocalStore(store) as opened:
        paths = [
            f"/{path}" for path, entry in opened.listing(seal.predicate.files.inputs).items() if entry.kind == "file"
        ]
    root = f"{seal.predicate.context.root}/"
    return sorted(path.removeprefix(root) for path in paths if path.startswith(root))


def test_both_runs_see_the_inner_command_and_neither_sees_the_other(desk):
    inner_store = desk.tmp / "inner"
    (desk.home / "data").write_text("outside\n")
    desk.write(used="inside\n", unused="never\n", _env="API_TOKEN=9fK2mQ7xZ1vB8nR4tY6w\n", _gitignore=".env\n")
    desk.write(job=f"cat used ~/data > out; echo more >> ~/data; exec python -c {shlex.quote(THREAD_EXECS)}")
    outer = desk.seal(f"SEALCASE_HOME={inner_store} {RUN} -- sh job")
    (inner,) = seals_in(inner_store)
    for store, seal in ((desk.store, outer), (inner_store, inner)):
        assert seal.predicate.capture == "trace"
        assert gaps_of(seal) == []
        assert inputs_in_project(store, seal) == ["job", "used"]
        assert [each.path for each in seal.predicate.artifact_seal] == [f"{desk.home}/data", "copy", "out"]
    assert (inner_store / "key").read_bytes() not in every_stored_byte(desk.store)
    assert str(inner_store) not in str(outer.predicate.withheld)


def test_a_third_run_inside_those_has_its_tests_and_gits_packs(desk):
    desk.put("test_a.py", "import unittest\nclass A(unittest.TestCase):\n    def test(self): pass\n")
    desk.commit()
    desk.sh("echo > b; git add b; git -c user.name=a -c user.email=a@a commit -qm second; git gc -q")
    desk.seal(f"{RUN} -- {RUN} -- sh -c 'git log --oneline; python -B -m unittest'")
    seals = seals_in(desk.store)
    assert [(seal.predicate.capture, gaps_of(seal)) for seal in seals] == [("trace", [])] * 3
    assert [seal.predicate.test_runs[0].confirmed for seal in seals] == [True] * 3
    assert desk.rerun(seals[-1]).verdict == "reproduced"


def test_an_inner_tracer_that_is_killed_takes_only_its_command_along(desk):
    # The tracer is the command's only sibling.
    desk.write(job="for pid in $(cat /proc/$PPID/task/*/children); do [ $pid = $$ ] || kill -9 $pid; done; sleep 20")
    said = desk.sealcase("run", "--", "sh", "-c", f"{RUN} -- sh job; echo went on")
    assert "NOT SEALED: the tracer was killed" in said.stderr
    assert said.stdout == "went on\n"
    assert desk.last().predicate.capture == "trace"


@pytest.mark.skipif(os.geteuid() != 0, reason="only root's tracer can read more than its command")
def test_the_outer_tracer_gives_away_nothing_that_ptrace_would_not(desk):
    script = ASKS.replace("{argument}", "0" if os.uname().machine == "x86_64" else "1")
    said = json.loads(desk.sealcase("run", "--", sys.executable, "-c", script).stdout)
    refused = "PermissionError"
    assert said == {
        "unasked": refused,
        "open": "/open",
        "skip": refused,
        "other": "ProcessLookupError",
        "closed": refused,
    }


def test_a_run_in_a_reruns_sandbox_is_traced_again_also_on_the_sealed_clock(desk):
    desk.write(job="ls; test $(date -u +%F) = 2021-03-04")
    shown = f"{shlex.join(SEALCASE)} show last | grep Capture"
    line = f"export SEALCASE_HOME=$TMPDIR/inner; {RUN} -- sh job 2> /dev/null; code=$?; {shown}; exit $code"
    seal = passed_in_2021(desk, line)
    assert desk.read(seal.predicate.streams.stdout).split()[-1] == b"trace"
    report = desk.rerun(seal, diagnose=True)
    assert (report.verdict, report.clock) == ("reproduced", "sealed")


def test_a_rerun_inside_a_run_keeps_its_own_tracer(desk):
    (desk.folder / "sealcase").write_text(f'#!/bin/sh\nexec {shlex.join(SEALCASE)} "$@"\n')
    (desk.folder / "sealcase").chmod(0o755)
    assert "sealcase rerun can't run under a tracer" in desk.sealcase("run", "--", "../sealcase", "rerun", "-h").stderr
