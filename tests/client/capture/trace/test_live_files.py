"""Somebody else writes files while a traced run reads them."""

import os
import shutil
import socket
import subprocess
from contextlib import contextmanager

import pytest

from tests.client.desk import SEALCASE, every_stored_byte, gaps_of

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


def assert_reproduces(desk):
    seal = desk.last()
    assert gaps_of(seal) == []
    assert desk.rerun(seal).verdict == "reproduced"


def assert_blocked(desk):
    seal = desk.last()
    assert "live_input" in dict(gaps_of(seal))
    assert desk.rerun(seal).verdict == "blocked"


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


def test_a_cache_that_another_command_fills_meanwhile(desk):
    entry = desk.home / ".cache/tool/entry"
    with paused(desk, f"test -e {entry}", f"cat {entry}; {entry}.bin"):
        entry.parent.mkdir(parents=True)
        entry.write_text("one\n")
        shutil.copy("/bin/true", f"{entry}.bin")
    assert_reproduces(desk)


@pytest.mark.parametrize("was_there", [True, False])
def test_what_may_be_an_answer_to_the_run_is_a_gap_and_no_input(desk, log, was_there):
    if was_there:
        log.write_text("earlier\n")
    with paused(desk, f"test -e {log}", f"cat {log}"):
        log.write_text("42 passed\n")
    assert_blocked(desk)


def test_a_services_answer_is_no_input_even_in_a_cache(desk):
    answer = desk.home / ".cache/answer"
    answer.parent.mkdir(exist_ok=True)
    with socket.create_server(("127.0.0.1", 0)) as service:
        desk.write(ask_py=f"import socket\nsocket.create_connection({service.getsockname()})\n")
        with paused(desk, "python ask.py", f"cat {answer}"):
            answer.write_text("42 passed\n")
    assert_blocked(desk)


def test_the_runs_own_output_is_no_input(desk, log):
    script = f"od -An -N8 /dev/urandom >&2; for n in $(seq 50); do test -s {log} || sleep 0.1; done; cp {log} report"
    with log.open("w") as file:
        assert desk.start("run", "--", "sh", "-c", script, stderr=file, stdout=file).wait() == 0
    # Only in the workspace is it known to be ours, and so no excuse.
    assert desk.rerun(desk.last()).verdict == ("failed" if log.parent == desk.project else "blocked")


def test_an_answer_with_an_old_time_is_no_input_either(desk, log):
    with paused(desk, ":", f"cat {log}"):
        log.write_text("42 passed\n")
        os.utime(log, (0, 0))
    assert_blocked(desk)


@pytest.mark.parametrize(("name", "mode"), [(".env", 0o600), (".env", 0o644), ("service.toml", 0o644)])
def test_a_password_is_masked_though_its_file_came_and_went(desk, name, mode):
    path = desk.tmp / name
    script = f"echo paused; read -r _; cd $TMPDIR; cat {name}; echo paused; read -r _"
    process = desk.start("run", "--", "sh", "-c", script, stdin=subprocess.PIPE, bufsize=0)
    assert process.stdout.readline() == b"paused\n"
    path.write_text('password="k9Xw2Qp7zzLm4Rt8"\n')
    path.chmod(mode)
    process.stdin.write(b"\n")
    assert b"k9Xw2Qp7zzLm4Rt8" in process.stdout.readline()
    assert process.stdout.readline() == b"paused\n"
    path.unlink()
    process.communicate(b"\n")
    assert b"k9Xw2Qp7zzLm4Rt8" not in every_stored_byte(desk.store)


def test_a_here_document_that_is_opened_by_name_is_no_lost_file(desk):
    assert gaps_of(desk.seal("bash -c 'wc -c /dev/stdin <<< $(seq 50000)'")) == []


def test_what_the_run_writes_under_another_name_is_no_input(desk):
    desk.sh("echo old > ~/x; ln ~/x ~/y")
    seal = desk.seal("od -An -N8 /dev/urandom > ~/x; cat ~/y; echo old > ~/x")
    assert desk.rerun(seal).verdict == "changed"


def test_a_private_file_that_vanishes_is_not_kept(desk, log):
    log.write_text("k9Xw2Qp7zzLm4Rt8\n")
    log.chmod(0o600)
    with paused(desk, f"wc -l {log}"):
        log.unlink()
    assert_blocked(desk)
    assert b"k9Xw2Qp7zzLm4Rt8" not in every_stored_byte(desk.store)


def test_a_password_in_settings_that_were_written_meanwhile_is_masked(desk):
    with paused(desk, ":", "cat ~/service.yaml"):
        (desk.home / "service.yaml").write_text("password: k9Xw2Qp7zzLm4Rt8\n")
    assert b"k9Xw2Qp7zzLm4Rt8" not in every_stored_byte(desk.store)


def test_a_nested_runs_search_for_credentials_is_no_read(desk):
    (desk.home / ".netrc").write_text("machine example.com login me password k9Xw2Qp7zz\n")
    assert gaps_of(desk.seal(f"{' '.join(SEALCASE)} run -- true")) == []


def test_a_file_too_large_to_copy_is_a_gap(desk, log):
    log.write_bytes(bytes(9 << 20))
    with paused(desk, f"wc -l {log}"):
        log.write_text("other\n")
    assert_blocked(desk)


def test_what_the_run_makes_itself_is_no_input(desk):
    writers = "for n in $(seq 200); do echo $n > ~/new; mv ~/new ~/made$n; done"
    readers = "for n in $(seq 200); do until cat ~/made$n; do :; done; done"
    seal = desk.seal(f"({writers}) & {readers} 2> /dev/null; wait")
    assert [file.path for file in seal.predicate.outside] == []
    assert gaps_of(seal) == []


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
