"""`sealcase shell`, with pipes and on a terminal."""

import os
import select
import shlex

import pytest

from tests.client.desk import SEALCASE

pytestmark = pytest.mark.usefixtures("tracer_and_sandbox")


def test_a_command_finds_the_files_as_they_were_before_the_run(desk):
    desk.write(a_txt="before\n")
    desk.seal("echo after > a.txt")
    done = desk.sealcase("shell", "last", "--", "sh", "-c", "cat a.txt; ls >&2; rm a.txt; exit 7", exits=7)
    assert done.stdout == "before\n"
    assert done.stderr == "a.txt\n"
    assert (desk.project / "a.txt").read_text() == "after\n"


@pytest.mark.parametrize("options", [(), ("--no-trace",)])
def test_a_shell_reads_commands_from_a_pipe_and_sees_no_real_file(desk, options):
    secret = desk.put("../private", "not for the sandbox")
    desk.seal("true", *options)
    script = f"pwd; echo b a | awk '{{print $2}}'; cat {secret} || echo hidden; ls {desk.store} || echo hidden"
    assert desk.sealcase("shell", "last", input=script.encode()).stdout == f"{desk.project}\na\nhidden\nhidden\n"


def test_a_shell_has_a_terminal_of_its_own_on_which_ctrl_c_works(desk):
    # After a script's `&`, the sealed run ignores Ctrl-C.
    desk.sh(f"{shlex.join(SEALCASE)} run -- true & wait")
    assert "SIGINT" in desk.last().predicate.context.ignored_signals
    ours, theirs = os.openpty()
    shown = bytearray()

    def type_and_await(keys, expected):
        os.write(ours, keys)
        while expected not in shown:
            assert select.select([ours], [], [], 60)[0], shown
            shown.extend(os.read(ours, 4096))

    process = desk.start("shell", "last", stdin=theirs, stdout=theirs, stderr=theirs)
    try:
        type_and_await(b"echo terminal=$(stat -Lc %T /dev/stdin).$((6*7))\n", b".42")
        type_and_await(b"sh -c 'echo $((6*8)); exec sleep 600'\n", b"48\r\n")
        type_and_await(b"\x03", b"^C")
        os.write(ours, b"exit 3\n")
        assert process.wait(60) == 3
    finally:
        process.kill()
    assert f"terminal={os.minor(os.fstat(theirs).st_rdev):x}.".encode() not in shown
    os.close(ours)
    os.close(theirs)


def test_there_is_no_shell_without_a_sandbox(desk):
    desk.seal("true")
    assert "needs a sandbox" in desk.sealcase("shell", "last", env={"PATH": "/nowhere"}, exits=64).stderr
