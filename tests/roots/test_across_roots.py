"""Runs sealed on Debian 13 and rerun after midnight on a bare Debian 12, by an ordinary user with no network.

`make test-roots` runs these, and `make test` doesn't: the first time, making the two roots takes minutes.
"""

from pathlib import Path

import pytest

from benchmarks.across_roots import TwoRoots
from benchmarks.containers import Container
from benchmarks.machines import Task
from benchmarks.roots import DEFAULT_CACHE, SMALL_DEVELOPER, SYSTEM_PATH, WORKER, make_root, roots_problem
from tests.services.programs import unavailable

CHECKOUT = Path(__file__).parents[2]

C_PROJECT = {
    "Makefile": "check: answer\n\t./answer\nanswer: answer.c\n\tcc -o answer answer.c\n",
    "answer.c": '#include <stdio.h>\nint main(void) { printf("%d\\n", 6 * 7); }\n',
}
# `copy.replace` is new in Python 3.13, and the worker has 3.11.
PYTHON_PROJECT = {
    "test_times.py": """
import copy, datetime, unittest
class Times(unittest.TestCase):
    def test_replace(self):
        self.assertEqual(copy.replace(datetime.time(1), minute=2), datetime.time(1, 2))
"""
}
# Each of these fails for an ordinary user, and says why.
REFUSED = {
    "try.sh": """
mkdir /new /var/lib/new /usr/share/new /root/new
cat /etc/shadow /root/.profile
ls /root
echo more >> /etc/passwd
test -w /opt || echo not /opt
"""
}
TASKS = [
    Task(name="refused", group="small", as_root=False, files=REFUSED, run="sealcase run -- sh -c 'bash try.sh 2>&1'"),
    Task(name="c_build", group="small", files=C_PROJECT, run="sealcase run -- make check"),
    Task(name="python_tests", group="small", files=PYTHON_PROJECT, run="sealcase run -- python3 -m unittest"),
    Task(name="in_dev", group="small", run="sealcase run -- sh -c 'mkdir /dev/a && echo 1 > /dev/a/b && cat /dev/a/b'"),
    Task(name="weekday", group="small", run="sealcase run -- date +%u"),
    Task(name="random", group="small", run="sealcase run -- python3 -c 'import random; print(random.random())'"),
]


@pytest.fixture(scope="module")
def roots(tmp_path_factory):
    if problem := roots_problem():
        unavailable(problem)
    developer = make_root(SMALL_DEVELOPER, DEFAULT_CACHE)
    worker = make_root(WORKER, DEFAULT_CACHE)
    return TwoRoots(developer, worker, CHECKOUT, DEFAULT_CACHE, tmp_path_factory.mktemp("scratch"))


@pytest.fixture(scope="module")
def evidence(roots, tmp_path_factory):
    """Every task is sealed before any is rerun, so that they wait for midnight together."""
    folder = tmp_path_factory.mktemp("evidence")
    for task in TASKS:
        roots.seal(task, folder / task.name, seconds_to_midnight=15)
    return folder


def test_the_worker_has_none_of_the_developers_tools(roots, tmp_path):
    script = "for tool in sh cc make git python3.13; do command -v $tool; done"
    found = Container(roots.worker, tmp_path, "worker").run(["sh", "-c", script], {"PATH": SYSTEM_PATH})
    assert found.stdout.split() == ["/usr/bin/sh"]


@pytest.mark.parametrize("name", ["c_build", "python_tests", "refused", "in_dev"])
def test_a_sound_run_reproduces_on_the_sealed_system(roots, evidence, name):
    report = roots.rerun(evidence / name)
    assert report.verdict == "reproduced", report
    assert "gap" not in (evidence / name / "seal.stderr").read_text()
    assert report.system == "sealed"
    assert report.isolation != "none"


def test_a_result_that_depends_on_the_day_reproduces_on_the_sealed_clock(roots, evidence):
    report = roots.rerun(evidence / "weekday")
    assert report.verdict == "reproduced", report
    assert report.clock == "sealed"


def test_a_run_that_differs_is_changed(roots, evidence):
    report = roots.rerun(evidence / "random")
    assert report.verdict == "changed", report
