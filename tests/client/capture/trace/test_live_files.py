"""Somebody else writes files while a traced run reads them."""

import shutil
import subprocess
from contextlib import contextmanager

import pytest

from tests.client.desk import every_stored_byte, gaps_of

pytestmark = pytest.mark.usefixtures("tracer_and_sandbox")


@contextmanager
def paused(desk, before, after=":"):
    """Seals two shell lines. The `with` block runs between them; in a rerun, nothing does."""
    script = f"{before}; echo paused; read -r _; {after}"
    process = desk.start("run", "--", "sh", "-c", script, stdin=subprocess.PIPE)
    while process.stdout.readline() not in (b"paused\n", b""):
        pass
    try:
        yield
    finally:
        _, said = process.communicate(b"\n")
    assert process.returncode == 0, said


@pytest.fixture(params=["ignored", "outside"])
def log(desk, request):
    desk.write(_gitignore="*.log\n")
    desk.commit()
    return {"ignored": desk.project, "outside": desk.home}[request.param] / "server.log"


def assert_reproduces(desk, gaps=()):
    seal = desk.last()
    assert gaps_of(seal) == list(gaps)
    assert desk.rerun(seal).verdict == "reproduced"


def new_in_workspace(desk, path):
    return [("concurrent_change", path.name)] if path.parent == desk.project else []


def test_a_log_that_grows_is_sealed_as_the_run_read_it(desk, log):
    log.write_text("one\n")
    with paused(desk, f"cat {log}"):
        log.write_text("one\nnever read\n")
    assert_reproduces(desk)
    assert b"never read" not in every_stored_byte(desk.store)


def test_a_file_that_is_removed_after_it_was_read(desk, log):
    log.write_text("one\n")
    with paused(desk, f"cat {log}"):
        log.unlink()
    assert_reproduces(desk)


def test_a_file_that_appears_after_the_run_first_looked(desk, log):
    with paused(desk, f"test -e {log}", f"cat {log}"):
        log.write_text("one\n")
    assert_reproduces(desk, new_in_workspace(desk, log))


def test_a_program_that_appears_meanwhile(desk, log):
    with paused(desk, ":", str(log)):
        shutil.copy("/bin/true", log)
    assert_reproduces(desk, new_in_workspace(desk, log))


def test_two_versions_of_one_file_are_a_gap(desk, log):
    log.write_text("starting\n")
    with paused(desk, f"grep -q ready {log}", f"grep ready {log}"):
        log.write_text("starting\nready\n")
    seal = desk.last()
    assert [kind for kind, _ in gaps_of(seal)] == ["overwritten"]
    assert desk.rerun(seal).verdict == "reproduced"


def test_a_file_too_large_to_copy_is_a_gap(desk, log):
    log.write_bytes(bytes(9 << 20))
    with paused(desk, f"wc -l {log}"):
        log.write_text("other\n")
    assert [kind for kind, _ in gaps_of(desk.last())] == ["overwritten"]


def test_what_the_run_makes_itself_is_no_input(desk):
    writers = "for n in $(seq 200); do echo $n > ~/new; mv ~/new ~/made$n; done"
    readers = "for n in $(seq 200); do until cat ~/made$n; do :; done; done"
    seal = desk.seal(f"({writers}) & {readers} 2> /dev/null; wait")
    assert [file.path for file in seal.predicate.outside] == []


def test_a_credential_file_that_is_removed_meanwhile_is_withheld_and_masked(desk):
    netrc = desk.tmp / "job/.netrc"
    netrc.parent.mkdir()
    with paused(desk, ":", f"cat {netrc}; rm {netrc}"):
        netrc.write_text("machine example.com login me password k9Xw2Qp7zz\n")
    assert ("secret_file", str(netrc)) in gaps_of(desk.last())
    assert b"k9Xw2Qp7zz" not in every_stored_byte(desk.store)


def test_a_module_is_sealed_when_only_its_bytecode_was_asked_for(desk):
    """Another Python may write the bytecode between our look and the kernel's, and the source is then never opened."""
    (desk.home / "module.py").write_text("print('hello')\n")
    seal = desk.seal("cat ~/__pycache__/module.cpython-311.pyc || true")
    assert [file.path for file in seal.predicate.outside] == [str(desk.home / "module.py")]
