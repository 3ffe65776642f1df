"""An agent's sandbox may refuse sockets. A test that fails or skips itself for that does so in a rerun too."""

import subprocess
import sys

import pytest

from sealcase.rerun.witness import seal_to_witness
from tests.client.desk import SEALCASE
from tests.client.rerun.test_engine import edited

IN_A_SANDBOX = """
import errno, os, socket, sys
from sealcase.host.ptrace.seccomp import ERRNO, Condition, Rule, build_filter, install_filter
from sealcase.host.ptrace.syscalls import native_architecture

REFUSE = ERRNO + errno.EPERM
architecture = native_architecture()
install_filter(architecture, build_filter(architecture, [{rules}]))
os.execv(sys.argv[1], sys.argv[1:])
"""
LISTENS = """
import socket
for family, address in (socket.AF_INET, ("127.0.0.1", 0)), (socket.AF_UNIX, "\\0shop"):
    try:
        socket.socket(family).bind(address)
    except PermissionError:
        print("no", family.name)
"""


@pytest.mark.parametrize(
    ("rules", "capture", "refused", "said"),
    [
        ("Rule('socket', REFUSE, Condition(0, socket.AF_UNIX))", "trace", ("socket unix",), b"no AF_UNIX\n"),
        ("Rule('bind', REFUSE), Rule('ptrace', REFUSE)", "scan", ("bind",), b"no AF_INET\nno AF_UNIX\n"),
    ],
)
def test_a_rerun_is_refused_the_same_calls(desk, rules, capture, refused, said):
    command = [sys.executable, "-c", IN_A_SANDBOX.format(rules=rules), *SEALCASE, "run", "--", "python", "-c", LISTENS]
    done = subprocess.run(command, cwd=desk.project, env=desk.variables, input=b"", capture_output=True)
    assert done.stdout == said, done.stderr.decode()
    seal = desk.last()
    assert (seal.predicate.capture, seal.predicate.context.refused_calls) == (capture, refused)
    assert desk.rerun(seal).verdict == "reproduced"
    assert desk.rerun(edited(seal, context={"refused_calls": ()})).verdict == "changed"
    assert seal_to_witness(seal, None).predicate.context.refused_calls == ()


def test_a_sandbox_that_kills_for_a_call_does_not_stop_a_command_that_never_makes_it(desk):
    kills = IN_A_SANDBOX.format(rules="Rule('bind', 0x80000000)")
    command = [sys.executable, "-c", kills, *SEALCASE, "run", "--", "echo", "done"]
    done = subprocess.run(command, cwd=desk.project, env=desk.variables, input=b"", capture_output=True)
    assert (done.returncode, done.stdout, desk.last().predicate.artifact_seal) == (0, b"done\n", ())


def test_a_seal_can_have_no_other_call_refused(desk):
    seal = desk.seal("mkdir made; echo done")
    assert seal.predicate.context.refused_calls == ()
    assert desk.rerun(edited(seal, context={"refused_calls": ("mkdir", "mkdirat", "execve")})).verdict == "reproduced"
